package manage

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/deploy"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/olm/why"
)

// What `operator-sdk run bundle` calls its group, and the publisher of its catalogs.
const sdkGroup, sdkPublisher = "operator-sdk-og", "operator-sdk"

// Removal says what goes with an operator.
type Removal struct {
	// CRDs are those that it owns, and so their objects in every namespace.
	CRDs bool
	// Group is the namespace's OperatorGroup, if slipway or operator-sdk made it and no other operator needs it.
	Group bool
	// DryRun deletes nothing, and returns what would go.
	DryRun bool
}

// Cleanup removes a package's Subscription and CSVs, and the catalogs that were made for it. It returns what it deleted.
func (m *Manager) Cleanup(ctx context.Context, pkg string, r Removal) (changes []deploy.Change, err error) {
	s, err := m.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	csvs := s.CSVsOf(pkg)
	// CRDs go before the CSV, while the operator can still finalize their objects.
	var crds, rest []client.Object
	if r.CRDs {
		if crds, err = m.ownCRDs(ctx, csvs); err != nil {
			return nil, err
		}
	}
	for _, source := range s.Catalogs {
		isOurs := source.Labels[olm.TrialLabel] == pkg || source.Name == pkg+"-catalog" && source.Spec.Publisher == sdkPublisher
		if source.Namespace != m.Namespace || !isOurs {
			continue
		}
		if i := slices.IndexFunc(s.Subscriptions, func(sub v1alpha1.Subscription) bool {
			return sub.Spec.Package != pkg && sub.Spec.CatalogSource == source.Name && sub.Spec.CatalogSourceNamespace == m.Namespace
		}); i >= 0 {
			m.tell("CatalogSource %s stays, since Subscription %s uses it", source.Name, s.Subscriptions[i].Name)
			continue
		}
		rest = append(rest, &source)
	}
	isLast := !slices.ContainsFunc(s.Subscriptions, func(sub v1alpha1.Subscription) bool { return sub.Spec.Package != pkg }) &&
		!slices.ContainsFunc(s.CSVs, func(csv v1alpha1.ClusterServiceVersion) bool {
			return !csv.IsCopied() && !slices.Contains(csvs, s.CSV(csv.Name))
		})
	found := len(subscriptionsOf(s, pkg))+len(csvs)+len(rest) > 0
	for _, group := range s.Groups {
		if r.Group && isLast && (group.Labels[olm.TrialLabel] == pkg || found && (group.Labels[olm.TrialLabel] != "" || group.Name == sdkGroup)) {
			rest = append(rest, &group)
		}
	}
	if !found && rest == nil {
		return nil, nil
	}
	var lost []deploy.Resource
	for _, crd := range crds {
		lost = append(lost, m.cluster.ResourcesOf(ctx, crd.GetName())...)
	}
	if err := m.cluster.ConfirmLoss(ctx, lost); err != nil {
		return nil, err
	}
	if r.DryRun {
		return m.delete(ctx, slices.Concat(subscriptionsOf(s, pkg), crds, csvsOf(s, pkg), rest), true, func(string) {})
	}
	err = m.report.Do("Removing "+pkg, func(detail func(string)) error {
		if changes, err = m.uninstall(ctx, s, pkg, crds, detail); err != nil {
			return err
		}
		more, err := m.delete(ctx, rest, false, detail)
		changes = append(changes, more...)
		return err
	})
	return changes, err
}

// ownCRDs returns the CRDs that the CSVs own, but for those that another operator in the cluster owns or requires.
func (m *Manager) ownCRDs(ctx context.Context, csvs []*v1alpha1.ClusterServiceVersion) (crds []client.Object, err error) {
	var names []string
	for _, csv := range csvs {
		for _, owned := range csv.Spec.CustomResourceDefinitions.Owned {
			names = append(names, owned.Name)
		}
	}
	if names == nil {
		return nil, nil
	}
	var all v1alpha1.ClusterServiceVersionList
	if err := m.Client.List(ctx, &all, olm.Originals()); err != nil {
		return nil, finding.WithFix(fmt.Errorf("looking for other users of the CRDs: %w", err),
			"keep them with --delete-all=false")
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		var users []string
		for _, other := range all.Items {
			isOurs := slices.ContainsFunc(csvs, func(csv *v1alpha1.ClusterServiceVersion) bool { return csv.UID == other.UID })
			if !isOurs && slices.ContainsFunc(other.GetAllCRDDescriptions(), func(d v1alpha1.CRDDescription) bool { return d.Name == name }) {
				users = append(users, other.Namespace+"/"+other.Name)
			}
		}
		if users != nil {
			m.tell("CRD %s stays, since %s uses it", name, strings.Join(users, ", "))
			continue
		}
		crds = append(crds, &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	return crds, nil
}

func subscriptionsOf(s *why.Snapshot, pkg string) (objects []client.Object) {
	for _, sub := range s.Subscriptions {
		if sub.Spec.Package == pkg {
			objects = append(objects, &sub)
		}
	}
	return objects
}

func csvsOf(s *why.Snapshot, pkg string) (objects []client.Object) {
	for _, csv := range s.CSVsOf(pkg) {
		objects = append(objects, csv)
	}
	return objects
}

// uninstall deletes a package's Subscriptions, then CRDs, then its CSVs.
func (m *Manager) uninstall(ctx context.Context, s *why.Snapshot, pkg string, crds []client.Object, detail func(string)) (changes []deploy.Change, err error) {
	isFirstLook := true
	err = olm.Removal{
		Client: m.Client, Namespace: m.Namespace, Subscriptions: subscriptionsOf(s, pkg), CRDs: crds,
		CSVs: func() (_ []client.Object, err error) {
			if !isFirstLook {
				if s, err = m.Snapshot(ctx); err != nil {
					return nil, err
				}
			}
			isFirstLook = false
			return csvsOf(s, pkg), nil
		},
		Delete: func(objects []client.Object) error {
			more, err := m.delete(ctx, objects, false, detail)
			changes = append(changes, more...)
			return err
		},
	}.Run(ctx)
	return changes, err
}

// delete removes the objects in order, each once the one before has gone.
func (m *Manager) delete(ctx context.Context, objects []client.Object, dryRun bool, detail func(string)) (changes []deploy.Change, err error) {
	for _, o := range objects {
		kind, err := m.Client.GroupVersionKindFor(o)
		if err != nil {
			return changes, err
		}
		ref := manifest.Object{Unstructured: &unstructured.Unstructured{}}
		ref.SetGroupVersionKind(kind)
		ref.SetNamespace(o.GetNamespace())
		ref.SetName(o.GetName())
		deleted, err := m.cluster.Delete(ctx, []manifest.Object{ref}, dryRun, m.timeout, detail)
		changes = append(changes, deleted...)
		if err != nil {
			return changes, err
		}
	}
	return changes, nil
}
