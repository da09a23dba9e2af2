package olm

import (
	"context"
	"fmt"
	"slices"
	"strings"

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
	// Status is the object that holds things up, and what it says.
	Status string
	// Unmet are the requirements that a Pending CSV lacks.
	Unmet []v1alpha1.RequirementStatus
}

// Progress follows the Subscription to its InstallPlan and to the named CSV.
func (o Operator) Progress(ctx context.Context, name string) (Progress, error) {
	var sub v1alpha1.Subscription
	if err := o.Client.Get(ctx, client.ObjectKey{Namespace: o.Namespace, Name: o.Package}, &sub); err != nil {
		return Progress{}, err
	}
	if sub.Status.CurrentCSV != name || sub.Status.InstallPlanRef == nil {
		for _, kind := range []v1alpha1.SubscriptionConditionType{v1alpha1.SubscriptionResolutionFailed, v1alpha1.SubscriptionBundleUnpackFailed} {
			if c := sub.Status.GetCondition(kind); c.Status == corev1.ConditionTrue {
				return Progress{Refused: true, Status: fmt.Sprintf("Subscription %s has %s: %s", sub.Name, kind, c.Message)}, nil
			}
		}
		return Progress{Status: fmt.Sprintf("Subscription %s has no InstallPlan for %s", sub.Name, name)}, nil
	}

	var plan v1alpha1.InstallPlan
	if err := o.Client.Get(ctx, client.ObjectKey{Namespace: o.Namespace, Name: sub.Status.InstallPlanRef.Name}, &plan); err != nil {
		return Progress{}, err
	}
	if message := strings.TrimPrefix(plan.Status.Message, "retrying execution due to error: "); message != "" {
		return Progress{Refused: true, Status: "the InstallPlan fails: " + message}, nil
	}
	if plan.Status.Phase != v1alpha1.InstallPlanPhaseComplete {
		return Progress{Status: fmt.Sprintf("the InstallPlan is %s", plan.Status.Phase)}, nil
	}
	return o.csvProgress(ctx, name)
}

func (o Operator) csvProgress(ctx context.Context, name string) (p Progress, err error) {
	var csv v1alpha1.ClusterServiceVersion
	if err := o.Client.Get(ctx, client.ObjectKey{Namespace: o.Namespace, Name: name}, &csv); err != nil {
		return p, err
	}
	describe := func(phase v1alpha1.ClusterServiceVersionPhase, reason v1alpha1.ConditionReason, message string) string {
		return fmt.Sprintf("ClusterServiceVersion %s is %s (%s): %s", name, phase, reason, message)
	}
	p.Status = describe(csv.Status.Phase, csv.Status.Reason, csv.Status.Message)
	// A CSV that cannot be installed goes round through Pending and InstallReady, so look back.
	for _, c := range slices.Backward(csv.Status.Conditions) {
		if c.Phase == v1alpha1.CSVPhaseFailed && c.Reason != v1alpha1.CSVReasonComponentUnhealthy {
			return Progress{Refused: true, Status: describe(c.Phase, c.Reason, c.Message)}, nil
		}
		if c.Phase != v1alpha1.CSVPhasePending && c.Phase != v1alpha1.CSVPhaseInstallReady {
			break
		}
	}
	if csv.Status.Reason == v1alpha1.CSVReasonRequirementsNotMet {
		p.Unmet = slices.DeleteFunc(csv.Status.RequirementStatus, func(r v1alpha1.RequirementStatus) bool { return r.Status == v1alpha1.RequirementStatusReasonPresent })
	}
	if p.Done = csv.Status.Phase == v1alpha1.CSVPhaseSucceeded; p.Done && csv.Spec.Replaces != "" {
		err := o.Client.Get(ctx, client.ObjectKey{Namespace: o.Namespace, Name: csv.Spec.Replaces}, &v1alpha1.ClusterServiceVersion{})
		if p.Done = apierrors.IsNotFound(err); !p.Done {
			p.Status = fmt.Sprintf("ClusterServiceVersion %s is still there", csv.Spec.Replaces)
			return p, err
		}
	}
	return p, nil
}
