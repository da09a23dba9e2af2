package drift_test

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/bundle/drift"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/testenv"
)

const committed = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: caches.example.com}
spec:
  versions:
  - name: v1
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, required: [size], properties: {
      size: {type: integer, maximum: 5, description: The size.},
      pod: {type: object, properties: {port: {type: integer, default: 80}}}}}}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: manager-role}
rules: [{apiGroups: [""], resources: [pods], verbs: [get, list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: manager}
roleRef: {kind: ClusterRole, name: manager-role}
subjects: [{kind: ServiceAccount, name: default}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: op}
spec: {template: {spec: {containers: [{name: manager, image: "op:1", args: [--level=1]}]}}}
`

func read(t *testing.T, text string) ([]manifest.Object, *bundle.Bundle) {
	t.Helper()
	documents, err := manifest.Parse("config.yaml", []byte(text))
	testenv.Must(t, err)
	objects, err := manifest.Objects(documents)
	testenv.Must(t, err)
	b, _, err := bundle.Generate(objects, bundle.Options{Package: "op"})
	testenv.Must(t, err)
	return objects, b
}

func TestOnlyDifferencesInMeaningCount(t *testing.T) {
	for _, c := range []struct{ name, from, to, source, config string }{
		{name: "description", from: "The size.", to: "How many."},
		{name: "grouping of rules", from: "verbs: [get, list]}", to: `verbs: [list]}, {apiGroups: [""], resources: [pods], verbs: [get]}`},
		{name: "image and value of an argument", from: `"op:1", args: [--level=1]`, to: `"op:2", args: [--level=2]`},
		{name: "CRD of someone else's", from: "caches.example.com", to: "others.example.com"},
		{name: "CRD of another API version", from: "k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: caches.example.com}\nspec:\n  versions:\n  - name: v1\n    schema:",
			to: "k8s.io/v1beta1\nkind: CustomResourceDefinition\nmetadata: {name: caches.example.com}\nspec:\n  versions: [{name: v1}]\n  validation:"},
		{"new verb", "[get, list]", "[get, list, watch]", "only in the Go source: watch pods", "only in config/: watch pods cluster-wide for default"},
		{"new field", "size: {", "ttl: {type: string}, size: {", "only in the Go source: field v1.spec.ttl (string)", "field v1.spec.ttl"},
		{"limit", "maximum: 5", "maximum: 6", "only here: maximum of v1.spec.size is 5", "maximum of v1.spec.size is 6"},
		{"optional field", "required: [size], ", "", "only here: v1.spec.size is required", "v1.spec.size is required"},
		{"marker of an imported type", "default: 80", "default: 81", "", "default of v1.spec.pod.port is 81"},
		{"new argument", "--level=1", "--level=1, --fast", "", "argument --fast of container manager"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if !strings.Contains(committed, c.from) {
				t.Fatalf("no %q to change", c.from)
			}
			check := func(want string) func([]finding.Finding, error) {
				return func(found []finding.Finding, err error) {
					testenv.Must(t, err)
					if want == "" && len(found) > 0 || want != "" && (len(found) != 1 || found[0].Severity != finding.Warning || !strings.Contains(found[0].Evidence, want)) {
						t.Errorf("got %#v, want %q", found, want)
					}
				}
			}
			oldObjects, oldBundle := read(t, committed)
			newObjects, newBundle := read(t, strings.Replace(committed, c.from, c.to, 1))
			check(c.source)(drift.FromSource(oldObjects, newObjects))
			check(c.config)(drift.FromConfig(oldBundle, newBundle))
		})
	}
}
