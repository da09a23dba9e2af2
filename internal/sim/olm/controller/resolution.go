package controller

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"google.golang.org/grpc/connectivity"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/resolve"
	"github.com/slipway-dev/slipway/internal/olm"
)

const (
	unpackTimeoutAnnotation = "operatorframework.io/bundle-unpack-timeout"
	unpackTimeout           = 10 * time.Minute
	// upgradeGrace is how long an upgrade may take before the namespace is resolved again, which
	// fails while both CSVs exist. Upstream does or does not, by a race.
	upgradeGrace = 5 * time.Second
)

var resolutionConditions = []v1alpha1.SubscriptionConditionType{
	v1alpha1.SubscriptionResolutionFailed, v1alpha1.SubscriptionBundleUnpacking, v1alpha1.SubscriptionBundleUnpackFailed,
}

// errConnecting holds a resolution back until a catalog's feed has news.
var errConnecting = errors.New("a catalog is connecting")

func failsForward(group *operatorsv1.OperatorGroup) bool {
	return group != nil && group.UpgradeStrategy() == operatorsv1.UpgradeStrategyUnsafeFailForward
}

// tell reports the outcome of a resolution on every Subscription, since they share it.
func (t *tenant) tell(kind v1alpha1.SubscriptionConditionType, reason, message string) {
	for _, sub := range t.subs {
		keepOnly(sub, resolutionConditions, kind, reason, message)
	}
}

// advance resolves the namespace, and makes one InstallPlan for whatever is to change.
func (t *tenant) advance(ctx context.Context) (again time.Duration, err error) {
	for _, csv := range t.csvs {
		if left := upgradeGrace - time.Since(csv.CreationTimestamp.Time); left > 0 && t.csvs.predecessorOf(&csv) != nil {
			return left, nil
		}
	}
	choices, err := t.resolve()
	if errors.Is(err, errConnecting) {
		return retryInterval, nil
	} else if err != nil {
		reason := "ErrorPreventedResolution"
		if _, ok := errors.AsType[resolve.Unsatisfiable](err); ok {
			reason = "ConstraintsNotSatisfiable"
		}
		if t.subs[0].Status.GetCondition(v1alpha1.SubscriptionResolutionFailed).Message != err.Error() {
			t.events.Event(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: t.namespace}}, corev1.EventTypeWarning, "ResolutionFailed", err.Error())
		}
		t.tell(v1alpha1.SubscriptionResolutionFailed, reason, err.Error())
		return 0, nil
	}

	moves := map[*v1alpha1.Subscription]string{}
	var steps []*v1alpha1.Step
	for _, choice := range choices {
		subs := t.subscribedTo(choice)
		if len(subs) == 0 {
			steps = append(steps, dependencyStep(t.namespace, choice))
		}
		for _, sub := range subs {
			if sub.Status.CurrentCSV != choice.Name {
				moves[sub] = choice.Name
			}
		}
	}
	if len(moves) == 0 { // so upstream does not bring back a dependency that was removed
		t.tell("", "", "")
		return 0, nil
	}
	for _, choice := range choices {
		more, err := t.unpack(ctx, t.namespace, t.sourceNamed(choice.Source.Namespace, choice.Source.Name), choice)
		if err != nil {
			t.tellUnpacking(err)
			return retryInterval, nil
		}
		steps = append(steps, more...)
	}
	plan, err := t.ensurePlan(ctx, steps)
	if err != nil {
		return 0, err
	}
	t.tell("", "", "")
	for sub, csv := range moves {
		refer(sub, plan, csv)
		sub.Status.InstallPlanGeneration = plan.Spec.Generation
		t.followPlan(sub)
	}
	return 0, nil
}

func (t *tenant) subscribedTo(choice resolve.Choice) []*v1alpha1.Subscription {
	return slices.DeleteFunc(slices.Clone(t.subs), func(sub *v1alpha1.Subscription) bool {
		return sub.Spec.Package != choice.Package || cmp.Or(sub.Spec.Channel, choice.Channel) != choice.Channel || sourceKey(sub) != choice.Source
	})
}

