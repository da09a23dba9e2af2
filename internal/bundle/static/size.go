package static

import (
	"encoding/json"

	"github.com/operator-framework/api/pkg/encoding"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

const (
	// maxBundle is what fits the ConfigMap that OLM unpacks a bundle into.
	maxBundle = 1 << 20
	// maxObject is etcd's default limit on a request.
	maxObject     = 3 << 19
	sizeFix       = "set generators.trimDescriptions in slipway.yaml, or give controller-gen crd:maxDescLen=0"
	sizeBundleFix = "leave the descriptions out of the largest CRDs"
)

// jsonSize and packedSize are an object's, in bytes.
type (
	jsonSize   int
	packedSize int
)

func (r *Release) size() (found []finding.Finding) {
	objects, err := r.Manifests()
	if err != nil {
		return nil
	}
	plain, largest, pos := 0, 0, r.Position()
	for _, o := range objects {
		size := int(bundle.Derived(r.Bundle, o, func() jsonSize {
			data, _ := json.Marshal(o.Object) // it was read from JSON
			return jsonSize(len(data))
		}))
		if plain += size; size > largest {
			largest, pos = size, o.Source.At()
		}
		if size > maxObject {
			found = append(found, finding.New(finding.Error, finding.Size, "%s is %d KiB as JSON, and etcd takes at most %d", o, size>>10, maxObject>>10).At(o.Source.At()).WithFix(sizeFix).OrInBundle(sizeBundleFix))
		}
	}
	if plain < maxBundle*3/4 { // which base64 cannot bring past the limit
		return found
	}
	packed := 0
	for _, o := range objects {
		packed += PackedSize(r.Bundle, o)
	}
	if packed > maxBundle && found == nil {
		found = append(found, finding.New(finding.Error, finding.Size, "the bundle is %d KiB compressed, and OLM unpacks at most %d", packed>>10, maxBundle>>10).At(pos).WithFix(sizeFix).OrInBundle(sizeBundleFix))
	}
	return found
}

// PackedSize is the room that an object takes in the ConfigMap which OLM unpacks a bundle into.
func PackedSize(b *bundle.Bundle, o manifest.Object) int {
	return int(bundle.Derived(b, o, func() packedSize {
		text := o.Source.Text()
		if !b.IsOfSeries() { // it may have been changed, or generated
			text, _ = yaml.Marshal(o.Object) // it was read from JSON
		}
		compressed, _ := encoding.GzipBase64Encode(text) // to memory
		return packedSize(len(compressed))
	}))
}
