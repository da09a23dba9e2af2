package crdschema

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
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
func Compare(old, next Node) []Change { return compare("", old, next) }

func compare(field string, old, next Node) (changes []Change) {
	if old.Schema == nil || next.Schema == nil {
		return nil
	}
	add := func(effect Effect, field, what string, at []string) {
		changes = append(changes, Change{effect, strings.TrimPrefix(field, "."), what, at})
	}
	for _, what := range tightenings(old.Schema, next.Schema) {
		add(Tightened, field, what, next.At)
	}
	before, after := old.Children(), next.Children()
	for _, name := range next.Schema.Required {
		if !slices.Contains(old.Schema.Required, name) && old.Schema.Properties[name].Default == nil {
			add(Tightened, field+"."+name, "becomes required", slices.Concat(next.At, []string{"required"}))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(next.Schema.Properties)) {
		if before["."+name].Schema == nil {
			add(Added, field+"."+name, "is new", after["."+name].At)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		switch child, kept := after[name]; {
		case strings.HasSuffix(name, ")"): // a branch of anyOf or the like, which holds no data of its own
		case kept:
			changes = append(changes, compare(field+name, before[name], child)...)
		case !KeepsAnything(next.Schema) && old.Schema.Type == next.Schema.Type && field != ".metadata":
			add(Removed, field+name, "is removed", next.At)
		}
	}
	return changes
}

func tightenings(old, next *Schema) (all []string) {
	add := func(tightened bool, format string, args ...any) {
		if tightened {
			all = append(all, fmt.Sprintf(format, args...))
		}
	}
	add(next.Type != "" && next.Type != old.Type && (old.Type != "integer" || next.Type != "number"), "becomes of type %s", next.Type)
	all = append(all, narrowedPattern(old, next)...)
	add(next.Type == "string" && next.Format != "" && next.Format != old.Format, "must now have the format %s", next.Format)
	add(len(next.Enum) > 0 && len(old.Enum) == 0, "is now limited to a list of values")
	for _, value := range old.Enum {
		kept := slices.ContainsFunc(next.Enum, func(v apiextensionsv1.JSON) bool { return string(v.Raw) == string(value.Raw) })
		add(len(next.Enum) > 0 && !kept, "may no longer be %s", value.Raw)
	}
	return slices.Concat(all,
		narrowed("minimum", old.Minimum, next.Minimum, 1), narrowed("maximum", old.Maximum, next.Maximum, -1),
		narrowed("minLength", old.MinLength, next.MinLength, 1), narrowed("maxLength", old.MaxLength, next.MaxLength, -1),
		narrowed("minItems", old.MinItems, next.MinItems, 1), narrowed("maxItems", old.MaxItems, next.MaxItems, -1),
		narrowed("minProperties", old.MinProperties, next.MinProperties, 1), narrowed("maxProperties", old.MaxProperties, next.MaxProperties, -1))
}

// narrowed describes a bound that is new, or has moved in the given direction.
func narrowed[T int64 | float64](keyword string, old, next *T, direction T) []string {
	if next == nil || old != nil && *next*direction <= *old*direction || old == nil && *next == 0 && direction > 0 && keyword != "minimum" {
		return nil
	}
	return []string{fmt.Sprintf("now has %s %v", keyword, *next)}
}
