// Package olm drives Operator Lifecycle Manager through its public API: subscribe, follow, clean up.
// It works the same against upstream OLM and against the sandbox's, which is in package controller.
package olm

import (
	"context"
	"fmt"
	"time"

	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	operatorsv2 "github.com/operator-framework/api/pkg/operators/v2"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/slipway-dev/slipway/internal/catalog/oci"
)

const (
	// GlobalNamespace holds the catalogs that every namespace sees.
	GlobalNamespace = "olm"
	// ConditionVariable holds the name of its CSV in each container of an operator.
	ConditionVariable = "OPERATOR_CONDITION_NAME"
)

// Scheme knows the built-in kinds, CRDs and OLM's kinds.
func Scheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, v1alpha1.AddToScheme, operatorsv1.AddToScheme, operatorsv2.AddToScheme)
	utilruntime.Must(builder.AddToScheme(scheme))
	return scheme
}

// Operator is one package in one namespace. Its CatalogSource and Subscription bear the package's
// name, and so does its OperatorGroup unless the namespace had one already.
type Operator struct {
	Client             client.Client
	Namespace, Package string
	// OwnCatalogOnly has a new OperatorGroup keep the cluster's global catalogs out of the resolution.
	OwnCatalogOnly bool
}

func (o Operator) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Package}
}

// Publish points the CatalogSource at a catalog image, creating it if need be.
func (o Operator) Publish(ctx context.Context, image string) error {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		source := &v1alpha1.CatalogSource{ObjectMeta: o.meta()}
		_, err := controllerutil.CreateOrUpdate(ctx, o.Client, source, func() error {
			source.Spec = v1alpha1.CatalogSourceSpec{
				SourceType: v1alpha1.SourceTypeGrpc, Image: image, DisplayName: o.Package,
				GrpcPodConfig: &v1alpha1.GrpcPodConfig{ExtractContent: &v1alpha1.ExtractContentConfig{CatalogDir: oci.Dir}},
			}
			return nil
		})
		return err
	})
	if err != nil {
		return fmt.Errorf("publishing catalog %s: %w", image, err)
	}
	return nil
}

// Subscribe installs the head of a channel for the target namespaces; with none, for all.
func (o Operator) Subscribe(ctx context.Context, channel string, targets []string) error {
	err := o.ensureGroup(ctx, targets)
	if err == nil {
		err = o.Client.Create(ctx, &v1alpha1.Subscription{ObjectMeta: o.meta(), Spec: &v1alpha1.SubscriptionSpec{
			CatalogSource: o.Package, CatalogSourceNamespace: o.Namespace, Package: o.Package, Channel: channel,
		}})
	}
	if err != nil {
		return fmt.Errorf("subscribing to %s: %w", o.Package, err)
	}
	return nil
}

// ensureGroup joins the namespace's OperatorGroup if it has one: a second would stop OLM there, silently.
func (o Operator) ensureGroup(ctx context.Context, targets []string) error {
	var groups operatorsv1.OperatorGroupList
	if err := o.Client.List(ctx, &groups, client.InNamespace(o.Namespace)); err != nil {
		return err
	}
	if len(groups.Items) == 0 {
		group := &operatorsv1.OperatorGroup{ObjectMeta: o.meta(), Spec: operatorsv1.OperatorGroupSpec{TargetNamespaces: targets}}
		if o.OwnCatalogOnly {
			group.Annotations = map[string]string{ExcludeGlobalAnnotation: "true"}
		}
		return o.Client.Create(ctx, group)
	}
	for _, g := range groups.Items {
		if TargetsByLabel(&g) || !sets.New(g.Spec.TargetNamespaces...).Equal(sets.New(targets...)) {
			return fmt.Errorf("namespace %s already has OperatorGroup %s, with other targets: install in another namespace", o.Namespace, g.Name)
		}
	}
	return nil
}

// TargetsByLabel reports whether a group's selector chooses its namespaces. A list of names overrules that, and an empty one selects all.
func TargetsByLabel(group *operatorsv1.OperatorGroup) bool {
	selector := group.Spec.Selector
	return len(group.Spec.TargetNamespaces) == 0 && selector != nil && len(selector.MatchLabels)+len(selector.MatchExpressions) > 0
}

// Nudge has OLM resolve the namespace again. Upstream can leave a passing failure standing until its next resync, minutes later.
func (o Operator) Nudge(ctx context.Context) error {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{"slipway.dev/nudged-at":%q}}}`, time.Now().UTC().Format(time.RFC3339Nano))
	return o.Client.Patch(ctx, &v1alpha1.Subscription{ObjectMeta: o.meta()}, client.RawPatch(types.MergePatchType, patch))
}

// Unsubscribe deletes the Subscription and those that OLM made for dependencies from its catalog,
// the named CSVs, and a group that Subscribe made. As under upstream OLM, CRDs and custom resources stay.
func (o Operator) Unsubscribe(ctx context.Context, csvs ...string) error {
	var subscriptions v1alpha1.SubscriptionList
	if err := o.Client.List(ctx, &subscriptions, client.InNamespace(o.Namespace)); err != nil {
		return fmt.Errorf("uninstalling %s: %w", o.Package, err)
	}
	removal := Removal{
		Client: o.Client, Namespace: o.Namespace,
		Delete: func(objects []client.Object) error { return o.delete(ctx, objects...) },
		CSVs: func() (named []client.Object, _ error) {
			for _, name := range csvs {
				named = append(named, &v1alpha1.ClusterServiceVersion{ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: name}})
			}
			return named, nil
		},
	}
	for _, s := range subscriptions.Items {
		isDependency := s.Spec != nil && s.Spec.CatalogSource == o.Package && s.Spec.CatalogSourceNamespace == o.Namespace
		if s.Name == o.Package || isDependency {
			removal.Subscriptions = append(removal.Subscriptions, &s)
		}
	}
	if err := removal.Run(ctx); err != nil {
		return err
	}
	return o.delete(ctx, &operatorsv1.OperatorGroup{ObjectMeta: o.meta()})
}

// Uninstall is Unsubscribe, and deletes the catalog too.
func (o Operator) Uninstall(ctx context.Context, csvs ...string) error {
	if err := o.Unsubscribe(ctx, csvs...); err != nil {
		return err
	}
	return o.delete(ctx, &v1alpha1.CatalogSource{ObjectMeta: o.meta()})
}

func (o Operator) delete(ctx context.Context, objects ...client.Object) error {
	for _, object := range objects {
		if err := o.Client.Delete(ctx, object); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("uninstalling %s: %w", o.Package, err)
		}
	}
	return nil
}
