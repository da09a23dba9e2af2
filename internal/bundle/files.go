package bundle

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/host/parallel"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// The files that are no manifests.
const (
	AnnotationsFile = "metadata/annotations.yaml"
	ScorecardFile   = "tests/scorecard/config.yaml"
)

// Manifests returns the CSV and the other objects. A CSV that was read, and has not changed, is as it was written.
func (b *Bundle) Manifests() ([]manifest.Object, error) {
	csv := manifest.Object{Unstructured: b.written, Source: b.csvSource}
	if b.written == nil {
		csv.Unstructured = &unstructured.Unstructured{}
		data, err := json.Marshal(b.CSV)
		if err == nil {
			err = utiljson.Unmarshal(data, &csv.Object)
		}
		if err != nil {
			return nil, fmt.Errorf("writing the ClusterServiceVersion: %w", err)
		}
		delete(csv.Object, "status")
		if !b.CSV.Spec.Cleanup.Enabled {
			unstructured.RemoveNestedField(csv.Object, "spec", "cleanup")
		}
	}
	return append([]manifest.Object{csv}, b.Objects...), nil
}

// CSVText returns the content of the CSV's file.
func (b *Bundle) CSVText() ([]byte, error) {
	objects, err := b.Manifests()
	if err != nil {
		return nil, err
	}
	return yaml.Marshal(objects[0].Object)
}

// Files returns the bundle's files by path, under operator-sdk's names.
func (b *Bundle) Files() (map[string][]byte, error) {
	objects, err := b.Manifests()
	if err != nil {
		return nil, err
	}
	values := map[string]any{"manifests/" + strings.ToLower(b.Package()) + ".clusterserviceversion.yaml": objects[0].Object}
	if len(b.Dependencies) > 0 {
		values["metadata/dependencies.yaml"] = metadata{Dependencies: b.Dependencies}
	}
	if len(b.Properties) > 0 {
		values["metadata/properties.yaml"] = metadata{Properties: b.Properties}
	}
	if b.scorecard != nil {
		values[ScorecardFile] = b.scorecard
	}
	files := map[string][]byte{AnnotationsFile: []byte("annotations:\n")}
	for _, key := range b.AnnotationKeys() {
		line, _ := yaml.Marshal(map[string]string{key: b.Annotations[key]}) // of strings
		for part := range bytes.Lines(line) {
			files[AnnotationsFile] = fmt.Appendf(files[AnnotationsFile], "  %s", part)
		}
	}
	for name, value := range values {
		if files[name], err = yaml.Marshal(value); err != nil {
			return nil, fmt.Errorf("writing %s: %w", name, err)
		}
	}
	type marshalled struct {
		text []byte
		err  error
	}
	texts := parallel.Map(b.Objects, func(o manifest.Object) marshalled {
		text, err := yaml.Marshal(o.Object)
		return marshalled{text, err}
	})
	claims := map[string][][]byte{}
	for i, o := range b.Objects {
		if err := texts[i].err; err != nil {
			return nil, fmt.Errorf("writing %s: %w", o, err)
		}
		name := FileName(o.Unstructured)
		claims[name] = append(claims[name], texts[i].text)
	}
	for _, base := range slices.Sorted(maps.Keys(claims)) {
		// By content, so that which of several gets the plain name does not depend on their order.
		slices.SortFunc(claims[base], bytes.Compare)
		for _, text := range claims[base] {
			name := "manifests/" + base
			for n := 0; files[name] != nil; n++ {
				name = fmt.Sprintf("manifests/dup%d_%s", n, base)
			}
			files[name] = text
		}
	}
	return files, nil
}

// AnnotationKeys returns the keys of the annotations: the usual ones in their usual order, and then the rest.
func (b *Bundle) AnnotationKeys() []string {
	rank := func(key string) uint { return uint(slices.Index(GeneratedKeys, key)) } // -1 wraps round to come last
	return slices.SortedFunc(maps.Keys(b.Annotations), func(x, y string) int { return cmp.Or(cmp.Compare(rank(x), rank(y)), strings.Compare(x, y)) })
}

// FileName is what operator-sdk calls the file of an object other than the CSV.
func FileName(o *unstructured.Unstructured) string {
	gvk := o.GroupVersionKind()
	parts := []string{o.GetName(), gvk.Group, gvk.Version, strings.ToLower(gvk.Kind)}
	if gvk.Kind == CRDKind {
		plural, group, _ := strings.Cut(o.GetName(), ".")
		parts = []string{group, plural}
	}
	name := strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), "_")
	return strings.TrimLeft(strings.NewReplacer("/", "-", ":", "-").Replace(name), ".") + ".yaml" // a hidden file would not be read
}

// Image returns an image of the bundle for a sandbox.
func (b *Bundle) Image() (v1.Image, error) {
	files, err := b.Files()
	if err != nil {
		return nil, err
	}
	return image.FromFiles(files, b.Annotations)
}
