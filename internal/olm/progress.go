package olm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Progress is how far OLM has got with one CSV.
type Progress struct {
	// Done means that the CSV has Succeeded and the one it replaces has gone.
	Done bool
	// Refused means that OLM has met an error, which only luck or a changed release would cure.
	Refused bool
	// Unplanned means that there is no InstallPlan for the CSV yet. A refusal may then be a passing one: see Nudge.
	Unplanned bool
	// Busy means that the next step is OLM's own, and waits for nothing of the operator's.
	Busy bool
	// Culprit is the CSV at whose step a refused InstallPlan stands. It may be a dependency's.
	Culprit string
	// Status is the object that holds things up, and what it says.
	Status string
	// Unmet are the requirements that a Pending CSV lacks.
	Unmet []v1alpha1.RequirementStatus
}

// Progress follows the Subscription to its InstallPlan and to the named CSV.
func (o Operator) Progress(ctx context.Context, name string) (Progress, error) {
	var sub v1alpha1.Subscription
	if err := o.get(ctx, o.Package, &sub); err != nil {
		return Progress{}, err
	}
	if sub.Status.CurrentCSV != name || sub.Status.InstallPlanRef == nil {
		p, err := o.resolutionProgress(ctx, &sub, name)
		p.Unplanned = true
		return p, err
	}

	var plan v1alpha1.InstallPlan
	err := o.get(ctx, sub.Status.InstallPlanRef.Name, &plan)
	message := strings.TrimPrefix(plan.Status.Message, RetryPrefix)
	switch {
	case apierrors.IsNotFound(err): // the CSV no longer needs it
	case err != nil:
		return Progress{}, err
	case message != "" || plan.Status.Phase == v1alpha1.InstallPlanPhaseFailed:
		return Progress{Refused: true, Culprit: culprit(&plan), Status: "the InstallPlan fails: " + cmp.Or(message, plan.Status.GetCondition(v1alpha1.InstallPlanInstalled).Message)}, nil
	case plan.Status.Phase != v1alpha1.InstallPlanPhaseComplete:
		return Progress{Busy: true, Status: fmt.Sprintf("the InstallPlan is %s", plan.Status.Phase)}, nil
	}
	return o.csvProgress(ctx, name)
}

func culprit(plan *v1alpha1.InstallPlan) string {
	for _, step := range plan.Status.Plan {
		if step != nil && !slices.Contains([]v1alpha1.StepStatus{v1alpha1.StepStatusCreated, v1alpha1.StepStatusPresent, v1alpha1.StepStatusNotCreated, v1alpha1.StepStatusWaitingForAPI}, step.Status) {
			return step.Resolving
		}
	}
	return ""
}

// IsConnected reports whether OLM is connected to a catalog.
func IsConnected(source *v1alpha1.CatalogSource) bool {
	state := source.Status.GRPCConnectionState
	return state != nil && state.LastObservedState == "READY"
}

// CatalogTrouble says why OLM cannot read the catalog yet, or returns "". A new one fails to connect until its pod is Ready.
func (o Operator) CatalogTrouble(ctx context.Context) (string, error) {
	var source v1alpha1.CatalogSource
	if err := o.get(ctx, o.Package, &source); err != nil {
		return "", err
	}
	if IsConnected(&source) {
		return "", nil
	}
	return strings.TrimSuffix(fmt.Sprintf("CatalogSource %s is not READY: %s", source.Name, source.Status.Message), ": "), nil
}

func (o Operator) get(ctx context.Context, name string, into client.Object) error {
	return o.Client.Get(ctx, client.ObjectKey{Namespace: o.Namespace, Name: name}, into)
}

// resolutionProgress explains a Subscription that has no plan for the named CSV.
func (o Operator) resolutionProgress(ctx context.Context, sub *v1alpha1.Subscription, name string) (Progress, error) {
	for _, kind := range []v1alpha1.SubscriptionConditionType{v1alpha1.SubscriptionResolutionFailed, v1alpha1.SubscriptionBundleUnpackFailed} {
		if c := sub.Status.GetCondition(kind); c.Status == corev1.ConditionTrue {
			return Progress{Refused: true, Status: fmt.Sprintf("Subscription %s has %s: %s", sub.Name, kind, c.Message)}, nil
		}
	}
	// OLM itself says nothing about this.
	var groups operatorsv1.OperatorGroupList
	if err := o.Client.List(ctx, &groups, client.InNamespace(o.Namespace)); err != nil {
		return Progress{}, err
	}
	if n := len(groups.Items); n != 1 {
		return Progress{Refused: true, Status: fmt.Sprintf("namespace %s has %d OperatorGroups, and OLM needs exactly one", o.Namespace, n)}, nil
	}
	return Progress{Status: fmt.Sprintf("Subscription %s has no InstallPlan for %s", sub.Name, name)}, nil
}

