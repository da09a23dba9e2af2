package controller

import (
	"context"
	"errors"
	"time"

	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	operatorsv2 "github.com/operator-framework/api/pkg/operators/v2"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

const (
	// retryInterval paces what no event announces, such as a failed install or an image that is missing.
	retryInterval = time.Second
	// gatherTime is how long a controller that nothing waits for lets changes gather.
	gatherTime = 300 * time.Millisecond
	workers    = 4
)

// settle brings all the objects of one kind in a namespace into step, as OLM's resolver does.
// It returns how soon to come back unprompted, or zero.
type settle func(ctx context.Context, namespace string) (again time.Duration, err error)

// sooner returns the earlier of two such times.
func sooner(a, b time.Duration) time.Duration {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

func (s settle) Reconcile(ctx context.Context, r reconcile.Request) (reconcile.Result, error) {
	again, err := s(ctx, r.Name)
	switch {
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: time.Millisecond}, nil
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return reconcile.Result{}, nil
	case err != nil:
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: again}, nil
}

func (c *controllers) watch(mgr manager.Manager) error {
	type trigger struct {
		route route
		kinds []client.Object
	}
	on := func(r route, kinds ...client.Object) trigger { return trigger{r, kinds} }
	build := func(name string, delay time.Duration, triggers ...trigger) *builder.Builder {
		b := builder.ControllerManagedBy(mgr).Named(name).WithOptions(controller.Options{
			MaxConcurrentReconciles: workers, RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](10*time.Millisecond, 5*retryInterval),
		})
		for _, t := range triggers {
			for _, kind := range t.kinds {
				b.WatchesMetadata(kind, t.route.after(delay))
			}
		}
		return b
	}
	catalog, group, namespace, account := &v1alpha1.CatalogSource{}, &operatorsv1.OperatorGroup{}, &corev1.Namespace{}, &corev1.ServiceAccount{}
	subscription, plan, csv, crd := &v1alpha1.Subscription{}, &v1alpha1.InstallPlan{}, &v1alpha1.ClusterServiceVersion{}, &apiextensionsv1.CustomResourceDefinition{}
	return errors.Join(
		build("catalogsource", 0, on(own, catalog), on(managed, &corev1.Pod{}), on(route(managed).ifGone, &corev1.Service{})).
			WatchesRawSource(source.Channel(c.feeds.toCatalogs, route(own).after(0))).Complete(settle(c.syncCatalogs)),
		build("operatorgroup", 0, on(own, group), on(route(own).ifNewOrGone, csv), on(c.targeting, namespace)).Complete(settle(c.syncGroups)),
		build("subscription", 0, on(own, subscription, plan, csv, group), on(c.holding(subscription), catalog)).
			WatchesRawSource(source.Channel(c.feeds.toSubscriptions, c.holding(subscription).after(0))).Complete(settle(c.syncSubscriptions)),
		build("installplan", 0, on(own, plan)).Complete(settle(c.syncPlans)),
		build("clusterserviceversion", 0,
			on(own, csv, plan, group, subscription, account, &operatorsv2.OperatorCondition{}), on(managed, &appsv1.Deployment{}), on(alongside, crd),
			on(owner, &apiregistrationv1.APIService{}), on(c.holding(csv).ifGone, crd, &apiregistrationv1.APIService{}),
			on(route(owner).ifGone, csv, &corev1.Secret{}, &corev1.Service{}, &admissionv1.MutatingWebhookConfiguration{}, &admissionv1.ValidatingWebhookConfiguration{},
				&rbacv1.Role{}, &rbacv1.RoleBinding{}, &rbacv1.ClusterRole{}, &rbacv1.ClusterRoleBinding{}),
		).Complete(settle(c.syncCSVs)),
		build("copies", gatherTime, on(own, csv), on(route(owner).ifGone, csv), on(c.holding(csv), namespace, &operatorsv1.OLMConfig{})).Complete(settle(c.syncCopies)),
		build("operator", gatherTime, on(operatorsOf, componentKinds()...), on(route(itself).ifGone, &operatorsv1.Operator{})).Complete(settle(c.syncOperator)),
	)
}
