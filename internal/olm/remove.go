package olm

import (
	"context"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Removal takes an operator out of a namespace, in an order that leaves OLM nothing to bring back.
type Removal struct {
	Client        client.Client
	Namespace     string
	Subscriptions []client.Object
	// CRDs go before the CSVs, while the operator can still finalize their objects.
	CRDs []client.Object
	// CSVs returns those that the operator has now.
	CSVs func() ([]client.Object, error)
	// Delete deletes objects in the order given.
	Delete func([]client.Object) error
}

// Run deletes the Subscriptions, their unfinished InstallPlans, the CRDs and the CSVs.
func (r Removal) Run(ctx context.Context) error {
	csvs, err := r.CSVs()
	if err != nil {
		return err
	}
	if err := r.Delete(r.Subscriptions); err != nil {
		return err
	}
	plans, err := r.unfinishedPlans(ctx)
	if err != nil {
		return err
	}
	if err := r.Delete(slices.Concat(plans, r.CRDs, csvs)); err != nil {
		return err
	}
	// OLM may have begun an upgrade meanwhile, whose CSV would stay and block any new Subscription.
	if csvs, err = r.CSVs(); err != nil {
		return err
	}
	return r.Delete(csvs)
}

// unfinishedPlans returns the InstallPlans that only the Subscriptions own. The garbage collector would stop them too late.
func (r Removal) unfinishedPlans(ctx context.Context) (plans []client.Object, err error) {
	var all v1alpha1.InstallPlanList
	if err := r.Client.List(ctx, &all, client.InNamespace(r.Namespace)); err != nil {
		return nil, err
	}
	isAnother := func(owner metav1.OwnerReference) bool {
		return !slices.ContainsFunc(r.Subscriptions, func(sub client.Object) bool { return sub.GetUID() == owner.UID })
	}
	for _, plan := range all.Items {
		isOurs := len(plan.OwnerReferences) > 0 && !slices.ContainsFunc(plan.OwnerReferences, isAnother)
		if isOurs && plan.Status.Phase != v1alpha1.InstallPlanPhaseComplete {
			plans = append(plans, &plan)
		}
	}
	return plans, nil
}
