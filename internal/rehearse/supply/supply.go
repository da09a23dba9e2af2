// Package supply reads from a release's files what it needs of a cluster, and has the stand-ins that a sandbox can give it.
package supply

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/sim/certmanager"
	"github.com/slipway-dev/slipway/internal/sim/openshift"
)

// API is a set of APIs that a sandbox can stand in for. Its value is one of the names below, or else an API group.
type API string

// The APIs that slipway knows. But for OpenShift, these are their names under simulate in slipway.yaml.
const (
	OpenShift   API = "openshift"
	CertManager API = project.CertManager
	Prometheus  API = project.Prometheus
	Gateway     API = project.GatewayAPI
)

const (
	prometheusGroup = "monitoring.coreos.com"
	gatewayGroup    = "gateway.networking.k8s.io"
)

// OfGroup returns what would supply an API group.
func OfGroup(group string) (API, bool) {
	switch {
	case group == certmanager.Group:
		return CertManager, true
	case group == prometheusGroup:
		return Prometheus, true
	case group == gatewayGroup:
		return Gateway, true
	case openshift.Serves(group):
		return OpenShift, true
	}
	return "", false
}

// OfPackage returns what stands in for another operator, by its name in OLM's catalogs.
func OfPackage(name string) (API, bool) {
	switch name {
	case "cert-manager", "openshift-cert-manager-operator":
		return CertManager, true
	case "prometheus":
		return Prometheus, true
	}
	return "", false
}

// Title is the name that users know it by.
func (a API) Title() string {
	known := map[API]string{OpenShift: "OpenShift", CertManager: "cert-manager", Prometheus: "the Prometheus operator's API", Gateway: "Gateway API"}
	return cmp.Or(known[a], "the API "+string(a))
}

// StandIn says what the sandbox has in its place.
func (a API) StandIn() string {
	switch a {
	case OpenShift:
		return "the sandbox has the profile openshift"
	case CertManager:
		return "cert-manager is simulated: every issuer signs at once, and nothing is validated or renewed"
	}
	return a.Title() + " is simulated: its kinds take any content, and nothing acts on them"
}

// MentionedIn reports whether an operator's words are about it.
func (a API) MentionedIn(text string) bool {
	word := map[API]string{OpenShift: "openshift", CertManager: "cert-manager", Prometheus: prometheusGroup, Gateway: gatewayGroup}[a]
	return strings.Contains(strings.ToLower(text), cmp.Or(word, string(a)))
}

// CRDs are those to create for it. The profile brings OpenShift's.
func (a API) CRDs() (crds []manifest.Object) {
	add := func(group, versions, names string) {
		for name := range strings.FieldsSeq(names) {
			k := kind{name: name, versions: strings.Fields(versions), clusterWide: name == "GatewayClass"}
			if name == "Gateway" { // which would be guessed as "gatewaies"
				k.plural = "gateways"
			}
			crds = append(crds, k.crd(group))
		}
	}
	switch a {
	case CertManager:
		return certmanager.CRDs()
	case Prometheus:
		add(prometheusGroup, "v1", "Alertmanager PodMonitor Probe Prometheus PrometheusRule ServiceMonitor ThanosRuler")
		add(prometheusGroup, "v1alpha1", "AlertmanagerConfig PrometheusAgent ScrapeConfig")
	case Gateway:
		add(gatewayGroup, "v1 v1beta1", "Gateway GatewayClass HTTPRoute ReferenceGrant")
		add(gatewayGroup, "v1 v1alpha3 v1alpha2", "BackendTLSPolicy GRPCRoute TCPRoute TLSRoute UDPRoute")
	}
	return crds
}

// APIs are those that a sandbox stands in for.
type APIs []API

// Has reports whether one is among them. The profile openshift brings the Prometheus operator's API.
func (all APIs) Has(api API) bool {
	return slices.Contains(all, api) || api == Prometheus && slices.Contains(all, OpenShift)
}

// OrStandIn puts the setting that supplies an API before a fix, if the sandbox lacks it and could have it.
func (all APIs) OrStandIn(api API, fix string) string {
	switch {
	case api == "" || all.Has(api):
		return fix
	case api == OpenShift:
		return "pass --profile openshift, or set install.profile in slipway.yaml; or " + fix
	}
	return "list " + string(api) + " under simulate in slipway.yaml; or " + fix
}

// Group is an API group that it serves. OpenShift has many others.
func (a API) Group() string {
	known := map[API]string{OpenShift: "config.openshift.io", CertManager: certmanager.Group, Prometheus: prometheusGroup, Gateway: gatewayGroup}
	return cmp.Or(known[a], string(a))
}
