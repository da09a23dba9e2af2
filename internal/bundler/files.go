package bundler

import (
	"bytes"
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/yamledit"
)

const createdKey = "createdAt"

// stamps are the CSV's annotations that say how it was made, and so are no reason to write it again.
var stamps = []string{createdKey, "operators.operatorframework.io/builder", "operators.operatorframework.io/project_layout"}

func (j *job) put(name string, data []byte) {
	if !bytes.Equal(j.Source.Files[name], data) {
		j.Source.Files[name], j.Changes[j.Source.Path(name)] = data, data
	}
}

// planFiles works out what to write. A file whose content would stay the same keeps its text.
func (j *job) planFiles(keepEdits bool) error {
	files, err := j.Generated.Files()
	if err != nil {
		return err
	}
	if !j.SkipManifests {
		j.planManifests(files)
	}
	if j.SkipMetadata {
		return nil
	}
	if data := files[bundle.ScorecardFile]; data != nil && !same(objectIn(data), objectIn(j.Source.Files[bundle.ScorecardFile])) {
		j.put(bundle.ScorecardFile, data)
	}
	annotations := j.Generated.Annotations
	if !j.KeepMetadata || j.Source.Files[bundle.AnnotationsFile] == nil {
		if annotations, err = j.planAnnotations(keepEdits); err != nil {
			return err
		}
	}
	return j.planDockerfile(annotations, keepEdits)
}

func objectIn(text []byte) *unstructured.Unstructured {
	if documents, _ := manifest.Parse("", manifest.Normalize(text)); len(documents) == 1 {
		if o, err := documents[0].Object(); err == nil {
			return o.Unstructured
		}
	}
	return nil
}

func same(a, b *unstructured.Unstructured) bool {
	if a == nil || b == nil {
		return false
	}
	for _, o := range []*unstructured.Unstructured{a, b} {
		for _, key := range stamps {
			unstructured.RemoveNestedField(o.Object, "metadata", "annotations", key)
		}
		delete(o.Object, "status")
		dropNulls(o.Object)
	}
	return reflect.DeepEqual(a.Object, b.Object)
}

// dropNulls removes what some generators write as creationTimestamp: null.
func dropNulls(value any) {
	switch v := value.(type) {
	case map[string]any:
		maps.DeleteFunc(v, func(key string, field any) bool { return key == "creationTimestamp" && field == nil })
		for _, field := range v {
			dropNulls(field)
		}
	case []any:
		for _, item := range v {
			dropNulls(item)
		}
	}
}

func identity(o *unstructured.Unstructured) string {
	if o.GetKind() == "ClusterServiceVersion" {
		return o.GetKind()
	}
	return o.GetKind() + " " + o.GetName()
}

// planManifests writes each object to the file that holds it already, whatever that is called.
func (j *job) planManifests(files map[string][]byte) {
	existing, homes := map[string]*unstructured.Unstructured{}, map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(j.Source.Files)) {
		if o := objectIn(j.Source.Files[name]); o != nil && strings.HasPrefix(name, "manifests/") && bundle.IsContent(name) {
			existing[name] = o
			homes[identity(o)] = cmp.Or(homes[identity(o)], name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !strings.HasPrefix(name, "manifests/") {
			continue
		}
		o, home := objectIn(files[name]), name
		if o != nil && existing[name] == nil && existing[homes[identity(o)]] != nil {
			home = homes[identity(o)]
		}
		if !same(o, existing[home]) {
			j.put(home, files[name])
		}
		delete(existing, home)
	}
	for _, name := range slices.Sorted(maps.Keys(existing)) {
		j.note(finding.New(finding.Info, finding.Stale, "%s stays in the bundle, though the manifests do not have it", identity(existing[name])).
			At(finding.Position{File: j.Source.Path(name)}).WithFix("delete the file, unless you put it there"))
	}
}

func isMetric(key, _ string) bool { return strings.Contains(key, ".operatorframework.io.metrics.") }

// planAnnotations returns the annotations that the bundle will have.
func (j *job) planAnnotations(keepEdits bool) (map[string]string, error) {
	next := j.Generated.Clone()
	var before map[string]string
	if j.committed != nil {
		before = j.committed.Annotations
	}
	text, inPlace := j.Source.Files[bundle.AnnotationsFile], before != nil
	for _, key := range slices.Sorted(maps.Keys(before)) {
		switch _, wanted := next.Annotations[key]; {
		case wanted:
		case slices.Contains(bundle.GeneratedKeys, key):
			inPlace = false
		case keepEdits:
			next.Annotations[key] = before[key]
		default:
			inPlace = false
			j.note(finding.New(finding.Info, finding.Dropped, "dropped the annotation %s, as operator-sdk does", key).At(j.committed.AnnotationPosition(key)).
				WithFix("add it again afterwards, or pass --overwrite=false"))
		}
	}
	if inPlace && text != nil {
		a, b := maps.Clone(before), maps.Clone(next.Annotations)
		maps.DeleteFunc(a, isMetric)
		if maps.DeleteFunc(b, isMetric); maps.Equal(a, b) {
			return before, nil
		}
		var err error
		for _, key := range next.AnnotationKeys() {
			if before[key] != next.Annotations[key] && err == nil {
				text, err = yamledit.Set(text, next.Annotations[key], "annotations", key)
			}
		}
		if err == nil {
			j.put(bundle.AnnotationsFile, text)
			return next.Annotations, nil
		}
	}
	files, err := next.Files()
	j.put(bundle.AnnotationsFile, files[bundle.AnnotationsFile])
	return next.Annotations, err
}
