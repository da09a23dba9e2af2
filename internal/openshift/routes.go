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
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// appsDomain is also in seed.yaml. Nothing resolves below it.
const appsDomain = "apps.sandbox.invalid"

var routeKind = schema.GroupVersionKind{Group: "route.openshift.io", Version: "v1", Kind: "Route"}

// route has the fields of a Route that are simulated.
type route struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Host           string `json:"host"`
		Subdomain      string `json:"subdomain"`
		Path           string `json:"path"`
		WildcardPolicy string `json:"wildcardPolicy"`
		To             struct {
			Kind   string `json:"kind"`
			Name   string `json:"name"`
			Weight *int64 `json:"weight"`
		} `json:"to"`
		TLS *struct {
			Termination string `json:"termination"`
		} `json:"tls"`
	} `json:"spec"`
	Status routeStatus `json:"status"`
}

type routeStatus struct {
	Ingress []ingress `json:"ingress"`
}

type ingress struct {
	Host                    string           `json:"host"`
	RouterName              string           `json:"routerName"`
	RouterCanonicalHostname string           `json:"routerCanonicalHostname"`
	WildcardPolicy          string           `json:"wildcardPolicy"`
	Conditions              []routeCondition `json:"conditions"`
}

type routeCondition struct {
	Type               string      `json:"type"`
	Status             string      `json:"status"`
	Reason             string      `json:"reason,omitempty"`
	Message            string      `json:"message,omitempty"`
	LastTransitionTime metav1.Time `json:"lastTransitionTime"`
}

// admitRoute validates a Route and gives it its defaults, as OpenShift's API server does.
func admitRoute(_ context.Context, request admission.Request) admission.Response {
	var r, old route
	var whole unstructured.Unstructured
	if err := cmp.Or(json.Unmarshal(request.Object.Raw, &r), whole.UnmarshalJSON(request.Object.Raw)); err != nil {
		return invalid(err.Error())
	}
	switch spec := r.Spec; {
	case spec.To.Name == "":
		return invalid("spec.to.name: Required value")
	case spec.To.Kind != "" && spec.To.Kind != serviceKind.Kind:
		return invalid("spec.to.kind: must be Service")
	case spec.Host != "" && validation.IsDNS1123Subdomain(spec.Host) != nil:
		return invalid("spec.host: must conform to DNS 952 subdomain conventions")
	case spec.Path != "" && !strings.HasPrefix(spec.Path, "/"):
		return invalid("spec.path: must begin with /")
	case spec.TLS != nil && !slices.Contains([]string{"edge", "passthrough", "reencrypt"}, strings.ToLower(spec.TLS.Termination)):
		return invalid("spec.tls.termination: must be edge, passthrough or reencrypt")
	case spec.TLS != nil && strings.EqualFold(spec.TLS.Termination, "passthrough") && spec.Path != "":
		return invalid("spec.path: passthrough termination does not support paths")
	}
	set := func(value any, path ...string) { _ = unstructured.SetNestedField(whole.Object, value, path...) } // they decoded as maps
	_ = json.Unmarshal(request.OldObject.Raw, &old)                                                          // a new Route has none
	if r.Spec.Host == "" && r.Spec.Subdomain == "" {
		name := cmp.Or(r.Name, r.GenerateName+string(request.UID)[:5])
		set(cmp.Or(old.Spec.Host, strings.ReplaceAll(name, ".", "-")+"-"+request.Namespace+"."+appsDomain), "spec", "host")
	}
	set(serviceKind.Kind, "spec", "to", "kind")
	set(*cmp.Or(r.Spec.To.Weight, new(int64(100))), "spec", "to", "weight")
	set(cmp.Or(r.Spec.WildcardPolicy, "None"), "spec", "wildcardPolicy")
	return patched(request, &whole)
}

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