func sourceKey(sub *v1alpha1.Subscription) resolve.Key {
	return resolve.Key{Namespace: sub.Spec.CatalogSourceNamespace, Name: sub.Spec.CatalogSource}
}

// tellUnpacking follows upstream, whose Job waits for a missing image until its deadline.
func (t *tenant) tellUnpacking(err error) {
	timeout, invalid := time.ParseDuration(t.group.Annotations[unpackTimeoutAnnotation])
	if invalid != nil {
		timeout = unpackTimeout
	}
	status := t.subs[0].Status
	began := cmp.Or(status.GetCondition(v1alpha1.SubscriptionBundleUnpacking).LastTransitionTime, now())
	if errors.Is(err, errPull) && time.Since(began.Time) < timeout && status.GetCondition(v1alpha1.SubscriptionBundleUnpackFailed).Status != corev1.ConditionTrue {
		t.tell(v1alpha1.SubscriptionBundleUnpacking, "UnpackingInProgress", err.Error())
	} else {
		t.tell(v1alpha1.SubscriptionBundleUnpackFailed, "BundleUnpackFailed", "bundle unpacking failed: "+err.Error())
	}
}

func (t *tenant) resolve() ([]resolve.Choice, error) {
	ns := resolve.Namespace{Name: t.namespace}
	for _, source := range t.sources {
		if _, invalid := invalidSource(source.Spec); invalid != nil || source.Namespace != t.namespace && t.group.Annotations[olm.ExcludeGlobalAnnotation] == "true" {
			continue
		}
		f := t.feeds.of(&source)
		if f.state == connectivity.Connecting {
			return nil, errConnecting
		} else if f.index == nil {
			return nil, fmt.Errorf("failed to populate resolver cache from source %s/%s: %w", source.Name, source.Namespace, f.err)
		}
		ns.Sources = append(ns.Sources, resolve.Source{Key: resolve.Key{Namespace: source.Namespace, Name: source.Name}, Priority: source.Spec.Priority, Content: f.index})
	}
	for _, sub := range t.subs {
		ns.Subscriptions = append(ns.Subscriptions, resolve.Subscription{
			Name: sub.Name, Source: sourceKey(sub), Package: sub.Spec.Package, Channel: sub.Spec.Channel, StartingCSV: sub.Spec.StartingCSV, InstalledCSV: sub.Status.InstalledCSV,
		})
	}
	for _, csv := range t.csvs {
		if failsForward(t.group) && csv.Status.Phase == v1alpha1.CSVPhaseReplacing && t.csvs.lastAfter(&csv).Status.Phase == v1alpha1.CSVPhaseFailed {
			continue
		}
		ns.Installed = append(ns.Installed, resolve.Installed{Name: csv.Name, Version: csv.Spec.Version.Version, Properties: propertiesOf(&csv)})
	}
	return resolve.Resolve(ns)
}

type propertyList struct {
	Properties []catalog.Property `json:"properties"`
}

// propertiesOf returns those that a CSV had in its catalog, or the APIs of one that was applied by hand.
func propertiesOf(csv *v1alpha1.ClusterServiceVersion) []catalog.Property {
	var list propertyList
	if json.Unmarshal([]byte(csv.Annotations[olm.PropertiesAnnotation]), &list) == nil {
		return list.Properties
	}
	owned, required := olm.APIsOf(csv.Spec.CustomResourceDefinitions, csv.Spec.APIServiceDefinitions)
	for _, api := range owned {
		list.Properties = append(list.Properties, catalog.NewProperty(catalog.GVKProperty, api))
	}
	for _, api := range required {
		list.Properties = append(list.Properties, catalog.NewProperty(catalog.RequiredGVKProperty, api))
	}
	return list.Properties
}
