package olmv1

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/kubeapi/crdschema"
)

type schema = crdschema.Schema

// change is one difference between two CRDs that OLM v1 does not accept.
type change struct {
	// version and field say what changes. Both are empty for the CRD as a whole.
	version, field string
	what, fix      string
	// detail tells apart changes that read the same.
	detail string
	// at is the path in the newer CRD's file.
	at      []string
	removed bool
}

func (c change) String() string {
	if c.version == "" {
		return c.what
	}
	return fmt.Sprintf("%s (%s) %s", cmp.Or(strings.TrimPrefix(c.field, "."), "the object"), c.version, c.what)
}

// compare returns the unsafe changes to the fields of old, parents first. New fields are not looked at. Within one
// version no field may go; between two, a field that is gone counts only if its schema said anything that is checked.
func compare(version string, old, next crdschema.Node, sameVersion bool) (changes []change) {
	var walk func(field string, old, next crdschema.Node)
	walk = func(field string, old, next crdschema.Node) {
		found := differences(*old.Schema, *cmp.Or(next.Schema, &schema{}))
		if next.Schema == nil && sameVersion {
			found = []change{{}}
		}
		for _, c := range found {
			if next.Schema == nil {
				c = change{what: "is removed", fix: "keep the field, and say in its description that it is deprecated", detail: c.what + c.detail, removed: true}
			}
			c.version, c.field, c.at = version, field, slices.Concat(next.At, c.at)
			changes = append(changes, c)
		}
		before, after := old.Children(), next.Children()
		for _, name := range slices.Sorted(maps.Keys(before)) {
			child, kept := after[name]
			if !kept {
				child.At = next.At
			}
			walk(field+name, before[name], child)
		}
	}
	if old.Schema != nil {
		walk("", old, next)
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