func (o Operator) csvProgress(ctx context.Context, name string) (Progress, error) {
	var csv v1alpha1.ClusterServiceVersion
	if err := o.get(ctx, name, &csv); apierrors.IsNotFound(err) {
		return Progress{Refused: true, Status: fmt.Sprintf("ClusterServiceVersion %s does not exist, and only a new Subscription would install it", name)}, nil
	} else if err != nil {
		return Progress{}, err
	}
	status := csv.Status
	p := Progress{Status: describe(name, status.Phase, status.Reason, status.Message)}
	p.Busy = status.Phase == v1alpha1.CSVPhaseNone || status.Phase == v1alpha1.CSVPhaseInstallReady || status.Reason == v1alpha1.CSVReasonRequirementsUnknown
	if status.Reason == v1alpha1.CSVReasonRequirementsNotMet {
		p.Unmet = Unmet(status.RequirementStatus)
	}
	if len(p.Unmet) > 0 {
		// The plan has made the accounts and their roles, so a status that misses one is older than that.
		p.Busy = slices.ContainsFunc(p.Unmet, func(r v1alpha1.RequirementStatus) bool { return r.Kind == "ServiceAccount" })
		return p, nil
	}
	if c, ok := LastFailure(status.Conditions); ok && c.Reason != v1alpha1.CSVReasonComponentUnhealthy && c.Reason != v1alpha1.CSVReasonRequirementsNotMet {
		return Progress{Refused: true, Status: describe(name, c.Phase, c.Reason, c.Message)}, nil
	}

	var old v1alpha1.ClusterServiceVersion
	if csv.Spec.Replaces != "" {
		if err := o.get(ctx, csv.Spec.Replaces, &old); client.IgnoreNotFound(err) != nil {
			return Progress{}, err
		}
	}
	switch succeeded := status.Phase == v1alpha1.CSVPhaseSucceeded; {
	case old.Name == "":
		p.Done = succeeded
	case succeeded:
		p.Busy, p.Status = true, fmt.Sprintf("ClusterServiceVersion %s is still there", old.Name)
	case old.Status.Phase != v1alpha1.CSVPhaseSucceeded && old.Status.Phase != v1alpha1.CSVPhaseReplacing:
		p.Status = "the upgrade waits while " + describe(old.Name, old.Status.Phase, old.Status.Reason, old.Status.Message)
	}
	return p, nil
}

// LastFailure looks back through a CSV's history, because one that cannot be installed goes round
// through Pending and InstallReady. A start from RequirementsUnknown means that the cause has gone.
func LastFailure(history []v1alpha1.ClusterServiceVersionCondition) (v1alpha1.ClusterServiceVersionCondition, bool) {
	for _, c := range slices.Backward(history) {
		if c.Phase == v1alpha1.CSVPhaseFailed {
			return c, true
		}
		if c.Phase != v1alpha1.CSVPhasePending && c.Phase != v1alpha1.CSVPhaseInstallReady || c.Reason == v1alpha1.CSVReasonRequirementsUnknown {
			break
		}
	}
	return v1alpha1.ClusterServiceVersionCondition{}, false
}

func describe(csv string, phase v1alpha1.ClusterServiceVersionPhase, reason v1alpha1.ConditionReason, message string) string {
	if phase == v1alpha1.CSVPhaseNone {
		return fmt.Sprintf("ClusterServiceVersion %s has no phase yet", csv)
	}
	return fmt.Sprintf("ClusterServiceVersion %s is %s (%s): %s", csv, phase, reason, message)
}

// DeploymentFound is as good as Present, for an APIService that the CSV owns.
const DeploymentFound v1alpha1.StatusReason = "DeploymentFound"

// Unmet returns the requirements that keep a CSV from installing.
func Unmet(all []v1alpha1.RequirementStatus) []v1alpha1.RequirementStatus {
	return slices.DeleteFunc(slices.Clone(all), func(r v1alpha1.RequirementStatus) bool {
		return r.Status == v1alpha1.RequirementStatusReasonPresent || r.Status == DeploymentFound
	})
}
