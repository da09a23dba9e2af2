package controller

import (
	"context"
	"slices"
	"time"

	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// generatedBy names the plan that made the Subscription of a dependency.
const generatedBy = "olm.generated-by"

// tenant is what one namespace has of OLM's.
type tenant struct {
	*controllers
	namespace string
	subs      []*v1alpha1.Subscription
	plans     []v1alpha1.InstallPlan
	csvs      installed
	// sources are its own and the global ones.
	sources []v1alpha1.CatalogSource
	// group is nil unless there is exactly one.
	group *operatorsv1.OperatorGroup
}

func (c *controllers) subscriptionsIn(ctx context.Context, namespace string) (subs []*v1alpha1.Subscription, err error) {
	var list v1alpha1.SubscriptionList
	err = c.List(ctx, &list, client.InNamespace(namespace))
	for _, sub := range list.Items {
		if sub.Spec != nil && sub.DeletionTimestamp == nil {
			subs = append(subs, &sub)
		}
	}
	return subs, err
}

func (t *tenant) read(ctx context.Context) (err error) {
	var plans v1alpha1.InstallPlanList
	if err := t.List(ctx, &plans, client.InNamespace(t.namespace)); err != nil {
		return err
	}
	t.plans = plans.Items
	for _, namespace := range slices.Compact([]string{t.namespace, t.catalogs}) {
		var sources v1alpha1.CatalogSourceList
		if err := t.List(ctx, &sources, client.InNamespace(namespace)); err != nil {
			return err
		}
		t.sources = append(t.sources, sources.Items...)
	}
	if t.csvs, err = t.csvsIn(ctx, t.namespace); err != nil {
		return err
	}
	groups, err := t.groupsIn(ctx, t.namespace)
	if len(groups) == 1 {
		t.group = &groups[0]
	}
	return err
}

func (c *controllers) syncSubscriptions(ctx context.Context, namespace string) (again time.Duration, err error) {
	t := &tenant{controllers: c, namespace: namespace}
	if t.subs, err = c.subscriptionsIn(ctx, namespace); err != nil || len(t.subs) == 0 {
		return 0, err
	}
	if err := t.read(ctx); err != nil {
		return 0, err
	}
	var before []*v1alpha1.SubscriptionStatus
	for _, sub := range t.subs {
		before = append(before, sub.Status.DeepCopy())
		t.noteCatalogHealth(sub)
		t.followPlan(sub)
		t.noteDeprecations(sub)
	}
	// Without exactly one group, upstream resolves nothing and says nothing.
	if t.group != nil && slices.ContainsFunc(t.subs, func(s *v1alpha1.Subscription) bool { return s.Status.State != v1alpha1.SubscriptionStateUpgradePending }) {
		if again, err = t.advance(ctx); err != nil {
			return 0, err
		}
	}
	for i, sub := range t.subs {
		if !equality.Semantic.DeepEqual(before[i], &sub.Status) {
			sub.Status.LastUpdated = *now()
			// Losing this write to an edit of the spec would orphan the CSV of a new plan.
			if err := c.putStatus(ctx, sub, sub.Status); err != nil {
				return 0, err
			}
		}
		if err := t.adopt(ctx, sub); err != nil {
			return 0, err
		}
	}
	return again, t.prunePlans(ctx)
}

func (t *tenant) sourceNamed(namespace, name string) *v1alpha1.CatalogSource {
	return first(t.sources, func(s *v1alpha1.CatalogSource) bool { return s.Namespace == namespace && s.Name == name })
}

func (t *tenant) planOf(sub *v1alpha1.Subscription) *v1alpha1.InstallPlan {
	name := sub.Annotations[generatedBy]
	if ref := sub.Status.InstallPlanRef; ref != nil {
		name = ref.Name
	}
	return first(t.plans, func(p *v1alpha1.InstallPlan) bool { return p.Name == name })
}
