package bundle_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func object(apiVersion, kind, name, rest string) string {
	return fmt.Sprintf("--- {apiVersion: %s, kind: %s, metadata: {name: %s, namespace: system}, %s}\n", apiVersion, kind, name, rest)
}

func binding(kind, name, role string, accounts ...string) string {
	subjects := "{kind: ServiceAccount, name: " + strings.Join(accounts, "}, {kind: ServiceAccount, name: ") + "}"
	return object("rbac.authorization.k8s.io/v1", kind, name, "roleRef: {kind: ClusterRole, name: "+role+"}, subjects: ["+subjects+"]")
}

func crd(kind, rest string) string {
	plural := strings.ToLower(kind) + "s"
	return object("apiextensions.k8s.io/v1", bundle.CRDKind, plural+".example.com",
		"spec: {group: example.com, names: {kind: "+kind+", plural: "+plural+"}, versions: [{name: v0}, {name: v1, served: true}], "+rest+"}")
}

var (
	deployment = object("apps/v1", "Deployment", "op", `spec: {template: {metadata: {labels: {app: op}}, spec: {serviceAccountName: op,
  containers: [{env: [{name: WATCH_NAMESPACE, value: a}, {name: RELATED_IMAGE_MY_APP, value: app}]}]}}}`)
	role    = object("rbac.authorization.k8s.io/v1", "ClusterRole", "r", "rules: [{verbs: [get]}]")
	service = object("v1", "Service", "hooks", "spec: {selector: {app: op}, ports: [{port: 443, targetPort: 9443}]}")
)

func generate(t *testing.T, text string) (*bundle.Bundle, []finding.Finding, error) {
	t.Helper()
	documents, err := manifest.Parse("config.yaml", []byte(text))
	testenv.Must(t, err)
	objects, err := manifest.Objects(documents)
	testenv.Must(t, err)
	return bundle.Generate(objects, bundle.Options{Package: "op"})
}

func TestGenerate(t *testing.T) {
	const conversion = "conversion: {webhook: {conversionReviewVersions: [v1], clientConfig: {service: {name: hooks, path: /convert}}}}"
	const member = "--- {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: part, labels: {part: op}}, rules: [{verbs: [list]}]}\n"
	umbrella := object("rbac.authorization.k8s.io/v1", "ClusterRole", "all", "aggregationRule: {clusterRoleSelectors: [{matchLabels: {part: op}}]}")
	for _, c := range []struct{ name, objects, files, inCSV, note string }{
		{name: "no base", inCSV: `{"type":"AllNamespaces","supported":true}`, note: "derived one"},
		{name: "WATCH_NAMESPACE", inCSV: `{"name":"WATCH_NAMESPACE","valueFrom":{"fieldRef":{"fieldPath":"metadata.annotations['olm.targetNamespaces']"}}}`},
		{
			name:    "related images replace the base's",
			objects: object("operators.coreos.com/v1alpha1", "ClusterServiceVersion", "op.v0.0.0", "spec: {relatedImages: [{name: my-app, image: old}]}"),
			inCSV:   `"relatedImages":[{"name":"my-app","image":"app"}]`,
		},
		{name: "Namespace", objects: object("v1", "Namespace", "system", ""), note: "config.yaml:3:5: info: dropped Namespace system"},
		{
			name: "the operator's role", objects: object("v1", "ServiceAccount", "op", "") + role + binding("RoleBinding", "b", "r", "op"),
			inCSV: `"permissions":[{"serviceAccountName":"op","rules":[{"verbs":["get"]}]}]`,
		},
		{
			name: "role that another account has too", objects: role + binding("ClusterRoleBinding", "a", "r", "app") + binding("ClusterRoleBinding", "b", "r", "op"),
			files: "ClusterRole r ClusterRoleBinding a", inCSV: `"clusterPermissions":[{"serviceAccountName":"op"`,
		},
		{
			name: "aggregated role", objects: umbrella + member + role + binding("ClusterRoleBinding", "b", "all", "op"),
			files: "ClusterRole part ClusterRole r", inCSV: `"clusterPermissions":[{"serviceAccountName":"op","rules":[{"verbs":["list"]}]}]`,
			note: "the rules that ClusterRole all aggregates",
		},
		{
			name: "role that aggregates only the cluster's", objects: umbrella + binding("ClusterRoleBinding", "b", "all", "op"),
			files: "ClusterRole all ClusterRoleBinding b",
		},
		{name: "role of the cluster's", objects: binding("RoleBinding", "b", "view", "op"), files: "RoleBinding b"},
		{
			name: "served versions are owned", objects: crd("Cache", ""), files: "CustomResourceDefinition caches.example.com",
			inCSV: `"owned":[{"name":"caches.example.com","version":"v1","kind":"Cache"}]`,
		},
		{
			name: "sample of a kind with a built-in name", objects: crd("Deployment", "") + object("example.com/v1", "Deployment", "sample", "spec: {replicas: many}"),
			files: "CustomResourceDefinition deployments.example.com", inCSV: `\"replicas\": \"many\"`,
		},
		{
			name: "admission webhook", files: "Service hooks",
			objects: service + object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "v", "webhooks: [{name: v.kb.io, clientConfig: {service: {name: hooks}}}]"),
			inCSV:   `"generateName":"v.kb.io","type":"ValidatingAdmissionWebhook","deploymentName":"op","containerPort":443,"targetPort":9443`,
		},
		{
			name: "one conversion webhook for two CRDs", objects: service + crd("B", conversion) + crd("A", conversion),
			files: "Service hooks CustomResourceDefinition bs.example.com CustomResourceDefinition as.example.com", inCSV: `"generateName":"casbs.kb.io"`,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			b, notes, err := generate(t, deployment+c.objects)
			testenv.Must(t, err)
			csv, err := json.Marshal(b.CSV)
			testenv.Must(t, err)
			if !strings.Contains(string(csv), c.inCSV) || len(b.Deployments()) != 1 {
				t.Errorf("%s lacks %s", csv, c.inCSV)
			}
			if got := fmt.Sprint(b.Objects); got != "["+c.files+"]" || slices.ContainsFunc(b.Objects, func(o manifest.Object) bool { return o.GetNamespace() != "" }) {
				t.Errorf("got files %s, want [%s] with no namespace", got, c.files)
			}
			if !strings.Contains(fmt.Sprint(notes), c.note) {
				t.Errorf("%s lacks %s", notes, c.note)
			}
		})
	}
}

func TestGenerateNeedsADeployment(t *testing.T) {
	if _, _, err := generate(t, role); finding.From(err) == nil || !strings.Contains(err.Error(), "no Deployment") {
		t.Errorf("got %v", err)
	}
}
