package bundle_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/blang/semver/v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/testenv"
)

const (
	csvFile = `-- manifests/csv.yaml --
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: op.v1.0.0
  annotations: {olm.skipRange: <1.0.0, containerImage: "op:1"}
spec:
  skips: [op.v0.9.0]
  version: 1.0.0
  relatedImages: [{name: op, image: "op:1"}]
  install:
    spec:
      deployments:
      - name: op
        spec: {template: {spec: {containers: [{image: "op:1", env: [{name: SELF, value: "op:1"}, {name: EMPTY}]}, {image: proxy}]}}}
`
	annotationsFile = "-- metadata/annotations.yaml --\nannotations:\n  operators.operatorframework.io.bundle.package.v1: op\n"
	channels        = "  operators.operatorframework.io.bundle.channels.v1: "
)

func load(t *testing.T, files string) (*bundle.Bundle, error) {
	t.Helper()
	return bundle.Load(testenv.Files(t, csvFile+annotationsFile+files).Path)
}

func TestChannel(t *testing.T) {
	for _, c := range []struct{ name, files, want string }{
		{"none", "", "alpha"},
		{"first of several", annotationsFile + channels + "beta , stable", "beta"},
		{"unquoted number", annotationsFile + channels + "4.10", "4.10"},
		{"unquoted boolean", annotationsFile + channels + "on\r\n", "on"},
		{"other files beside it", annotationsFile + channels + "beta\n-- metadata/README --\nnotes\n-- manifests/.swp --\n{\n-- metadata/z.yaml --\nannotations:\n" + channels + "z", "beta"},
	} {
		t.Run(c.name, func(t *testing.T) {
			b, err := load(t, c.files)
			testenv.Must(t, err)
			if got := b.Channel(); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestLoadRejects(t *testing.T) {
	for _, c := range []struct{ name, files, want string }{
		{"unquoted version", strings.Replace(csvFile, "version: 1.0.0", "version: 1.0", 1), "csv.yaml:8:3: error: spec.version is a number"},
		{"branch for a version", strings.Replace(csvFile, "version: 1.0.0", "version: main", 1), `csv.yaml:8:3: error: spec.version "main" is not a semantic version`},
		{"unquoted variable", strings.Replace(csvFile, "{name: EMPTY}", "{name: PORT, value: 80}", 1), "containers.0.env.1.value is a number"},
		{"two documents", csvFile + "---\nkind: Secret", "csv.yaml:16:1: error: OLM reads only the first document"},
		{"two CSVs", strings.Replace(csvFile, "csv.yaml", "old.yaml", 1), "old.yaml:1:1: error: the bundle has a second ClusterServiceVersion"},
		{"no CSV", "-- manifests/csv.yaml --\n", "has no ClusterServiceVersion"},
		{"no package", "-- metadata/annotations.yaml --\n", "names no package"},
		{"list of channels", annotationsFile + channels + "[a, b]", "annotations.yaml:3:3: error: annotation"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if _, err := load(t, c.files); finding.From(err) == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %s", err, c.want)
			}
		})
	}
}

func TestAFaultyAnnotationLeavesTheOthers(t *testing.T) {
	source, err := bundle.Read(testenv.Files(t, csvFile+annotationsFile+"  z: {a: b}\n"+channels+"[a, b]\n").Path)
	testenv.Must(t, err)
	b, faults := source.Parse()
	if b == nil || b.Package() != "op" {
		t.Fatalf("got no bundle of package op, but %v", faults)
	}
	if len(faults) != 2 || !strings.Contains(faults[0].Message, bundle.ChannelsKey) || faults[1].Message != "annotation z is not a string" {
		t.Errorf("got %v", faults)
	}
}

func TestChangesReturnACopy(t *testing.T) {
	b, err := load(t, "")
	testenv.Must(t, err)
	before := b.CSV.DeepCopy()
	next := b.WithVersion(semver.MustParse("1.1.0-RC.1+x"), "op.v1.0.0").WithImage("op:1", "op:2").WithImage("", "stray")
	csv, manager := next.CSV, next.Containers()[0]
	got := fmt.Sprintln(csv.Name, csv.Spec.Replaces, csv.Spec.Skips, csv.Annotations, csv.Spec.RelatedImages[0].Image, manager.Image, manager.Env[0].Value+manager.Env[1].Value, next.Containers()[1].Image)
	if want := "op.v1.1.0-rc.1-x op.v1.0.0 [] map[containerImage:op:2] op:2 op:2 op:2 proxy\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
	if !reflect.DeepEqual(b.CSV, before) {
		t.Error("the original changed")
	}
	for name, want := range map[string]string{"etcdoperator.v0.9.2": "etcdoperator", "my-op.0.9.2": "my-op", "my-op-v1.2.0-1": "my-op", "placeholder": "op"} {
		b.CSV.Name = name
		if got := b.WithVersion(semver.Version{Major: 2}, "").CSV.Name; got != want+".v2.0.0" {
			t.Errorf("%s became %s", name, got)
		}
	}
}

// checkRoundTrip checks that a bundle gives the same files after a trip through its image.
func checkRoundTrip(t rapid.TB, b *bundle.Bundle) {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	want, err := b.Files()
	must(err)
	img, err := b.Image()
	must(err)
	source, err := bundle.ReadImage("image", img)
	must(err)
	loaded, err := source.Bundle()
	must(err)
	got, err := loaded.Files()
	must(err)
	if !reflect.DeepEqual(got, want) || len(loaded.Objects) != len(b.Objects) || !maps.Equal(loaded.Annotations, b.Annotations) {
		t.Fatalf("the bundle changed: files %q, before %q", slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
	}
}

func TestFilesRoundTrip(t *testing.T) {
	base, err := load(t, "-- metadata/d.yaml --\ndependencies: [{type: olm.package, value: {packageName: a, version: '>1.0.0'}}]")
	testenv.Must(t, err)
	text := rapid.SampledFrom([]string{"", "4.10", "yes", "null", "a\n---\nb\n", "<é>", "1e3"})
	object := rapid.Custom(func(t *rapid.T) manifest.Object {
		return manifest.Object{Unstructured: &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": rapid.SampledFrom([]string{"Secret", "ConfigMap"}).Draw(t, "kind"),
			"metadata": map[string]any{"name": rapid.SampledFrom([]string{"a", "a:b", "a-b", "dup0_a", ".a"}).Draw(t, "name")},
			"data":     map[string]any{"text": text.Draw(t, "text"), "number": rapid.Int64().Draw(t, "number")},
		}}}
	})
	rapid.Check(t, func(t *rapid.T) {
		b := base.Clone()
		b.Objects, b.Annotations["note"] = rapid.SliceOfN(object, 0, 6).Draw(t, "objects"), text.Draw(t, "note")
		checkRoundTrip(t, b)
	})
}

func TestCorpusBundlesLoad(t *testing.T) {
	root := testenv.Corpus(t, "bundles")
	rejected := map[string]string{"node-feature-discovery-operator/master": `"master" is not a semantic version`}
	dirs, _ := filepath.Glob(filepath.Join(root, "*", "*"))
	if len(dirs) == 0 {
		t.Fatal("the corpus has no bundles")
	}
	for _, dir := range dirs {
		name, _ := filepath.Rel(root, dir)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, err := bundle.Load(dir)
			if want := rejected[name]; want != "" {
				if finding.From(err) == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("got %v, want %s", err, want)
				}
				return
			}
			testenv.Must(t, err)
			_, err = b.Examples()
			testenv.Must(t, err)
			if len(b.Deployments()) > 0 && b.DeploymentPosition(b.Deployments()[0].Name).Line <= b.Position("spec").Line {
				t.Error("the Deployment has no position in the CSV")
			}
			if !testing.Short() && len(b.Objects) < 12 { // the larger ones add only time
				checkRoundTrip(t, b)
			}
		})
	}
}
