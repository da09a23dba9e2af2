package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/slipway-dev/slipway/internal/olm"
)

// planned explains an InstallPlan that has not given a CSV all that it needs.
func (in *inquiry) planned() *Diagnosis {
	if in.sub == nil || in.sub.Status.CurrentCSV == "" {
		return nil
	}
	plan, current := in.plan, in.sub.Status.CurrentCSV
	if awaited := in.Snapshot.CSV(in.Question.CSV); awaited != nil && in.csv == nil { // the next upgrade is planned already
		in.follow(awaited)
		return nil
	}
	// A plan belongs to all the Subscriptions of its namespace.
	isOurs := plan != nil && (in.csv == nil || in.csv.Status.Phase != v1alpha1.CSVPhaseSucceeded || slices.Contains(plan.Spec.ClusterServiceVersionNames, current))
	switch {
	case !isOurs && in.csv != nil:
		return nil
	case plan == nil && in.sub.Status.InstalledCSV != current:
		return progressing("OLM is about to make an InstallPlan for %s", current)
	case plan == nil || plan.Status.Phase == v1alpha1.InstallPlanPhaseComplete:
		return in.deleted()
	case !plan.Spec.Approved && plan.Spec.Approval == v1alpha1.ApprovalManual:
		return in.approval()
	case plan.Status.Phase == v1alpha1.InstallPlanPhaseFailed:
		message := cmp.Or(plan.Status.GetCondition(v1alpha1.InstallPlanInstalled).Message, plan.Status.Message)
		return in.planFault(message).saying(message)
	case plan.Status.Message != "":
		message := strings.TrimPrefix(plan.Status.Message, olm.RetryPrefix)
		return in.planFault(message).saying(message)
	}
	return progressing("InstallPlan %s is creating the objects of %s", plan.Name, current)
}

func (in *inquiry) deleted() *Diagnosis {
	if in.csv != nil {
		return nil
	}
	d := stuck(CSVDeleted, "ClusterServiceVersion %s was deleted, and OLM never installs it again for the same Subscription", in.sub.Status.CurrentCSV).
		fix("delete the Subscription to finish uninstalling, or make it again", in.reinstall(in.sub.Spec.Package))
	if in.sub.Status.InstalledCSV == in.sub.Status.CurrentCSV {
		return d
	}
	return in.after(in.sub.Status.LastUpdated.Time, while, d)
}

func (in *inquiry) approval() *Diagnosis {
	d := &Diagnosis{State: Waiting, Cause: Approval, Message: fmt.Sprintf("InstallPlan %s waits for approval to install %s", in.plan.Name, strings.Join(in.plan.Spec.ClusterServiceVersionNames, ", "))}
	for _, other := range in.Subscriptions {
		if in.sub.GetInstallPlanApproval() != v1alpha1.ApprovalManual && other.GetInstallPlanApproval() == v1alpha1.ApprovalManual {
			d.Message += fmt.Sprintf(", because Subscription %s is Manual, and that holds for its whole namespace", other.Name)
			break
		}
	}
	return d.fix("approve it", fmt.Sprintf("slipway olm approve %s -n %s", in.sub.Name, in.Namespace))
}

// planFault explains a step's error. OLM retries each for a minute, which cures none of those that are told apart here.
func (in *inquiry) planFault(message string) *Diagnosis {
	plan := in.plan
	for _, step := range plan.Status.Plan {
		if step != nil && step.Status == v1alpha1.StepStatusUnsupportedResource {
			return in.startOver(stuck(UnsupportedResource, "the bundle of %s holds %s %s, and OLM installs no object of that kind", step.Resolving, step.Resource.Kind, step.Resource.Name),
				"release a bundle without it")
		}
	}
	for _, step := range plan.Status.Plan {
		if step != nil && strings.Contains(message, "resource not found installing "+step.Resource.Kind+" "+step.Resource.Name+":") {
			r := step.Resource
			return in.startOver(stuck(MissingAPI, "the bundle of %s holds %s %s, and the cluster does not serve %s/%s %s", step.Resolving, r.Kind, r.Name, r.Group, r.Version, r.Kind),
				"install the CRD of that kind, or release a bundle without the object")
		}
	}
	switch current := in.sub.Status.CurrentCSV; {
	case strings.Contains(message, "validating existing CRs"):
		return in.startOver(stuck(InvalidStoredObject, "an object in the cluster does not fit the CRD of %s: %s", current, message), "correct or delete that object, or release a schema that allows it")
	case strings.Contains(message, "risk of data loss"):
		return in.startOver(stuck(DroppedVersion, "the CRD of %s drops a version in which objects are stored: %s", current, message),
			"release a CRD that keeps the version, or migrate the objects and take it out of the CRD's status.storedVersions")
	}
	d := stuck(PlanFailed, "InstallPlan %s cannot install %s: %s", plan.Name, in.sub.Status.CurrentCSV, message)
	switch {
	case plan.Status.Phase == v1alpha1.InstallPlanPhaseFailed:
		return in.startOver(d, "remove the cause")
	case strings.Contains(message, "forbidden"):
		return in.after(plan.CreationTimestamp.Time, while, d.fix("grant the OperatorGroup's ServiceAccount that permission; OLM keeps trying"))
	}
	return in.after(plan.CreationTimestamp.Time, backlog, d.fix("remove the cause; OLM is still trying"))
}
