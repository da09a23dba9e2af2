package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/olm"
)

// installed is the CSVs of a namespace.
type installed []v1alpha1.ClusterServiceVersion

func (c *controllers) csvsIn(ctx context.Context, namespace string) (installed, error) {
	var csvs v1alpha1.ClusterServiceVersionList
	err := c.List(ctx, &csvs, client.InNamespace(namespace))
	return csvs.Items, err
}

func (all installed) find(match func(*v1alpha1.ClusterServiceVersion) bool) *v1alpha1.ClusterServiceVersion {
	for i := range all {
		if match(&all[i]) {
			return &all[i]
		}
	}
	return nil
}

func (all installed) named(name string) *v1alpha1.ClusterServiceVersion {
	return all.find(func(csv *v1alpha1.ClusterServiceVersion) bool { return csv.Name == name })
}

func (all installed) successorOf(name string) *v1alpha1.ClusterServiceVersion {
	return all.find(func(csv *v1alpha1.ClusterServiceVersion) bool { return csv.Spec.Replaces == name && csv.Name != name })
}

func (c *controllers) syncSubscriptions(ctx context.Context, namespace string) (again bool, err error) {
	var subscriptions v1alpha1.SubscriptionList
	if err := c.List(ctx, &subscriptions, client.InNamespace(namespace)); err != nil || len(subscriptions.Items) == 0 {
		return false, err
	}
	csvs, err := c.csvsIn(ctx, namespace)
	if err != nil {
		return false, err
	}
	groups, err := c.groupsIn(ctx, namespace)
	if err != nil {
		return false, err
	}
	manual := slices.ContainsFunc(subscriptions.Items, func(s v1alpha1.Subscription) bool { return s.GetInstallPlanApproval() == v1alpha1.ApprovalManual })
	for _, sub := range subscriptions.Items {
		before := sub.DeepCopy()
		source, err := c.sourceOf(ctx, &sub)
		if err == nil {
			err = c.followPlan(ctx, &sub, csvs)
		}
		// Without exactly one group, upstream resolves nothing and says nothing.
		if err == nil && len(groups) == 1 && sub.Status.State != v1alpha1.SubscriptionStateUpgradePending {
			err = c.advance(ctx, &sub, source, csvs, manual)
		}
		if err != nil {
			return false, err
		}
		again = again || sub.Status.GetCondition(v1alpha1.SubscriptionBundleUnpackFailed).Status == corev1.ConditionTrue
		if !equality.Semantic.DeepEqual(before.Status, sub.Status) {
			sub.Status.LastUpdated = *now()
			// A patch, because losing this write to an edit of the spec would orphan the CSV of a new plan.
			if err := c.Status().Patch(ctx, &sub, client.MergeFrom(before)); client.IgnoreNotFound(err) != nil {
				return false, err
			}
		}
	}
	return again, nil
}

// sourceOf returns the Subscription's CatalogSource, or nil if it cannot see it, and records its health.
func (c *controllers) sourceOf(ctx context.Context, sub *v1alpha1.Subscription) (*v1alpha1.CatalogSource, error) {
	key := client.ObjectKey{Namespace: sub.Spec.CatalogSourceNamespace, Name: sub.Spec.CatalogSource}
	source := &v1alpha1.CatalogSource{}
	err := c.Get(ctx, key, source)
	if client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	if err != nil || key.Namespace != sub.Namespace && key.Namespace != olm.GlobalNamespace {
		setCondition(sub, v1alpha1.SubscriptionCatalogSourcesUnhealthy, corev1.ConditionTrue, v1alpha1.UnhealthyCatalogSourceFound, fmt.Sprintf("targeted catalogsource %s missing", key))
		return nil, nil
	}
	if source.Status.Reason != "" {
		setCondition(sub, v1alpha1.SubscriptionCatalogSourcesUnhealthy, corev1.ConditionTrue, v1alpha1.UnhealthyCatalogSourceFound, fmt.Sprintf("targeted catalogsource %s unhealthy", key))
	} else {
		setCondition(sub, v1alpha1.SubscriptionCatalogSourcesUnhealthy, corev1.ConditionFalse, v1alpha1.AllCatalogSourcesHealthy, "all available catalogsources are healthy")
	}
	return source, nil
}

func setCondition(sub *v1alpha1.Subscription, kind v1alpha1.SubscriptionConditionType, status corev1.ConditionStatus, reason, message string) {
	condition := v1alpha1.SubscriptionCondition{Type: kind, Status: status, Reason: reason, Message: message, LastTransitionTime: now()}
	if !sub.Status.GetCondition(kind).Equals(condition) {
		sub.Status.SetCondition(condition)
	}
}

