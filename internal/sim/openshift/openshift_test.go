package openshift_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestTheClusterDescribesItself(t *testing.T) {
	f := start(t)
	f.await("{apiVersion: config.openshift.io/v1, kind: ClusterVersion, metadata: {name: version}}", "{.status.desired.version}", "4.24.0")
	f.await("{apiVersion: config.openshift.io/v1, kind: Network, metadata: {name: cluster}}", "{.status.networkType}", "OVNKubernetes")
	f.create("{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: a}, spec: {endpoints: []}}")
}

func route(name, spec string) string {
	return "{apiVersion: route.openshift.io/v1, kind: Route, metadata: {name: " + name + "}, spec: {" + spec + "}}"
}

func TestRoutes(t *testing.T) {
	f, other := start(t), start(t)
	const admitted = "{.status.ingress[0].host} {.status.ingress[0].conditions[0].status}{.status.ingress[0].conditions[0].reason}"
	web := route("web", "to: {name: web}")
	host := "web-" + f.name + ".apps.sandbox.invalid"
	if spec := fmt.Sprint(f.create(web).Object["spec"]); spec != "map[host:"+host+" to:map[kind:Service name:web weight:100] wildcardPolicy:None]" {
		t.Errorf("the spec is %s", spec)
	}
	f.await(web, admitted, host+" True")
	f.patch(web, `{"spec":{"host":null}}`)
	f.await(web, "{.spec.host}", host)

	api, thief := route("api", "to: {name: api}, path: /api, host: "+host), route("a", "to: {name: a}, path: /mine, host: "+host)
	f.create(api)
	other.create(thief)
	f.await(api, admitted, host+" True")
	other.await(thief, admitted, host+" FalseHostAlreadyClaimed")
	f.delete(web)
	f.delete(api)
	other.await(thief, admitted, host+" True")

	f.refused(route("a", ""), "spec.to.name: Required")
	f.refused(route("a", "to: {name: a}, host: Not_A_Host"), "spec.host")
	f.refused(route("a", "to: {name: a}, path: /a, tls: {termination: passthrough}"), "does not support paths")
}

func TestARoutesOwnHostNeedsAPermission(t *testing.T) {
	admin := start(t)
	f := admin.as(`{apiGroups: [route.openshift.io], resources: [routes], verbs: [create]}`)
	f.soon(route("plain", "to: {name: a}, tls: {termination: edge}"))
	named, secured := route("named", "to: {name: a}, host: shop.example.com"), route("secured", "to: {name: a}, tls: {termination: edge, key: a}")
	f.refused(named, "spec.host: Forbidden")
	f.refused(secured, "create on routes/custom-host")

	admin.patch("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: a}}",
		`{"rules": [{"apiGroups": ["route.openshift.io"], "resources": ["routes", "routes/custom-host"], "verbs": ["create"]}]}`)
	f.soon(named)
	f.create(secured)
}

func TestTheServiceCA(t *testing.T) {
	f := start(t)
	const (
		inject = "annotations: {service.beta.openshift.io/inject-cabundle: 'true'}"
		bundle = "{apiVersion: v1, kind: ConfigMap, metadata: {name: bundle, " + inject + "}}"
		hook   = "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NAME, " + inject + "}, " +
			"webhooks: [{name: a.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: NAME, name: web}}}]}"
		secret = "{apiVersion: v1, kind: Secret, metadata: {name: web-tls}}"
		own    = "{apiVersion: v1, kind: ConfigMap, metadata: {name: openshift-service-ca.crt}}"
	)
	f.create("{apiVersion: v1, kind: Service, metadata: {name: web, annotations: {service.beta.openshift.io/serving-cert-secret-name: web-tls}}, spec: {ports: [{port: 443}]}}")
	f.create(bundle)
	f.create(hook)
	f.await(own, "{.metadata.name}", "openshift-service-ca.crt")
	ca := f.read(own, `{.data.service-ca\.crt}`)
	f.await(bundle, `{.data.service-ca\.crt}`, ca)
	f.await(hook, "{.webhooks[0].clientConfig.caBundle}", base64.StdEncoding.EncodeToString([]byte(ca)))

	for range 2 { // a deleted one is issued again
		f.await(secret, "{.metadata.ownerReferences[0].name}", "web")
		cert, _ := base64.StdEncoding.DecodeString(f.read(secret, `{.data.tls\.crt}`))
		key, _ := base64.StdEncoding.DecodeString(f.read(secret, `{.data.tls\.key}`))
		pair, err := tls.X509KeyPair(cert, key)
		must(t, err)
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM([]byte(ca))
		_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "web." + f.name + ".svc"})
		must(t, err)
		f.delete(secret)
	}
}

