package openshift

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func (s *simulator) watchRoutes(mgr manager.Manager) error {
	all := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request { return []reconcile.Request{{}} })
	return builder.ControllerManagedBy(mgr).Named("openshift-router").Watches(metadataOf(routeKind), all).
		Complete(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			return resultOf(s.route(ctx))
		}))
}

// route is the default router: a host belongs to the namespace of its oldest Route, and a path there to one Route.
func (s *simulator) route(ctx context.Context) error {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(routeKind)
	if err := s.List(ctx, &list); err != nil {
		return err
	}
	var routes []route
	for _, item := range list.Items {
		var r route
		if runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &r) == nil {
			routes = append(routes, r)
		}
	}
	// Times are whole seconds, so within one the Route that has the host keeps it.
	slices.SortStableFunc(routes, func(a, b route) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), strings.Compare(b.admission().Status, a.admission().Status))
	})
	namespaces, paths := map[string]string{}, map[string]bool{}
	for _, r := range routes {
		host := cmp.Or(r.Spec.Host, r.Spec.Subdomain+"."+appsDomain)
		verdict := routeCondition{Type: "Admitted", Status: "True", LastTransitionTime: metav1.Now()}
		if first, _, _ := strings.Cut(host, "."); len(first) > validation.DNS1123LabelMaxLength {
			verdict.Status, verdict.Reason, verdict.Message = "False", "InvalidHost", "a label of the host is longer than 63 characters"
		} else if cmp.Or(namespaces[host], r.Namespace) != r.Namespace || paths[host+r.Spec.Path] {
			verdict.Status, verdict.Reason, verdict.Message = "False", "HostAlreadyClaimed", "an older route has "+host
		} else {
			namespaces[host], paths[host+r.Spec.Path] = r.Namespace, true
		}
		if was := r.admission(); was.Status == verdict.Status && was.Reason == verdict.Reason && r.Status.Ingress[0].Host == host {
			continue
		}
		patch, err := json.Marshal(map[string]routeStatus{"status": {Ingress: []ingress{{
			Host: host, RouterName: "default", RouterCanonicalHostname: "router-default." + appsDomain, WildcardPolicy: r.Spec.WildcardPolicy, Conditions: []routeCondition{verdict},
		}}}})
		if err != nil {
			return err
		}
		target := metadataOf(routeKind)
		target.Namespace, target.Name = r.Namespace, r.Name
		if err := s.Status().Patch(ctx, target, client.RawPatch(types.MergePatchType, patch)); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func (r route) admission() routeCondition {
	if len(r.Status.Ingress) == 0 || len(r.Status.Ingress[0].Conditions) == 0 {
		return routeCondition{}
	}
	return r.Status.Ingress[0].Conditions[0]
}
