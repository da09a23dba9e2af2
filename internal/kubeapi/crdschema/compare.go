package crdschema

import (
	"fmt"
	"slices"
	"strings"
)

// Effect is what a change does to objects that are stored already.
type Effect int

// The effects.
const (
	// Added is a new field, which stored objects lack.
	Added Effect = iota
	// Tightened means that some no longer validate.
	Tightened
	// Removed means that the API server drops the field from them.
	Removed
)

// Change is one difference between two schemas.
type Change struct {
	Effect      Effect
	Field, What string
	// At is the path in the newer CRD.
	At []string
}

func (c Change) String() string { return c.Field + " " + c.What }

// Compare returns the fields that next adds, tightens or removes, parents first. CEL rules are left
// out: OLM does not run them on stored objects, and the API server lets unchanged values past them.
func Compare(old, next Node) []Change {
	if old.Schema == nil || next.Schema == nil {
		return nil
	}
	return effects(Diff(old, next))
}

// effects returns what the changes in and below a field that both schemas have do to stored objects.
func effects(d Difference) (changes []Change) {
	old, next := d.Old.Schema, d.Next.Schema
	add := func(effect Effect, field, what string, at []string) {
		changes = append(changes, Change{effect, strings.TrimPrefix(field, "."), what, at})
	}
	for _, keyword := range validating {
		if k, changed := d.keyword(keyword); changed {
			for _, what := range tightenings(k, old, next) {
				add(Tightened, d.Field, what, d.Next.At)
			}
		}
	}
	required, _ := d.keyword("required")
	for _, name := range required.Values {
		if old.Properties[name].Default == nil { // with a default, every stored object has it
			add(Tightened, d.Field+"."+name, "becomes required", slices.Concat(d.Next.At, []string{"required"}))
		}
	}
	for _, below := range d.Below {
		_, isProperty := next.Properties[strings.TrimPrefix(below.Field, d.Field+".")]
		if below.IsNew() && isProperty {
			add(Added, below.Field, "is new", below.Next.At)
		}
	}
	for _, below := range d.Below {
		switch {
		case below.IsNew() || below.isBranch():
		case !below.IsRemoved():
			changes = append(changes, effects(below)...)
		case !KeepsAnything(next) && old.Type == next.Type && d.Field != ".metadata":
			add(Removed, below.Field, "is removed", d.Next.At)
		}
	}
	return changes
}

// validating are the keywords that can refuse a stored value, in the order in which they are reported.
var validating = []string{
	"type", "pattern", "format", "enum",
	"minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties",
}

// tightenings says how a changed keyword refuses values that were valid, if it does.
func tightenings(k KeywordChange, old, next *Schema) (all []string) {
	switch {
	case k.Keyword == "type" && next.Type != "" && (old.Type != "integer" || next.Type != "number"):
		return []string{"becomes of type " + next.Type}
	case k.Keyword == "pattern":
		return narrowedPattern(old, next)
	case k.Keyword == "format" && next.Type == "string" && next.Format != "":
		return []string{"must now have the format " + next.Format}
	case k.Kind == EnumAdded:
		return []string{"is now limited to a list of values"}
	case k.Kind == EnumNarrowed:
		for _, value := range k.Values {
			all = append(all, "may no longer be "+value)
		}
	case k.Kind == BoundNarrowed:
		return narrowedBound(k)
	}
	return all
}

func narrowedBound(k KeywordChange) []string {
	bound := parseBound(k.To)
	if k.Keyword == "minimum" || k.Keyword == "maximum" {
		return []string{fmt.Sprintf("now has %s %v", k.Keyword, bound)}
	}
	if bound == 0 && strings.HasPrefix(k.Keyword, "min") {
		return nil // no length or count is below zero
	}
	return []string{fmt.Sprintf("now has %s %s", k.Keyword, k.To)}
}

// NewDefaults returns the fields that both schemas have, and to which next gives another default.
func NewDefaults(old, next Node) []string {
	if old.Schema == nil || next.Schema == nil {
		return nil
	}
	return newDefaults(Diff(old, next))
}

func newDefaults(d Difference) (fields []string) {
	if k, changed := d.keyword("default"); changed && k.To != nil {
		fields = append(fields, strings.TrimPrefix(d.Field, "."))
	}
	for _, below := range d.Below {
		if !below.IsNew() && !below.IsRemoved() {
			fields = append(fields, newDefaults(below)...)
		}
	}
	return fields
}
