package drift

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project/postedit"
)

// AsWritten returns objects as their files have them, before kustomize's patches and prefixes.
// That is what a generator's output can be compared with.
func AsWritten(objects []manifest.Object) []manifest.Object {
	written := slices.Clone(objects)
	for i, o := range objects {
		original, err := o.Source.Original()
		if err == nil && original.GetKind() == o.GetKind() {
			written[i] = original
		}
	}
	return written
}

// WithEdits returns generated objects with the Makefile's edits, as far as the committed objects show them.
func WithEdits(committed, generated []manifest.Object, edits postedit.Edits) []manifest.Object {
	edited := slices.Clone(generated)
	for i, o := range generated {
		for _, was := range manifest.OfKind(committed, o.GetKind()) {
			if was.GetName() == o.GetName() {
				content := edits.Of(was.Source.Pos.File).Keep(was.Object, o.Object)
				edited[i].Unstructured = &unstructured.Unstructured{Object: content}
			}
		}
	}
	return edited
}
