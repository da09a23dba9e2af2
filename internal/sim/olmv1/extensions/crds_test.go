package extensions_test

import (
	"encoding/json"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/kubeapi/crdschema"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/manifest/textdiff"
	"github.com/slipway-dev/slipway/internal/olm/extension"
	"github.com/slipway-dev/slipway/internal/sim/olmv1/extensions"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// Descriptions and CEL rules are our own, and a status takes anything. All else of the CRDs is upstream's, and each field of our Go types is one of theirs.
func TestTheAPIIsUpstreams(t *testing.T) {
	root := testenv.OperatorController(t, "helm/olmv1/base")
	ours, err := extensions.CRDs()
	must(t, err)
	for i, goType := range []reflect.Type{reflect.TypeFor[extension.ClusterCatalog](), reflect.TypeFor[extension.ClusterExtension]()} {
		files, _ := filepath.Glob(filepath.Join(root, "*/crd/standard/*_"+ours[i].Spec.Names.Plural+".yaml"))
		if len(files) != 1 {
			t.Fatalf("upstream has %q for %s", files, ours[i].Name)
		}
		objects, err := manifest.ReadObjects(files[0])
		must(t, err)
		var theirs apiextensionsv1.CustomResourceDefinition
		must(t, objects[0].Decode(&theirs))
		schema := theirs.Spec.Versions[0].Schema.OpenAPIV3Schema
		for _, part := range []string{"Spec", "Status"} {
			field, _ := goType.FieldByName(part)
			wantFieldsIn(t, field.Type, schema.Properties[strings.ToLower(part)], goType.Name()+"."+part)
		}
		if diff := textdiff.Unified("upstream", "ours", outline(t, theirs), outline(t, ours[i])); diff != "" {
			t.Error(diff)
		}
	}
}

func wantFieldsIn(t *testing.T, goType reflect.Type, schema crdschema.Schema, path string) {
	if goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	if goType.Kind() != reflect.Struct || strings.Contains(goType.PkgPath(), "k8s.io") || strings.HasSuffix(path, "resolvedSource.image") {
		return // the last shares its type with the spec's image, and has only the ref
	}
	for field := range goType.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		property, exists := schema.Properties[name]
		if !exists {
			t.Errorf("upstream has no %s.%s", path, name)
		}
		wantFieldsIn(t, field.Type, property, path+"."+name)
	}
}

func outline(t *testing.T, crd apiextensionsv1.CustomResourceDefinition) string {
	delete(crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties, "status")
	data, err := json.Marshal(crd.Spec)
	must(t, err)
	var spec any
	must(t, json.Unmarshal(data, &spec))
	var strip func(any)
	strip = func(value any) {
		switch value := value.(type) {
		case map[string]any:
			delete(value, "description")
			delete(value, "x-kubernetes-validations")
			for _, inner := range value {
				strip(inner)
			}
		case []any:
			for _, inner := range value {
				strip(inner)
			}
		}
	}
	strip(spec)
	text, err := yaml.Marshal(spec)
	must(t, err)
	return string(text)
}
