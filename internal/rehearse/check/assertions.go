package check

import "github.com/slipway-dev/slipway/internal/finding"

func failedAssertions(in Input) (found []finding.Finding) {
	for _, failed := range in.Window.Failed {
		a := in.Settings.Assertions[failed.Index]
		found = append(found, finding.New(finding.Error, finding.Assertion, "an assertion does not hold: %s", a).At(a.At).WithEvidence(failed.Failure).
			WithFix("correct the operator, or the assertion; --keep leaves the cluster up to look at"))
	}
	return found
}

// failedPrimers reports what could not be done before the upgrade. That is no fault of the new release, but leaves it untried.
func failedPrimers(in Input) (found []finding.Finding) {
	for _, f := range failedAssertions(in) {
		f.Severity = finding.Warning
		f.Message = "before the upgrade, " + f.Message
		found = append(found, f.Because(finding.Doubtful).WithFix("correct the assertion, which has to hold under %s", in.Plan.Before(in.Release)))
	}
	return found
}
