package why

import (
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/slipway-dev/slipway/internal/olm"
)

// Progress is the diagnosis of one awaited CSV, for a program that has its own idea of how long to wait.
type Progress struct {
	Diagnosis
	// Unplanned means that there is no InstallPlan for the CSV yet. A refusal may then be a passing one: see olm.Operator.Nudge.
	Unplanned bool
	// Refused means that OLM has met an error, which only luck or a changed release would cure.
	Refused bool
	// Busy means that the next step is OLM's own, and waits for nothing of the operator's.
	Busy bool
	// Step is where a refused InstallPlan stands. It may be one of a dependency.
	Step *v1alpha1.Step
	// Unmet are the requirements that a Pending CSV lacks.
	Unmet []v1alpha1.RequirementStatus
}

// The causes that are errors of an InstallPlan, and those that are errors of a CSV.
var (
	planErrors = []Cause{UnsupportedResource, MissingAPI, InvalidStoredObject, DroppedVersion, PlanFailed}
	csvErrors  = []Cause{NoGroup, ManyGroups, InstallMode, Selector, CSVFailed, CSVDeleted}
)

// Progress says how far OLM has got with a CSV of a package.
func (s *Snapshot) Progress(pkg, csv string) Progress {
	in := s.inquire(Question{Name: pkg, CSV: csv})
	p := Progress{Diagnosis: in.diagnose()}
	switch {
	case p.State == Installed:
	case in.sub == nil || in.sub.Status.CurrentCSV != csv || in.sub.Status.InstallPlanRef == nil:
		p.Unplanned = true
		p.Refused = p.Cause == NoGroup || p.Cause == ManyGroups || p.Said != "" && slices.Contains(resolutionErrors, p.Cause)
	case slices.Contains(planErrors, p.Cause):
		p.Refused = true
		p.Step = failedStep(in.plan)
	case slices.Contains(csvErrors, p.Cause):
		p.Refused = true
	case p.Cause == Requirements:
		p.Unmet = olm.Unmet(in.csv.Status.RequirementStatus)
		// The plan has made the accounts and their roles, so a status that misses one is older than that.
		p.Busy = slices.ContainsFunc(p.Unmet, func(r v1alpha1.RequirementStatus) bool { return r.Kind == "ServiceAccount" })
	case p.Cause != Crash && p.Cause != NotReady:
		p.Busy = in.csv == nil || in.csv.Status.Phase != v1alpha1.CSVPhaseInstalling && in.csv.Status.Phase != v1alpha1.CSVPhaseFailed
	}
	return p
}

// resolutionErrors are the causes that a Subscription's own conditions give.
var resolutionErrors = []Cause{NotOffered, MissingDependency, Unresolvable, StaleResolution, NoSubscription, Unpack}

// failedStep returns the first step of a plan that has not been carried out, or nil.
func failedStep(plan *v1alpha1.InstallPlan) *v1alpha1.Step {
	done := []v1alpha1.StepStatus{
		v1alpha1.StepStatusCreated, v1alpha1.StepStatusPresent, v1alpha1.StepStatusNotCreated, v1alpha1.StepStatusWaitingForAPI,
	}
	for _, step := range plan.Status.Plan {
		if step != nil && !slices.Contains(done, step.Status) {
			return step
		}
	}
	return nil
}
