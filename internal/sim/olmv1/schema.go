package olmv1

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/kubeapi/crdschema"
)

// change is one difference between two CRDs that OLM v1 does not accept.
type change struct {
	// version and field say what changes. Both are empty for the CRD as a whole.
	version, field string
	what           string
	fix            remedy
	// detail tells apart changes that read the same.
	detail string
	// at is the path in the newer CRD's file.
	at      []string
	removed bool
}

// remedy is the fix for a change.
type remedy struct {
	step string
	// orNewVersion is set when the change could be made in a new version instead.
	orNewVersion bool
}

func (r remedy) String() string {
	if r.orNewVersion {
		return r.step + ", or make the change in a new version, with a conversion webhook"
	}
	return r.step
}

func (c change) String() string {
	if c.version == "" {
		return c.what
	}
	return fmt.Sprintf("%s (%s) %s", cmp.Or(strings.TrimPrefix(c.field, "."), "the object"), c.version, c.what)
}

// compare returns the unsafe changes in and below a field, parents first. New fields are not looked at. Within one
// version no field may go; between two, a field that is gone counts only if its schema said anything that is checked.
func compare(version string, d crdschema.Difference, sameVersion bool) (changes []change) {
	found := refusedKeywords(d.Keywords)
	if d.IsRemoved() && sameVersion {
		found = []change{{}}
	}
	for _, c := range found {
		if d.IsRemoved() {
			c = change{
				what:    "is removed",
				fix:     remedy{step: "keep the field, and say in its description that it is deprecated"},
				detail:  c.what + c.detail,
				removed: true,
			}
		}
		c.version, c.field, c.at = version, d.Field, slices.Concat(d.Next.At, c.at)
		changes = append(changes, c)
	}
	for _, below := range d.Below {
		changes = append(changes, compare(version, below, sameVersion)...)
	}
	return changes
}

// withoutImplied names a removed field once, and nothing within it.
func withoutImplied(changes []change) (kept []change) {
	var gone change
	for _, c := range changes {
		rest, within := strings.CutPrefix(c.field, gone.field)
		if gone.removed && c.version == gone.version && within && (rest == "" || rest[0] == '.' || rest[0] == '[') {
			continue
		}
		gone, kept = c, append(kept, c)
	}
	return kept
}
