package generate

import (
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest/yamledit"
)

func isMetric(key string) bool { return strings.Contains(key, ".operatorframework.io.metrics.") }

func isGenerated(key string) bool { return slices.Contains(bundle.GeneratedKeys, key) }

func withoutKeys(all map[string]string, drop func(key string) bool) map[string]string {
	kept := maps.Clone(all)
	maps.DeleteFunc(kept, func(key, _ string) bool { return drop(key) })
	return kept
}

func (j *job) noteDropped(what, key string, at finding.Position) {
	j.note(finding.New(finding.Info, finding.Dropped, "dropped the %s %s, as operator-sdk does", what, key).At(at).WithFix("add it again afterwards, or pass --overwrite=false"))
}

// planAnnotations returns the annotations that the bundle will have.
func (j *job) planAnnotations() (map[string]string, error) {
	next := j.Generated.Clone()
	var before map[string]string
	if j.committed != nil {
		before = j.committed.Annotations
	}
	text, inPlace := j.Source.Files[bundle.AnnotationsFile], before != nil
	for _, key := range slices.Sorted(maps.Keys(before)) {
		switch _, wanted := next.Annotations[key]; {
		case wanted:
		case isGenerated(key):
			inPlace = false
		case j.fromProject:
			next.Annotations[key] = before[key]
		default:
			inPlace = false
			j.noteDropped("annotation", key, j.committed.AnnotationPosition(key))
		}
	}
	if inPlace && text != nil {
		if maps.Equal(withoutKeys(before, isMetric), withoutKeys(next.Annotations, isMetric)) {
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
