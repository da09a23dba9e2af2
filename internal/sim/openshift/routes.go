package openshift

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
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
			certificates
		} `json:"tls"`
	} `json:"spec"`
	Status routeStatus `json:"status"`
}

// certificates are a Route's own, in place of the router's.
type certificates struct {
	Certificate   string `json:"certificate"`
	Key           string `json:"key"`
	CA            string `json:"caCertificate"`
	DestinationCA string `json:"destinationCACertificate"`
}

func (r route) certificates() certificates {
	if r.Spec.TLS == nil {
		return certificates{}
	}
	return r.Spec.TLS.certificates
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

// customField names what a request sets that takes a verb on routes/custom-host, if anything.
func customField(r, old route, operation admissionv1.Operation) (field, verb string) {
	hasNewHost := r.Spec.Host != "" && r.Spec.Host != old.Spec.Host
	switch {
	case hasNewHost && operation == admissionv1.Update:
		return "spec.host", "update"
	case hasNewHost:
		return "spec.host", "create"
	case r.certificates() != old.certificates() && r.certificates() != certificates{}:
		return "spec.tls", "create"
	}
	return "", ""
}

// admitRoute validates a Route and gives it its defaults, as OpenShift's API server does.
func (s *simulator) admitRoute(ctx context.Context, request admission.Request) admission.Response {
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
	if field, verb := customField(r, old, request.Operation); field != "" {
		what := authorizationv1.ResourceAttributes{Namespace: request.Namespace, Verb: verb, Group: routeKind.Group, Resource: "routes", Subresource: "custom-host"}
		if allowed, err := s.may(ctx, request.UserInfo, what); err != nil {
			return failed(err)
		} else if !allowed {
			return invalid(fmt.Sprintf("%s: Forbidden: you do not have permission to set it, which takes %s on routes/custom-host", field, verb))
		}
	}
	if r.Spec.Host == "" && r.Spec.Subdomain == "" {
		name := cmp.Or(r.Name, r.GenerateName+string(request.UID)[:5])
		set(cmp.Or(old.Spec.Host, strings.ReplaceAll(name, ".", "-")+"-"+request.Namespace+"."+appsDomain), "spec", "host")
	}
	set(serviceKind.Kind, "spec", "to", "kind")
	set(*cmp.Or(r.Spec.To.Weight, new(int64(100))), "spec", "to", "weight")
	set(cmp.Or(r.Spec.WildcardPolicy, "None"), "spec", "wildcardPolicy")
	return patched(request, &whole)
}
