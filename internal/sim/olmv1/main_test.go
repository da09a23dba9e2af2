package olmv1_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestMain(m *testing.M) { testenv.RunSeeded(m) }

const csv = `apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata: {name: app.v1}
spec:
  installModes: [{type: AllNamespaces, supported: true}]
  install: {strategy: deployment, spec: {deployments: [{name: manager}]}}
  customresourcedefinitions:
    owned: [{name: apps.example.com, version: v1, kind: App}]
`

// crd has its versions from line 8 on.
func crd(versions ...string) string {
	return `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: apps.example.com}
spec:
  group: example.com
  scope: Namespaced
  versions:
` + strings.Join(versions, "")
}

// stored takes four lines, of which the last has the schema of spec.
func stored(name, spec string) string {
	return fmt.Sprintf("  - name: %s\n    served: true\n    storage: true\n    schema: {openAPIV3Schema: {type: object, properties: {spec: %s}}}\n", name, spec)
}

func served(name, spec string) string {
	return strings.Replace(stored(name, spec), "storage: true", "storage: false", 1)
}

type files map[string]string

// parse returns a bundle that OLM v1 installs, with some of its files replaced.
func parse(t interface{ Fatal(...any) }, changed files) *bundle.Bundle {
	s := bundle.Source{Files: map[string][]byte{
		"manifests/csv.yaml":   []byte(csv),
		"manifests/crd.yaml":   []byte(crd(stored("v1", "{type: object}"))),
		bundle.AnnotationsFile: []byte("annotations: {" + bundle.PackageKey + ": app}"),
	}}
	for name, text := range changed {
		s.Files[name] = []byte(text)
	}
	b, faults := s.Parse()
	if faults != nil {
		t.Fatal(faults)
	}
	return b
}

// expect takes each finding as "FILE:LINE END OF ITS MESSAGE".
func expect(t *testing.T, got []finding.Finding, want ...string) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got:\n%v\nwant %q", finding.Invalid(got), want)
	}
	for i, f := range got {
		at, message, _ := strings.Cut(want[i], " ")
		if !strings.HasSuffix(fmt.Sprintf("%s:%d", f.Position.File, f.Position.Line), at) || !strings.HasSuffix(f.Message, message) {
			t.Errorf("got %v, want %q", f, want[i])
		}
	}
	wellFormed(t, got)
}

func wellFormed(t *testing.T, findings []finding.Finding) {
	t.Helper()
	for _, f := range findings {
		if f.Severity != finding.Warning || f.Rule != finding.OLMv1 || f.Position.File == "" || f.Position.Line == 0 || f.Fix == "" {
			t.Errorf("not a warning with a place and a fix: %#v", f)
		}
	}
}
