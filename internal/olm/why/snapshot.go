package why

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/olm"
)

// Snapshot is what the public API shows of one namespace.
type Snapshot struct {
	Namespace string
	// Now is the API server's time.
	Now time.Time
	OLM olm.Installation

	Subscriptions []v1alpha1.Subscription
	Plans         []v1alpha1.InstallPlan
	CSVs          []v1alpha1.ClusterServiceVersion
	Groups        []operatorsv1.OperatorGroup
	Deployments   []appsv1.Deployment
	ReplicaSets   []appsv1.ReplicaSet

	// Catalogs, Pods and Warnings are also those of the global catalog namespace, unless GlobalsHidden.
	Catalogs      []v1alpha1.CatalogSource
	Pods          []corev1.Pod
	Warnings      []corev1.Event
	GlobalsHidden bool

	// Offers are those of the subscribed packages, and of all where a dependency may be missing.
	Offers       []olm.Offer
	OffersHidden bool
}

// named returns the object of a name, or nil.
func named[T any, P interface {
	*T
	metav1.Object
}](items []T, namespace, name string) P {
	for i := range items {
		if o := P(&items[i]); o.GetName() == name && o.GetNamespace() == namespace {
			return o
		}
	}
	return nil
}

// CSV returns the ClusterServiceVersion of a name, or nil.
func (s *Snapshot) CSV(name string) *v1alpha1.ClusterServiceVersion {
	return named(s.CSVs, s.Namespace, name)
}

// Plan returns a Subscription's latest InstallPlan, or nil.
func (s *Snapshot) Plan(sub *v1alpha1.Subscription) *v1alpha1.InstallPlan {
	if sub.Status.InstallPlanRef == nil {
		return nil
	}
	return named(s.Plans, s.Namespace, sub.Status.InstallPlanRef.Name)
}

// Subscription finds one by its own name, or else by that of its package, its InstallPlan or one of its CSVs.
func (s *Snapshot) Subscription(name string) *v1alpha1.Subscription {
	if sub := named(s.Subscriptions, s.Namespace, name); sub != nil {
		return sub
	}
	for i := range s.Subscriptions {
		sub := &s.Subscriptions[i]
		if plan := s.Plan(sub); name == sub.Spec.Package || name == sub.Status.CurrentCSV || plan != nil && plan.Name == name ||
			slices.ContainsFunc(s.CSVsOf(sub.Spec.Package), func(csv *v1alpha1.ClusterServiceVersion) bool { return csv.Name == name }) {
			return sub
		}
	}
	return nil
}

// SubscriptionTo returns the Subscription to a package, or nil.
func (s *Snapshot) SubscriptionTo(pkg string) *v1alpha1.Subscription {
	if i := slices.IndexFunc(s.Subscriptions, func(sub v1alpha1.Subscription) bool { return sub.Spec.Package == pkg }); i >= 0 {
		return &s.Subscriptions[i]
	}
	return nil
}

// CSVsOf returns a package's ClusterServiceVersions, newest first and without copies.
func (s *Snapshot) CSVsOf(pkg string) (found []*v1alpha1.ClusterServiceVersion) {
	sub := s.SubscriptionTo(pkg)
	for i := range s.CSVs {
		if csv := &s.CSVs[i]; !csv.IsCopied() && (packageOf(csv) == pkg || sub != nil && (csv.Name == sub.Status.CurrentCSV || csv.Name == sub.Status.InstalledCSV)) {
			found = append(found, csv)
		}
	}
	slices.SortFunc(found, func(a, b *v1alpha1.ClusterServiceVersion) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), b.Spec.Version.Compare(a.Spec.Version.Version))
	})
	return found
}

// packageOf returns the package from which OLM installed a CSV, or nothing for one that was applied by hand.
func packageOf(csv *v1alpha1.ClusterServiceVersion) string {
	var annotation struct{ Properties []catalog.Property }
	_ = json.Unmarshal([]byte(csv.Annotations[olm.PropertiesAnnotation]), &annotation) // then it has none
	for _, p := range catalog.Values[catalog.PackageVersion](annotation.Properties, catalog.PackageProperty) {
		return p.PackageName
	}
	return ""
}

// Names are those to ask about in the namespace: each Subscription, and each operator that has none.
func (s *Snapshot) Names() (names []string) {
	for _, sub := range s.Subscriptions {
		names = append(names, sub.Name)
	}
	for _, csv := range s.CSVs {
		if !csv.IsCopied() && s.Subscription(csv.Name) == nil {
			names = append(names, csv.Name)
		}
	}
	return names
}

func (s *Snapshot) offer(sub *v1alpha1.Subscription) (olm.Offer, bool) {
	for _, o := range s.Offers {
		if o.Package == sub.Spec.Package && o.Catalog == sub.Spec.CatalogSource && o.CatalogNamespace == sub.Spec.CatalogSourceNamespace {
			return o, true
		}
	}
	return olm.Offer{}, false
}

// lastInput is when something last happened that makes OLM resolve the namespace again.
func (s *Snapshot) lastInput() (last time.Time) {
	see := func(t *metav1.Time) {
		if t != nil && t.After(last) {
			last = t.Time
		}
	}
	edits := func(o metav1.ObjectMeta) {
		see(&o.CreationTimestamp)
		for _, edit := range o.ManagedFields {
			if edit.Subresource == "" {
				see(edit.Time)
			}
		}
	}
	for _, sub := range s.Subscriptions {
		edits(sub.ObjectMeta)
	}
	for _, group := range s.Groups {
		see(&group.CreationTimestamp)
	}
	for _, csv := range s.CSVs {
		see(&csv.CreationTimestamp)
	}
	for _, pod := range s.podsWith(s.Namespace, olm.UnpackLabel, "") {
		see(&pod.CreationTimestamp)
	}
	for _, source := range s.Catalogs {
		if state := source.Status.GRPCConnectionState; state != nil {
			see(&state.LastConnectTime)
		}
	}
	return last
}

// kubectl is a command for the snapshot's namespace.
func (s *Snapshot) kubectl(words ...string) string {
	return "kubectl -n " + s.Namespace + " " + strings.Join(words, " ")
}
