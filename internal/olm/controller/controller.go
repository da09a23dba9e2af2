// Package controller is the sandbox's OLM: controllers for the v0 API on upstream's CRDs, with
// upstream's phases and reasons. docs/sandbox.md lists what upstream does and they do not.
//
// Watches only trigger. Every read goes to the API server, so no decision rests on a stale cache.
package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/blang/semver/v4"
	"github.com/go-logr/logr"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	operatorsv2 "github.com/operator-framework/api/pkg/operators/v2"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/slipway-dev/slipway/internal/olm"
)

// retryInterval paces what no event announces: a failed install, a catalog that cannot be pulled.
const retryInterval = time.Second

// Puller returns the image that a reference names.
type Puller func(ctx context.Context, ref string) (v1.Image, error)

type controllers struct {
	client.Client
	pull        Puller
	kubeVersion semver.Version
	catalogs    catalogStore
}

// Start installs OLM's CRDs and namespaces, and runs the controllers until ctx ends.
func Start(ctx context.Context, cfg *rest.Config, pull Puller, died func(error)) error {
	log.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	live, err := client.New(cfg, client.Options{Scheme: olm.Scheme()})
	if err != nil {
		return err
	}
	c := &controllers{Client: live, pull: pull}
	if c.kubeVersion, err = serverVersion(cfg); err != nil {
		return err
	}
	if err := c.installAPI(ctx); err != nil {
		return fmt.Errorf("installing OLM: %w", err)
	}
	mgr, err := manager.New(cfg, manager.Options{Scheme: live.Scheme(), Metrics: metricsserver.Options{BindAddress: "0"}})
	if err != nil {
		return err
	}

	// Each controller settles a whole namespace at a time, as OLM's resolver does.
	own := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []reconcile.Request {
		return []reconcile.Request{namespaceRequest(o.GetNamespace())}
	})
	// Every namespace sees what is cluster-scoped, and the global catalogs.
	seenBy := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) (requests []reconcile.Request) {
		if namespace := o.GetNamespace(); namespace != "" && namespace != olm.GlobalNamespace {
			return []reconcile.Request{namespaceRequest(namespace)}
		}
		var groups operatorsv1.OperatorGroupList
		_ = c.List(ctx, &groups) // the next event tries again
		for _, g := range groups.Items {
			requests = append(requests, namespaceRequest(g.Namespace))
		}
		return requests
	})
	alongside := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, crd client.Object) (requests []reconcile.Request) {
		for _, csv := range cameWith(crd) {
			requests = append(requests, namespaceRequest(csv.Namespace))
		}
		return requests
	})
	watch := func(name string, local ...client.Object) *builder.Builder {
		b := builder.ControllerManagedBy(mgr).Named(name)
		for _, kind := range local {
			b.WatchesMetadata(kind, own)
		}
		return b
	}
	source, group := &v1alpha1.CatalogSource{}, &operatorsv1.OperatorGroup{}
	subscription, plan, csv := &v1alpha1.Subscription{}, &v1alpha1.InstallPlan{}, &v1alpha1.ClusterServiceVersion{}
	if err := errors.Join(
		watch("catalogsource", source).Complete(reconciler(c.syncCatalogs)),
		watch("operatorgroup", group).WatchesMetadata(&corev1.Namespace{}, seenBy).Complete(reconciler(c.syncGroups)),
		watch("subscription", subscription, plan, csv, group).WatchesMetadata(source, seenBy).Complete(reconciler(c.syncSubscriptions)),
		watch("installplan", plan).Complete(reconciler(c.syncPlans)),
		watch("clusterserviceversion", csv, plan, group, &appsv1.Deployment{}, &corev1.ServiceAccount{}, &operatorsv2.OperatorCondition{}).
			WatchesMetadata(&apiextensionsv1.CustomResourceDefinition{}, alongside).Complete(reconciler(c.syncCSVs)),
	); err != nil {
		return err
	}
	go func() {
		if err := mgr.Start(ctx); err != nil {
			died(fmt.Errorf("OLM stopped: %w", err))
		}
	}()
	return nil
}

func serverVersion(cfg *rest.Config) (semver.Version, error) {
	server, err := discovery.NewDiscoveryClientForConfig(cfg)
	if err != nil {
		return semver.Version{}, err
	}
	info, err := server.ServerVersion()
	if err != nil {
		return semver.Version{}, err
	}
	return semver.ParseTolerant(info.GitVersion)
}

func namespaceRequest(namespace string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Name: namespace}}
}

// reconciler adapts a function that settles a namespace, and says whether to come back unprompted.
func reconciler(sync func(ctx context.Context, namespace string) (again bool, err error)) reconcile.Func {
	return func(ctx context.Context, r reconcile.Request) (reconcile.Result, error) {
		again, err := sync(ctx, r.Name)
		switch {
		case apierrors.IsConflict(err):
			return reconcile.Result{RequeueAfter: time.Millisecond}, nil
		case err == nil && again:
			return reconcile.Result{RequeueAfter: retryInterval}, nil
		}
		return reconcile.Result{}, err
	}
}

func now() *metav1.Time { return new(metav1.Now()) }
