package generate

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/slipway-dev/slipway/internal/bundle/validate"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/memo"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// lastValidation is what is kept of a bundle's directory.
type lastValidation struct {
	// Key covers the bundle's files, and the program that validated them.
	Key      string
	Findings []finding.Finding
}

// Validate returns what is wrong with the bundle. A large one is not validated again while its files stay the same.
func (r *Result) Validate() []finding.Finding {
	size, sum := 0, sha256.New()
	for _, name := range slices.Sorted(maps.Keys(r.Source.Files)) {
		text := r.Source.Files[name]
		size += len(text)
		fmt.Fprintf(sum, "%q %d\n%s", name, len(text), text)
	}
	mayQuoteSecret := len(manifest.OfKind(r.Generated.Objects, "Secret")) > 0
	if size < memo.LargeInput || mayQuoteSecret {
		return validate.Bundle(r.Source, validate.Options{})
	}

	subject, key := "validate\x00"+r.Source.Name, fmt.Sprintf("%s %x", memo.Program(), sum.Sum(nil))
	last := memo.Recall[lastValidation](subject)
	if last.Key != key {
		last = lastValidation{Key: key, Findings: validate.Bundle(r.Source, validate.Options{})}
		memo.Remember(subject, last)
	}
	return last.Findings
}
