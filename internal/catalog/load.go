package catalog

import (
	"encoding/json"
	"path"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/slipway-dev/slipway/internal/finding"
)

// Load reads all of a catalog. It does not validate it.
func Load(t Tree) (Catalog, error) {
	return load(t, keepWhole)
}

func keepWhole(_ *decoder, b *Bundle, _ []byte) { canonicalize(b.Properties) }

// Outline reads a catalog in little memory: enough to validate it and follow its edges, but with
// no related images and no bulky properties. whole, if given, sees each bundle's JSON before it is
// overwritten, and is called from several goroutines.
func Outline(t Tree, whole func(b Bundle, object []byte)) (Catalog, error) {
	return load(t, func(d *decoder, b *Bundle, object []byte) {
		b.inspected = d.inspector.inspect(*b)
		b.Properties, b.RelatedImages = slices.Clone(slices.DeleteFunc(b.Properties, Property.IsBulky)), nil
		for i, p := range b.Properties {
			b.Properties[i].Value = d.share(p.Value)
		}
		if whole != nil {
			whole(*b, object)
		}
	})
}

// Decode reads an object that is in no file of its own, such as a template's entry.
func Decode(object json.RawMessage) (Catalog, error) {
	d := decoder{finish: keepWhole}
	err := d.add(Origin{}, object)
	return d.content, err
}

func load(t Tree, finish func(*decoder, *Bundle, []byte)) (Catalog, error) {
	names, err := t.list()
	if err != nil {
		return Catalog{}, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return path.Base(name) == IgnoreFile })
	parts, failures := make([]Catalog, len(names)), make([]error, len(names))
	tree := &reading{Tree: t}
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(names)) {
		workers.Go(func() {
			d := decoder{finish: finish}
			s := stream{object: d.add}
			for i := next.Add(1) - 1; i < int64(len(names)); i = next.Add(1) - 1 {
				failures[i] = s.read(tree, names[i])
				d.content.quirks, s.quirks = s.quirks, nil
				parts[i], d.content = d.content, Catalog{}
			}
		})
	}
	workers.Wait()
	var invalid finding.Invalid
	for _, err := range failures {
		if err != nil && finding.From(err) == nil {
			return Catalog{}, err
		}
		invalid = append(invalid, finding.From(err)...)
	}
	if invalid != nil {
		return Catalog{}, invalid
	}
	return Join(parts...), nil
}
