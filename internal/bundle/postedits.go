package bundle

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project/postedit"
)

// WithPostEdits returns a generated bundle with the edits that the Makefile made to the committed one.
// The bundle keeps its own name and version, and takes no value that holds one of the outdated texts.
func (b *Bundle) WithPostEdits(committed *Bundle, edits postedit.Edits, outdated ...string) (*Bundle, error) {
	if len(edits) == 0 {
		return b, nil
	}
	before, err := committed.Clone().Manifests() // a clone's CSV is encoded as a generated one is
	if err != nil {
		return nil, err
	}
	objects, err := b.Manifests()
	if err != nil {
		return nil, err
	}
	for i, o := range objects {
		index := slices.IndexFunc(before, func(was manifest.Object) bool { return Identity(was.Unstructured) == Identity(o.Unstructured) })
		if index < 0 {
			continue
		}
		was := before[index]
		content := edits.Of(was.Source.Pos.File).Keep(was.Object, o.Object, outdated...)
		objects[i].Unstructured = &unstructured.Unstructured{Object: content}
	}
	next := b.Clone()
	next.Objects = objects[1:]
	next.CSV, err = decodeCSV(objects[0])
	if err != nil {
		return nil, err
	}
	next.CSV.Name, next.CSV.Spec.Version = b.CSV.Name, b.CSV.Spec.Version
	return next, nil
}

// Identity tells which object of a bundle one is, from one release to the next.
func Identity(o *unstructured.Unstructured) string {
	if o.GetKind() == csvKind {
		return csvKind
	}
	return o.GetKind() + " " + o.GetName()
}
