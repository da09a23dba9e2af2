package static

import (
	"encoding/json"
	"strings"

	"github.com/operator-framework/api/pkg/encoding"

	"github.com/slipway-dev/slipway/internal/finding"
)

const (
	// maxBundle is what fits the ConfigMap that OLM unpacks a bundle into.
	maxBundle = 1 << 20
	// maxObject is etcd's default limit on a request.
	maxObject = 3 << 19
	sizeFix   = "set generators.trimDescriptions in slipway.yaml, or give controller-gen crd:maxDescLen=0"
)

func (r *Release) size() (found []finding.Finding) {
	files, err := r.Files()
	if err != nil {
		return nil
	}
	plain, packed := 0, 0
	for _, data := range files {
		plain += len(data)
	}
	if plain < maxBundle {
		return nil
	}
	for name, data := range files {
		if strings.HasPrefix(name, "manifests/") {
			compressed, _ := encoding.GzipBase64Encode(data) // to memory
			packed += len(compressed)
		}
	}
	largest, pos := 0, r.Position()
	for _, o := range r.Objects {
		data, _ := json.Marshal(o.Object) // it was read from JSON
		if len(data) > largest {
			largest, pos = len(data), o.Source.At()
		}
		if len(data) > maxObject {
			found = append(found, finding.New(finding.Error, finding.Size, "%s is %d KiB as JSON, and etcd takes at most %d", o, len(data)>>10, maxObject>>10).At(o.Source.At()).WithFix(sizeFix))
		}
	}
	if packed > maxBundle && found == nil {
		found = append(found, finding.New(finding.Error, finding.Size, "the bundle is %d KiB compressed, and OLM unpacks at most %d", packed>>10, maxBundle>>10).At(pos).WithFix(sizeFix))
	}
	return found
}
