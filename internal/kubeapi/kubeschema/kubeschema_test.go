package kubeschema

import (
	"bytes"
	"encoding/json"
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite schemas.json")

func TestSchemasAreCurrent(t *testing.T) {
	cmd := exec.Command("go", "mod", "download", "-json", "k8s.io/kubernetes")
	cmd.Dir = filepath.Join(testenv.Root(t), "kube")
	output, err := cmd.Output()
	testenv.Must(t, err)
	var module struct{ Dir string }
	testenv.Must(t, json.Unmarshal(output, &module))
	data, err := os.ReadFile(filepath.Join(module.Dir, "api", "openapi-spec", "swagger.json"))
	testenv.Must(t, err)

	d := document{Kinds: map[string]string{}}
	var extra struct {
		Definitions map[string]struct {
			Format string
			Kinds  []struct{ Group, Version, Kind string } `json:"x-kubernetes-group-version-kind"`
		}
	}
	testenv.Must(t, json.Unmarshal(data, &d))
	testenv.Must(t, json.Unmarshal(data, &extra))
	for name, definition := range extra.Definitions {
		d.Definitions[name].IntOrString = definition.Format == "int-or-string"
		if k := definition.Kinds; len(k) == 1 {
			d.Kinds[strings.TrimPrefix(k[0].Group+"/"+k[0].Version, "/")+" "+k[0].Kind] = name
		}
	}
	want, err := json.Marshal(d)
	testenv.Must(t, err)
	want = append(bytes.ReplaceAll(want, []byte(`,"io.k8s`), []byte(",\n\"io.k8s")), '\n') // a line each, for diffs
	testenv.Generated(t, *update, "schemas.json", want)
}

const crd = `{"spec": {"group": "example.com", "names": {"kind": "Cache"}, "versions": [{"name": "v1", "schema": {"openAPIV3Schema": {
	"type": "object", "properties": {"spec": {"type": "object", "required": ["size", "mode"], "properties": {
		"size": {"type": "integer", "minimum": 1}, "mode": {"type": "string", "default": "fast", "enum": ["fast", "safe"]},
		"port": {"x-kubernetes-int-or-string": true}, "elsewhere": {"$ref": "http://127.0.0.1:1/schema.json"},
		"extra": {"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {"a": {"type": "string"}}}}}}}}}]}}`

func TestProblemsAndTheirPaths(t *testing.T) {
	const pod, cache = `{"apiVersion": "v1", "kind": "Pod", "spec": `, `{"apiVersion": "example.com/v1", "kind": "Cache", "metadata": {"name": "a"}, "spec": `
	for object, want := range map[string][]string{
		pod + `{"containers": [{"name": "a", "resources": {"limits": {"cpu": 1, "memory": "1Gi"}}, "livenessProbe": {"httpGet": {"port": 80}}}], "nodeName": null}}`: nil,
		pod + `{"containers": [{"image": 1, "imag": "a"}]}}`:            {"spec.containers.0.imag", "spec.containers.0", "spec.containers.0.image"},
		cache + `{"size": 1, "port": "http", "extra": {"b": 1}}}`:       nil,
		cache + `{"size": 1, "mode": null}}`:                            nil,
		cache + `{"size": 1, "mode": "slow"}}`:                          {"spec.mode"},
		cache + `{"size": 0, "port": true, "elsewhere": 1, "sise": 1}}`: {"spec.sise", "spec.port", "spec.size"},
	} {
		v := Validator{Strict: true}
		testenv.Must(t, v.AddCRD([]byte(crd)))
		problems, known := v.Validate([]byte(object))
		var got []string
		for _, p := range problems {
			got = append(got, p.Path)
		}
		if !known || !slices.Equal(got, want) {
			t.Errorf("%s: %v, want problems at %v", object, problems, want)
		}
	}
	if problems, known := new(Validator).Validate([]byte(pod + `{"containers": [], "extra": 1}}`)); !known || problems != nil {
		t.Errorf("an unknown field, when not strict: %v", problems)
	}
	if _, known := Validate([]byte(cache + "{}}")); known {
		t.Error("a custom kind is known without its CRD")
	}
}

func TestRealCRDsAreValidAndUsable(t *testing.T) {
	count := 0
	testenv.Must(t, filepath.WalkDir(testenv.Corpus(t, "crds"), func(path string, _ fs.DirEntry, err error) error {
		objects, _ := manifest.ReadObjects(path)
		for _, o := range manifest.OfKind(objects, "CustomResourceDefinition") {
			if problems, known := Validate(o.Source.JSON); known && problems != nil {
				t.Errorf("%s: %v", path, problems)
			}
			var v Validator
			testenv.Must(t, v.AddCRD(o.Source.JSON))
			for kind := range v.custom {
				_, err := v.schemaOf(kind)
				testenv.Must(t, err)
				count++
			}
		}
		return err
	}))
	if count == 0 {
		t.Error("found no CRD")
	}
}