// as returns the fixture of the namespace's default account, with a role.
func (f *fixture) as(rules string) *fixture {
	f.create("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: a}, rules: [" + rules + "]}")
	f.grant("Role", "a")
	config := shared.box.Config()
	config.Impersonate.UserName = "system:serviceaccount:" + f.name + ":default"
	c, err := client.New(config, client.Options{})
	must(f.t, err)
	return &fixture{c, f.t, f.name}
}

func (f *fixture) grant(kind, role string) {
	f.create("{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {generateName: a}, subjects: [{kind: ServiceAccount, name: default}], roleRef: {kind: " + kind + ", name: '" + role + "'}}")
}

func (f *fixture) soon(manifest string) {
	f.t.Helper()
	f.eventually(func() error { return f.Create(f.t.Context(), f.object(manifest)) })
}

func TestPodsGetAUserFromTheNamespacesRange(t *testing.T) {
	admin := start(t)
	f := admin.as(`{apiGroups: [""], resources: [pods], verbs: [create, get]}`)
	pod := func(name, spec string) string {
		return "{apiVersion: v1, kind: Pod, metadata: {name: " + name + "}, spec: {containers: [{name: a, image: a}], " + spec + "}}"
	}
	const admitted = `{.metadata.annotations.openshift\.io/scc} {.spec.containers[0].securityContext.runAsUser} {.status.phase}`
	f.soon(pod("plain", ""))
	first, _, _ := strings.Cut(admin.read("{apiVersion: v1, kind: Namespace, metadata: {name: NAME}}", `{.metadata.annotations.openshift\.io/sa\.scc\.uid-range}`), "/")
	f.await(pod("plain", ""), admitted, "restricted-v2 "+first+" Running")

	f.refused(pod("group", "securityContext: {fsGroup: 1000}"), "1000: is not an allowed group")
	admin.patch("{apiVersion: v1, kind: Namespace, metadata: {name: NAME}}", `{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`)
	f.create(pod("restricted", ""))
	f.await(pod("restricted", ""), "{.spec.containers[0].securityContext.capabilities.drop[0]} {.spec.securityContext.seccompProfile.type}", "ALL RuntimeDefault")
	admin.patch("{apiVersion: v1, kind: Namespace, metadata: {name: NAME}}", `{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": null}}}`)

	fixed := pod("fixed", "securityContext: {runAsUser: 65532}")
	f.refused(fixed, "65532: must be in the ranges: ["+first)
	f.refused(pod("host", "hostNetwork: true"), "unable to validate against any security context constraint")

	// A workload's pods have its account's rights, and not those of the administrator who made it.
	const set = "{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: a}, spec: {selector: {matchLabels: {a: b}}, " +
		"template: {metadata: {labels: {a: b}}, spec: {securityContext: {runAsUser: 0}, containers: [{name: a, image: a}]}}}}"
	admin.create(set)
	admin.await(set, "{.status.conditions[0].reason}", "FailedCreate")

	admin.grant("ClusterRole", "system:openshift:scc:nonroot-v2")
	f.soon(fixed)
	f.await(fixed, admitted, "nonroot-v2  Running")
	admin.create("{apiVersion: security.openshift.io/v1, kind: SecurityContextConstraints, metadata: {name: NAME}, allowHostNetwork: true, runAsUser: {type: RunAsAny}, users: ['system:serviceaccount:NAME:default']}")
	f.create(pod("host", "hostNetwork: true"))
	f.await(pod("host", ""), admitted, "NAME  Running")
}

func TestOwnerReferencesNeedPermissions(t *testing.T) {
	admin := start(t)
	f := admin.as(`{apiGroups: [""], resources: [configmaps], verbs: [create, update]}`)
	owner := admin.create("{apiVersion: v1, kind: Secret, metadata: {name: owner}}")
	owned := func(name string, blocks bool) string {
		return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, ownerReferences: [{apiVersion: v1, kind: Secret, name: owner, uid: %s, blockOwnerDeletion: %t}]}}", name, owner.GetUID(), blocks)
	}
	f.soon(owned("loose", false))
	f.refused(owned("blocking", true), `cannot update resource "secrets/finalizers" in API group ""`)

	loose := f.object(owned("loose", false))
	loose.SetLabels(map[string]string{"a": "b"})
	must(t, f.Update(t.Context(), loose))
	loose.SetOwnerReferences([]metav1.OwnerReference{})
	if err := f.Update(t.Context(), loose); err == nil || !strings.Contains(err.Error(), "on a resource you can't delete") {
		t.Errorf("got %v", err)
	}

	admin.patch("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: a}}",
		`{"rules":[{"apiGroups":[""],"resources":["configmaps","secrets/finalizers"],"verbs":["create","update"]}]}`)
	f.soon(owned("blocking", true))
}
