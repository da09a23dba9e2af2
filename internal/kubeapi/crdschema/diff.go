package crdschema

import (
	"maps"
	"slices"
	"strings"
)

// Difference is how a field differs between two schemas. It states facts, and leaves their weight to the caller.
type Difference struct {
	// Field starts with a dot, and is empty for the whole object.
	Field string
	// Old has no schema if the field is new. Next has none if it is removed, and is then at what is left above it.
	Old, Next Node
	// Keywords are the field's own that differ, by name. A removed field loses all of them.
	Keywords []KeywordChange
	// Below are the fields directly below that differ, by name. Nothing is listed for a new field.
	Below []Difference
}

// IsNew reports whether only the newer schema has the field.
func (d Difference) IsNew() bool { return d.Old.Schema == nil }

// IsRemoved reports whether only the older schema has the field.
func (d Difference) IsRemoved() bool { return d.Old.Schema != nil && d.Next.Schema == nil }

// isBranch reports whether this is a branch of anyOf or the like, which holds no data of its own.
func (d Difference) isBranch() bool { return strings.HasSuffix(d.Field, ")") }

// keyword returns how one of the field's keywords changes, if it does.
func (d Difference) keyword(name string) (KeywordChange, bool) {
	for _, k := range d.Keywords {
		if k.Keyword == name {
			return k, true
		}
	}
	return KeywordChange{}, false
}

// Diff returns all that differs between two schemas.
func Diff(old, next Node) Difference { return diff("", old, next) }

func diff(field string, old, next Node) Difference {
	d := Difference{Field: field, Old: old, Next: next}
	if d.IsNew() {
		return d
	}
	d.Keywords = changedKeywords(old.Schema, next.Schema)

	before, after := old.Children(), next.Children()
	either := maps.Clone(before)
	maps.Copy(either, after)
	for _, name := range slices.Sorted(maps.Keys(either)) {
		child, kept := after[name]
		if !kept {
			child.At = next.At
		}
		below := diff(field+name, before[name], child)
		if below.IsNew() || below.IsRemoved() || len(below.Keywords) > 0 || len(below.Below) > 0 {
			d.Below = append(d.Below, below)
		}
	}
	return d
}
