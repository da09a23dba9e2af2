package controller

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/catalog/resolve"
	"github.com/slipway-dev/slipway/internal/olm"
)

const (
	// planTimeout is how long a failing plan is retried.
	planTimeout = time.Minute
	plansKept   = 5
)

// dependencyStep creates the Subscription of a bundle that only another one asked for.
func dependencyStep(namespace string, choice resolve.Choice) *v1alpha1.Step {
	sub := v1alpha1.Subscription{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.SubscriptionCRDAPIVersion, Kind: v1alpha1.SubscriptionKind},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: strings.Join([]string{choice.Package, choice.Channel, choice.Source.Name, choice.Source.Namespace}, "-")},
		Spec: &v1alpha1.SubscriptionSpec{
			CatalogSource: choice.Source.Name, CatalogSourceNamespace: choice.Source.Namespace, Package: choice.Package, Channel: choice.Channel,
			StartingCSV: choice.Name, InstallPlanApproval: v1alpha1.ApprovalAutomatic,
		},
	}
	manifest, _ := json.Marshal(sub) // API types always marshal
	return newStep(choice, sub.GroupVersionKind(), sub.Name, string(manifest))
}

// ensurePlan returns a plan with these steps. One may exist already, if the Subscriptions' status
// could not be written after it was made.
func (t *tenant) ensurePlan(ctx context.Context, steps []*v1alpha1.Step) (*v1alpha1.InstallPlan, error) {
	plan := &v1alpha1.InstallPlan{ObjectMeta: metav1.ObjectMeta{Namespace: t.namespace, GenerateName: "install-"}}
	spec, status := &plan.Spec, v1alpha1.InstallPlanStatus{Phase: v1alpha1.InstallPlanPhaseInstalling, Plan: steps}
	spec.Approval, spec.Approved = v1alpha1.ApprovalAutomatic, true
	for _, sub := range t.subs {
		plan.OwnerReferences, spec.Generation = append(plan.OwnerReferences, ownerReference(sub, v1alpha1.SubscriptionKind)), max(spec.Generation, sub.Status.InstallPlanGeneration)
		if sub.GetInstallPlanApproval() == v1alpha1.ApprovalManual {
			spec.Approval, spec.Approved, status.Phase = v1alpha1.ApprovalManual, false, v1alpha1.InstallPlanPhaseRequiresApproval
		}
	}
	for _, step := range steps {
		if step.Resource.Kind == v1alpha1.ClusterServiceVersionKind {
			spec.ClusterServiceVersionNames = append(spec.ClusterServiceVersionNames, step.Resource.Name)
		}
		if !slices.Contains(status.CatalogSources, step.Resource.CatalogSource) {
			status.CatalogSources = append(status.CatalogSources, step.Resource.CatalogSource)
		}
	}
	unrecorded := first(t.plans, func(p *v1alpha1.InstallPlan) bool {
		return p.Spec.Generation > spec.Generation && slices.Equal(p.Spec.ClusterServiceVersionNames, spec.ClusterServiceVersionNames) &&
			equality.Semantic.DeepEqual(p.OwnerReferences, plan.OwnerReferences)
	})
	for _, p := range t.plans {
		spec.Generation = max(spec.Generation, p.Spec.Generation)
	}
	spec.Generation++
	if unrecorded != nil {
		plan = unrecorded
	} else if err := t.Create(ctx, plan); err != nil {
		return nil, err
	}
	if plan.Status.Phase == v1alpha1.InstallPlanPhaseNone {
		plan.Status = status
		if err := t.Status().Update(ctx, plan); err != nil {
			return nil, err
		}
	}
	if unrecorded == nil {
		t.plans = append(t.plans, *plan)
	}
	return plan, nil
}

func (t *tenant) prunePlans(ctx context.Context) error {
	slices.SortFunc(t.plans, func(a, b v1alpha1.InstallPlan) int { return b.Spec.Generation - a.Spec.Generation })
	for _, old := range t.plans[min(plansKept, len(t.plans)):] {
		if err := t.remove(ctx, &old); err != nil {
			return err
		}
	}
	return nil
}

func (c *controllers) syncPlans(ctx context.Context, namespace string) (again time.Duration, err error) {
	var plans v1alpha1.InstallPlanList
	if err := c.List(ctx, &plans, client.InNamespace(namespace)); err != nil {
		return 0, err
	}
	for _, plan := range plans.Items {
		before := plan.Status.DeepCopy()
		if plan.Status.Phase == v1alpha1.InstallPlanPhaseRequiresApproval && plan.Spec.Approved {
			plan.Status.Phase = v1alpha1.InstallPlanPhaseInstalling
		}
		if plan.Status.Phase != v1alpha1.InstallPlanPhaseInstalling {
			continue
		}
		c.tryPlan(ctx, &plan)
		if plan.Status.Phase == v1alpha1.InstallPlanPhaseInstalling {
			again = retryInterval
		}
		if !equality.Semantic.DeepEqual(before, &plan.Status) {
			// Losing this write to an edit would have a step taken twice.
			if err := c.putStatus(ctx, &plan, plan.Status); err != nil {
				return 0, err
			}
		}
	}
	return again, nil
}

func (c *controllers) tryPlan(ctx context.Context, plan *v1alpha1.InstallPlan) {
	status := &plan.Status
	if err := c.chooseAccount(ctx, plan); err != nil {
		if status.GetCondition(v1alpha1.InstallPlanInstalled).Message != err.Error() {
			status.SetCondition(v1alpha1.ConditionFailed(v1alpha1.InstallPlanInstalled, v1alpha1.InstallPlanReasonInstallCheckFailed, err.Error(), now()))
		}
		return
	}
	status.Conditions = nil
	if status.StartTime == nil {
		status.StartTime = now()
	}
	switch err := c.execute(ctx, plan); {
	case err == nil:
		status.Phase, status.Message = v1alpha1.InstallPlanPhaseComplete, ""
		status.SetCondition(v1alpha1.ConditionMet(v1alpha1.InstallPlanInstalled, now()))
	case time.Since(status.StartTime.Time) > planTimeout && !apierrors.IsForbidden(err):
		status.Phase, status.Message = v1alpha1.InstallPlanPhaseFailed, err.Error()
		status.SetCondition(v1alpha1.ConditionFailed(v1alpha1.InstallPlanInstalled, v1alpha1.InstallPlanReasonComponentFailed, err.Error(), now()))
	default:
		status.Message = olm.RetryPrefix + err.Error()
	}
}

// chooseAccount records whose rights the plan is applied with, if not OLM's own.
func (c *controllers) chooseAccount(ctx context.Context, plan *v1alpha1.InstallPlan) error {
	groups, err := c.groupsIn(ctx, plan.Namespace)
	if err != nil {
		return err
	}
	groups = slices.DeleteFunc(groups, func(g operatorsv1.OperatorGroup) bool { return len(g.Status.Namespaces) == 0 })
	if len(groups) != 1 {
		return fmt.Errorf("%d OperatorGroups with targets manage this namespace, and exactly one must", len(groups))
	}
	if group := groups[0]; group.IsServiceAccountSpecified() && !group.HasServiceAccountSynced() {
		return fmt.Errorf("OperatorGroup %s names ServiceAccount %s, which does not exist", group.Name, group.Spec.ServiceAccountName)
	}
	plan.Status.AttenuatedServiceAccountRef = groups[0].Status.ServiceAccountRef
	return nil
}
