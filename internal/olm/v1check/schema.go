package v1check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

type schema = apiextensionsv1.JSONSchemaProps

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

// node is a field's schema, which is nil if there is no such field, and its path in the CRD.
type node struct {
	schema *schema
	at     []string
}

// children returns the schemas directly below n, by what each adds to a field's name.
func (n node) children() map[string]node {
	s, all := n.schema, map[string]node{}
	if s == nil {
		return all
	}
	add := func(name string, child *schema, at ...string) {
		if child != nil {
			all[name] = node{child, slices.Concat(n.at, at)}
		}
	}
	for name, child := range s.Properties {
		add("."+name, &child, "properties", name)
	}
	if s.Items != nil {
		add("[]", s.Items.Schema, "items")
	}
	if s.AdditionalProperties != nil {
		add(".*", s.AdditionalProperties.Schema, "additionalProperties")
	}
	add(".not()", s.Not, "not")
	for keyword, list := range map[string][]schema{"allOf": s.AllOf, "anyOf": s.AnyOf, "oneOf": s.OneOf} {
		for i := range list {
			add(fmt.Sprintf(".%s(%d)", keyword, i), &list[i], keyword, strconv.Itoa(i))
		}
	}
	return all
}

// compare returns the unsafe changes to the fields of old, parents first. New fields are not looked at. Within one
// version no field may go; between two, a field that is gone counts only if its schema said anything that is checked.
func compare(version string, old, next node, sameVersion bool) (changes []change) {
	var walk func(field string, old, next node)
	walk = func(field string, old, next node) {
		found := differences(*old.schema, *cmp.Or(next.schema, &schema{}))
		if next.schema == nil && sameVersion {
			found = []change{{}}
		}
		for _, c := range found {
			if next.schema == nil {
				c = change{what: "is removed", fix: "keep the field, and say in its description that it is deprecated", detail: c.what + c.detail, removed: true}
			}
			c.version, c.field, c.at = version, field, slices.Concat(next.at, c.at)
			changes = append(changes, c)
		}
		before, after := old.children(), next.children()
		for _, name := range slices.Sorted(maps.Keys(before)) {
			child, kept := after[name]
			if !kept {
				child.at = next.at
			}
			walk(field+name, before[name], child)
		}
	}
	if old.schema != nil {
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
