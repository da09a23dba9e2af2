package bundle

import (
	"encoding/json"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// Examples returns the objects of the CSV's alm-examples.
func (b *Bundle) Examples() ([]manifest.Object, error) {
	text := strings.TrimSpace(b.CSV.Annotations[examplesKey])
	if text == "" {
		return nil, nil
	}
	pos := b.Position("metadata", "annotations", examplesKey)
	var items []json.RawMessage
	if err := json.Unmarshal([]byte(text), &items); err != nil {
		return nil, finding.Reject(finding.Manifest, pos, "alm-examples is not a JSON array: "+err.Error(), "correct the JSON")
	}
	examples := make([]manifest.Object, len(items))
	for i, item := range items {
		o, err := manifest.Document{Pos: pos, JSON: item}.Object()
		if err != nil {
			return nil, err
		}
		for _, input := range b.samples {
			if input.GroupVersionKind() == o.GroupVersionKind() && input.GetName() == o.GetName() {
				o.Source = input.Source
			}
		}
		examples[i] = o
	}
	return examples, nil
}