// keepOnly sets one condition of a family and removes the others. An empty kind removes them all.
func keepOnly(sub *v1alpha1.Subscription, family []v1alpha1.SubscriptionConditionType, kind v1alpha1.SubscriptionConditionType, reason, message string) {
	sub.Status.RemoveConditions(slices.DeleteFunc(slices.Clone(family), func(t v1alpha1.SubscriptionConditionType) bool { return t == kind })...)
	if kind != "" {
		setCondition(sub, kind, corev1.ConditionTrue, reason, message)
	}
}

var (
	planConditions = []v1alpha1.SubscriptionConditionType{
		v1alpha1.SubscriptionInstallPlanMissing, v1alpha1.SubscriptionInstallPlanPending, v1alpha1.SubscriptionInstallPlanFailed,
	}
	resolutionConditions = []v1alpha1.SubscriptionConditionType{v1alpha1.SubscriptionResolutionFailed, v1alpha1.SubscriptionBundleUnpackFailed}
)

// followPlan brings the Subscription's state in step with its CSV and its latest InstallPlan.
func (c *controllers) followPlan(ctx context.Context, sub *v1alpha1.Subscription, csvs installed) error {
	status := &sub.Status
	if status.InstallPlanRef == nil {
		return nil
	}
	status.State = v1alpha1.SubscriptionStateUpgradePending
	if csvs.named(status.CurrentCSV) != nil {
		status.InstalledCSV, status.State = status.CurrentCSV, v1alpha1.SubscriptionStateAtLatest
	}
	var plan v1alpha1.InstallPlan
	switch err := c.Get(ctx, client.ObjectKey{Namespace: sub.Namespace, Name: status.InstallPlanRef.Name}, &plan); {
	case apierrors.IsNotFound(err) && status.InstalledCSV != status.CurrentCSV:
		status.State, status.CurrentCSV, status.InstallPlanRef, status.Install = v1alpha1.SubscriptionStateNone, status.InstalledCSV, nil, nil
		keepOnly(sub, planConditions, "", "", "")
	case apierrors.IsNotFound(err):
		keepOnly(sub, planConditions, v1alpha1.SubscriptionInstallPlanMissing, v1alpha1.ReferencedInstallPlanNotFound, "")
	case err != nil:
		return err
	case plan.Status.Phase == v1alpha1.InstallPlanPhaseComplete:
		keepOnly(sub, planConditions, "", "", "")
	case plan.Status.Phase == v1alpha1.InstallPlanPhaseFailed:
		cause := plan.Status.GetCondition(v1alpha1.InstallPlanInstalled)
		keepOnly(sub, planConditions, v1alpha1.SubscriptionInstallPlanFailed, string(cause.Reason), cause.Message)
	default:
		keepOnly(sub, planConditions, v1alpha1.SubscriptionInstallPlanPending, string(plan.Status.Phase), "")
	}
	return nil
}

// advance makes the InstallPlan for the Subscription's next hop, if there is one.
func (c *controllers) advance(ctx context.Context, sub *v1alpha1.Subscription, source *v1alpha1.CatalogSource, csvs installed, manual bool) error {
	next, err := c.resolve(sub, source, csvs)
	if refusal, ok := errors.AsType[*resolutionError](err); ok {
		keepOnly(sub, resolutionConditions, v1alpha1.SubscriptionResolutionFailed, refusal.reason, refusal.message)
		return nil
	}
	if next == nil {
		keepOnly(sub, resolutionConditions, "", "", "")
		return err
	}
	steps, err := c.unpack(ctx, sub.Namespace, source, next)
	if err != nil {
		keepOnly(sub, resolutionConditions, v1alpha1.SubscriptionBundleUnpackFailed, "BundleUnpackFailed", "bundle unpacking failed: "+err.Error())
		return nil
	}
	keepOnly(sub, resolutionConditions, "", "", "")
	plan, err := c.ensurePlan(ctx, sub, next.bundle.Name, steps, manual)
	if err != nil {
		return err
	}
	ref := &corev1.ObjectReference{
		APIVersion: v1alpha1.InstallPlanAPIVersion, Kind: v1alpha1.InstallPlanKind, Namespace: plan.Namespace, Name: plan.Name, UID: plan.UID,
	}
	sub.Status.CurrentCSV, sub.Status.State = next.bundle.Name, v1alpha1.SubscriptionStateUpgradePending
	sub.Status.InstallPlanRef, sub.Status.Install, sub.Status.InstallPlanGeneration = ref, v1alpha1.NewInstallPlanReference(ref), plan.Spec.Generation
	return nil
}
