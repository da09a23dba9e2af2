package crdschema_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/kubeapi/crdschema"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// withSpec returns the schema of a kind whose spec has the given keywords.
func withSpec(t *testing.T, keywords string) *crdschema.Schema {
	var s crdschema.Schema
	testenv.Must(t, yaml.UnmarshalStrict([]byte("{type: object, properties: {spec: {type: object, "+keywords+"}}}"), &s))
	return &s
}

func TestCompare(t *testing.T) {
	for _, c := range []struct{ old, next, want string }{
		{"properties: {a: {type: string}}", "properties: {a: {type: string}, b: {type: string}}", "[spec.b is new]"},
		{"properties: {a: {type: string}}", "properties: {a: {type: string}}, required: [a]", "[spec.a becomes required]"},
		{"properties: {a: {type: string, default: x}}", "properties: {a: {type: string}}, required: [a]", "[]"},
		{"properties: {a: {type: string}}", "properties: {}", "[spec.a is removed]"},
		{"properties: {a: {type: string}}", "x-kubernetes-preserve-unknown-fields: true", "[]"},
		{"properties: {a: {type: integer, maximum: 5}}", "properties: {a: {type: number, maximum: 6}}", "[]"},
		{"properties: {a: {type: integer, maximum: 5}}", "properties: {a: {type: integer, maximum: 4}}", "[spec.a now has maximum 4]"},
		{"properties: {a: {enum: [p, q]}}", "properties: {a: {pattern: '^[a-z]$'}}", "[]"},
		{"properties: {a: {enum: [p, Q]}}", "properties: {a: {pattern: '^[a-z]$'}}", "[spec.a must now match ^[a-z]$]"},
		{"properties: {a: {type: array, items: {enum: [p, q]}}}", "properties: {a: {type: array, items: {enum: [q, r]}}}", `[spec.a[] may no longer be "p"]`},
	} {
		if got := fmt.Sprint(crdschema.Compare(crdschema.Node{Schema: withSpec(t, c.old)}, crdschema.Node{Schema: withSpec(t, c.next)})); got != c.want {
			t.Errorf("from %s to %s: %s, want %s", c.old, c.next, got, c.want)
		}
	}
}

func TestDerivedObjects(t *testing.T) {
	s := withSpec(t, `required: [size, host], properties: {size: {type: integer, minimum: 3}, host: {type: string, pattern: '^[A-Z]{2}-\d+$'},
		mode: {type: string, enum: [fast]}, tags: {type: array, items: {type: string, maxLength: 2}}, never: {type: string, minLength: 2, pattern: '^a$'}}`)
	if got := fmt.Sprint(crdschema.Minimal(s)); got != "map[spec:map[host:AA-1 size:3]]" {
		t.Errorf("minimal: %s", got)
	}
	if got := fmt.Sprint(crdschema.Full(s)); got != "map[spec:map[host:AA-1 mode:fast size:3 tags:[ex]]]" {
		t.Errorf("full: %s", got)
	}
}

func TestObjectsDerivedFromRealCRDsFit(t *testing.T) {
	tried := 0
	testenv.Must(t, filepath.WalkDir(testenv.Corpus(t, "bundles"), func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		var crd apiextensionsv1.CustomResourceDefinition
		if data, err := os.ReadFile(path); err != nil || !strings.Contains(string(data), "openAPIV3Schema") || yaml.Unmarshal(data, &crd) != nil {
			return err
		}
		for _, v := range crd.Spec.Versions {
			root := crdschema.Root(&crd, v.Name)
			if root.Schema == nil {
				continue
			}
			tried++
			for _, o := range []map[string]any{crdschema.Minimal(root.Schema), crdschema.Full(root.Schema)} {
				o["apiVersion"], o["kind"], o["metadata"] = "a/v1", "A", map[string]any{"name": "a"}
				// The name is not derived, and a bound past its own format refuses every value.
				refusals := crdschema.Validate(root.Schema, o).Filter(func(err error) bool {
					return strings.HasPrefix(err.Error(), "metadata.name") || strings.Contains(err.Error(), "boundary value must be")
				})
				if pruned := crdschema.Pruned(root.Schema, o); len(refusals)+len(pruned) > 0 {
					t.Errorf("%s %s: refused: %v; pruned: %v", path, v.Name, refusals, pruned)
				}
			}
			if changes := crdschema.Compare(root, root); len(changes) > 0 {
				t.Errorf("%s differs from itself: %v", path, changes)
			}
		}
		return nil
	}))
	if tried == 0 {
		t.Error("found no CRD")
	}
}
