package controller

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/internal/catalog"
)

func setCondition(sub *v1alpha1.Subscription, kind v1alpha1.SubscriptionConditionType, status corev1.ConditionStatus, reason, message string) {
	old, condition := sub.Status.GetCondition(kind), v1alpha1.SubscriptionCondition{Type: kind, Status: status, Reason: reason, Message: message, LastTransitionTime: now()}
	if old.Status == status && old.Reason == reason {
		condition.LastTransitionTime = old.LastTransitionTime
	}
	if !old.Equals(condition) {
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

// noteCatalogHealth follows upstream, to which a catalog is healthy once it has a pod, ready or not.
func (t *tenant) noteCatalogHealth(sub *v1alpha1.Subscription) {
	var health []v1alpha1.SubscriptionCatalogHealth
	status, reason, message := corev1.ConditionFalse, v1alpha1.AllCatalogSourcesHealthy, "all available catalogsources are healthy"
	for _, source := range t.sources {
		healthy := source.Status.RegistryServiceStatus != nil && (source.Status.Reason == "" || source.Status.Reason == v1alpha1.CatalogSourceIntervalInvalidError)
		health = append(health, v1alpha1.SubscriptionCatalogHealth{CatalogSourceRef: reference(&source, v1alpha1.CatalogSourceKind), Healthy: healthy, LastUpdated: now()})
		if !healthy {
			status, reason, message = corev1.ConditionTrue, v1alpha1.UnhealthyCatalogSourceFound, fmt.Sprintf("catalogsource %s/%s unhealthy", source.Namespace, source.Name)
		}
	}
	if len(t.sources) == 0 {
		status, reason, message = corev1.ConditionTrue, v1alpha1.NoCatalogSourcesFound, "dependency resolution requires at least one catalogsource"
	} else if spec := sub.Spec; t.sourceNamed(spec.CatalogSourceNamespace, spec.CatalogSource) == nil {
		status, reason, message = corev1.ConditionTrue, v1alpha1.UnhealthyCatalogSourceFound, fmt.Sprintf("targeted catalogsource %s/%s missing", spec.CatalogSourceNamespace, spec.CatalogSource)
	}
	setCondition(sub, v1alpha1.SubscriptionCatalogSourcesUnhealthy, status, reason, message)
	if !slices.EqualFunc(health, sub.Status.CatalogHealth, v1alpha1.SubscriptionCatalogHealth.Equals) {
		sub.Status.CatalogHealth = health
	}
}

var planConditions = []v1alpha1.SubscriptionConditionType{
	v1alpha1.SubscriptionInstallPlanMissing, v1alpha1.SubscriptionInstallPlanPending, v1alpha1.SubscriptionInstallPlanFailed,
}

func refer(sub *v1alpha1.Subscription, plan *v1alpha1.InstallPlan, csv string) {
	ref := reference(plan, v1alpha1.InstallPlanKind)
	sub.Status.CurrentCSV, sub.Status.InstallPlanRef, sub.Status.Install = csv, ref, v1alpha1.NewInstallPlanReference(ref)
}

// followPlan brings the Subscription's state in step with its CSV and its latest InstallPlan.
func (t *tenant) followPlan(sub *v1alpha1.Subscription) {
	status, plan := &sub.Status, t.planOf(sub)
	if status.InstallPlanRef == nil {
		if plan == nil {
			return
		}
		refer(sub, plan, sub.Spec.StartingCSV)
	}
	status.State = v1alpha1.SubscriptionStateUpgradePending
	if t.csvs.named(status.CurrentCSV) != nil {
		status.InstalledCSV, status.State = status.CurrentCSV, v1alpha1.SubscriptionStateAtLatest
	} else if plan != nil && plan.Status.Phase == v1alpha1.InstallPlanPhaseFailed && failsForward(t.group) {
		status.State = v1alpha1.SubscriptionStateFailed
	}
	switch {
	case plan == nil && status.State == v1alpha1.SubscriptionStateAtLatest:
		keepOnly(sub, planConditions, v1alpha1.SubscriptionInstallPlanMissing, v1alpha1.ReferencedInstallPlanNotFound, "")
	case plan == nil:
		// Upstream starts afresh only if the plan had not completed. So a deleted CSV never comes back.
		if slices.ContainsFunc(planConditions[1:], func(kind v1alpha1.SubscriptionConditionType) bool {
			return status.GetCondition(kind).Status == corev1.ConditionTrue
		}) {
			status.State, status.CurrentCSV, status.InstallPlanRef, status.Install = v1alpha1.SubscriptionStateNone, "", nil, nil
			keepOnly(sub, planConditions, "", "", "")
		}
	case plan.Status.Phase == v1alpha1.InstallPlanPhaseComplete:
		keepOnly(sub, planConditions, "", "", "")
	case plan.Status.Phase == v1alpha1.InstallPlanPhaseFailed:
		cause := plan.Status.GetCondition(v1alpha1.InstallPlanInstalled)
		keepOnly(sub, planConditions, v1alpha1.SubscriptionInstallPlanFailed, string(cause.Reason), cause.Message)
	default:
		keepOnly(sub, planConditions, v1alpha1.SubscriptionInstallPlanPending, cmp.Or(string(plan.Status.Phase), v1alpha1.InstallPlanNotYetReconciled), plan.Status.Message)
	}
}

// noteDeprecations tells of what the catalog deprecates, once the installed CSV is found there.
func (t *tenant) noteDeprecations(sub *v1alpha1.Subscription) {
	spec := sub.Spec
	source := t.sourceNamed(spec.CatalogSourceNamespace, spec.CatalogSource)
	if source == nil {
		return
	}
	content := t.feeds.of(source).content
	if !slices.ContainsFunc(content.Channels, func(ch catalog.Channel) bool {
		_, listed := ch.Entry(sub.Status.InstalledCSV)
		return listed && ch.Package == spec.Package && cmp.Or(spec.Channel, ch.Name) == ch.Name
	}) {
		return
	}
	note := func(kind v1alpha1.SubscriptionConditionType, message string) {
		if message == "" {
			sub.Status.RemoveConditions(kind)
		} else {
			setCondition(sub, kind, corev1.ConditionTrue, "", message)
		}
	}
	var all []string
	for i, what := range []catalog.Reference{{Schema: catalog.PackageSchema}, {Schema: catalog.ChannelSchema, Name: spec.Channel}, {Schema: catalog.BundleSchema, Name: sub.Status.InstalledCSV}} {
		message, deprecated := content.Deprecation(spec.Package, what)
		if deprecated {
			message = fmt.Sprintf("%s/%s: %s", what.Schema, cmp.Or(what.Name, spec.Package), message)
			all = append(all, message)
		}
		note([]v1alpha1.SubscriptionConditionType{v1alpha1.SubscriptionPackageDeprecated, v1alpha1.SubscriptionChannelDeprecated, v1alpha1.SubscriptionBundleDeprecated}[i], message)
	}
	note(v1alpha1.SubscriptionDeprecated, strings.Join(all, "; "))
}
