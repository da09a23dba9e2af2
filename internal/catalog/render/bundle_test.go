package render_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/render"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/testenv"
)

const (
	crdFile = "-- manifests/crd.yaml --\nkind: CustomResourceDefinition\nmetadata: {name: as.example.com}\n"
	minimal = `-- metadata/annotations.yaml --
annotations: {operators.operatorframework.io.bundle.package.v1: op}
-- manifests/csv.yaml --
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata: {name: op.v1.0.0}
spec:
  version: 1.0.0
  customresourcedefinitions:
    owned: [{name: as.example.com, version: v1, kind: A}]
` + crdFile + `apiVersion: apiextensions.k8s.io/v1
spec: {group: example.com, names: {kind: A}, versions: [{name: v1}]}
`
)

func rendered(t *testing.T, dir string) (catalog.Bundle, error) {
	t.Helper()
	b, err := bundle.Load(dir)
	if err != nil {
		return catalog.Bundle{}, err
	}
	return render.Bundle(b, "")
}

// described returns a bundle's properties, and only the type of those that hold a whole manifest.
func described(b catalog.Bundle) (lines []string) {
	for _, p := range b.Properties {
		if p.Type == catalog.ObjectProperty {
			p.Value = nil
		}
		lines = append(lines, p.Type+strings.Join(strings.Fields(string(p.Value)), ""))
	}
	return lines
}

func TestRender(t *testing.T) {
	const dependencies = "-- metadata/dependencies.yaml --\ndependencies:\n- {type: olm.package, value: {packageName: b, version: '>1.0.0'}}\n"
	own := []string{`olm.gvk{"group":"example.com","kind":"A","version":"v1"}`, `olm.package{"packageName":"op","version":"1.0.0"}`}
	for _, c := range []struct {
		name, files, err string
		more             []string
	}{
		{name: "minimal"},
		{name: "v1beta1 CRD", files: crdFile + "apiVersion: apiextensions.k8s.io/v1beta1\nspec: {group: example.com, names: {kind: A}, version: v1}"},
		{name: "dependency", files: dependencies, more: []string{`olm.package.required{"packageName":"b","versionRange":">1.0.0"}`}},
		{name: "unquoted range", files: dependencies + "- {type: olm.package, value: {packageName: c, version: 1.0}}", err: "dependencies.yaml:3:3: error: the value of this olm.package"},
		{name: "owned but not shipped", files: crdFile + "apiVersion: apiextensions.k8s.io/v1", err: "csv.yaml:7:13: error: the bundle owns as.example.com v1"},
	} {
		t.Run(c.name, func(t *testing.T) {
			b, err := rendered(t, testenv.Files(t, minimal+c.files).Path)
			if c.err != "" {
				if finding.From(err) == nil || !strings.Contains(err.Error(), c.err) {
					t.Errorf("got %v, want %s", err, c.err)
				}
				return
			}
			testenv.Must(t, err)
			if want := slices.Concat(own, c.more, []string{catalog.ObjectProperty, catalog.ObjectProperty}); !slices.Equal(described(b), want) {
				t.Errorf("got %s, want %s", described(b), want)
			}
		})
	}
}
