package bundle

import (
	"bytes"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// Series parses the versions of one package, one after another. Most of a bundle's bulk is CRDs that are
// the same as in its neighbour, so the two share those objects, and all that has been derived from them.
// The bundles must not be changed, nor used by several goroutines at once.
type Series struct {
	// last has the files of the last bundle that hold one flawless object, other than the CSV.
	last []*sharedFile
}

type sharedFile struct {
	data    []byte
	object  manifest.Object
	derived map[reflect.Type]any
}

// Parse is Source.Parse.
func (series *Series) Parse(s Source) (*Bundle, []finding.Finding) {
	var next []*sharedFile
	b, faults := s.parse(func(b *Bundle, name string) error {
		data := s.Files[name]
		if i := slices.IndexFunc(series.last, func(f *sharedFile) bool { return bytes.Equal(f.data, data) }); i >= 0 {
			o := series.last[i].object
			o.Source.Pos.File = s.Path(name)
			b.Objects, next = append(b.Objects, o), append(next, series.last[i])
			return nil
		}
		objects, doubts := len(b.Objects), len(b.Doubts)
		err := b.addFile(s, name)
		if err == nil && len(b.Objects) > objects && len(b.Doubts) == doubts {
			next = append(next, &sharedFile{data, b.Objects[objects], map[reflect.Type]any{}})
		}
		return err
	})
	if series.last = next; b != nil {
		b.derived = map[*unstructured.Unstructured]map[reflect.Type]any{}
		for _, f := range next {
			b.derived[f.object.Unstructured] = f.derived
		}
	}
	return b, faults
}

// Derived returns what derive makes of one of a bundle's objects. In a Series it is made once for each type T, so it must not name the object's file.
func Derived[T any](b *Bundle, o manifest.Object, derive func() T) T {
	known := b.derived[o.Unstructured]
	if known == nil {
		return derive()
	}
	value, isKnown := known[reflect.TypeFor[T]()].(T)
	if !isKnown {
		value = derive()
		known[reflect.TypeFor[T]()] = value
	}
	return value
}

// IsOfSeries reports whether a Series has parsed the bundle, so that its objects are as their files have them.
func (b *Bundle) IsOfSeries() bool { return b.derived != nil }
