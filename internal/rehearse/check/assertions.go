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
