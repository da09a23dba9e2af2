package deep

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway-dev/slipway/internal/kubeapi/crdschema"
)

// This file varies a sample's spec, one field at a time.

// variation is a spec that the schema accepts, and that differs from the sample's in one field.
type variation struct {
	field, says string
	spec        Spec
	// rank is lower the likelier it is to show a fault.
	rank int
	// isSet is true if it gives the field a value of its own, which should then change something.
	isSet bool
	// between, if set, is a spec whose count of pods lies between the sample's and this one's.
	between *variation
}

// The ranks. Each level below the top of the spec adds one.
const (
	rankOfSample     = 0 // a field that the sample has, or one with a well-known meaning
	rankOfEmptiness  = 1
	rankOfOtherField = 2
	rankOfBadValue   = 6
)

// maxDepth is how far below the spec fields are varied. Deeper ones are mostly of embedded Kubernetes types.
const maxDepth = 5

// firstItem stands in a path for the first item of a list.
const firstItem = "[0]"

type varier struct {
	root *crdschema.Schema
	base Spec
	// validator has the root's rules, and refused counts those that the base breaks already.
	validator crdschema.Validator
	refused   int
	seen      map[string]bool
	all       []variation
}

func variationsOf(root *crdschema.Schema, base Spec) []variation {
	v := &varier{root: root, base: base, validator: crdschema.NewValidator(root), seen: map[string]bool{asJSON(base): true}}
	v.refused = len(v.validator.Validate(base))
	v.below(root, base, nil)
	return v.all
}

func (v *varier) below(s *crdschema.Schema, value any, path []string) {
	if len(path) >= maxDepth {
		return
	}
	if s.Items != nil && s.Items.Schema != nil {
		var first any
		if items, _ := value.([]any); len(items) > 0 {
			first = items[0]
		}
		if s.Items.Schema.Type == "object" {
			v.below(s.Items.Schema, first, append(slices.Clip(path), firstItem))
		}
		return
	}
	fields, _ := value.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		child := s.Properties[name]
		v.field(&child, fields[name], append(slices.Clip(path), name))
	}
}

func (v *varier) field(s *crdschema.Schema, value any, path []string) {
	name, rank := path[len(path)-1], rankOfOtherField
	if value != nil {
		rank = rankOfSample
		v.add(path, nil, rankOfSample, false)
	}
	if known := wellKnown(name, s, value); len(known) > 0 {
		for _, other := range known {
			// To a Go program, zero is often the same as no value.
			count, isCount := other.(int64)
			if isNew := v.add(path, other, rankOfSample, !isCount || count != 0); isNew && count > 2 {
				v.all[len(v.all)-1].between = new(v.variation(path, count-1))
			}
		}
		return
	}
	for _, other := range otherValues(s, value) {
		v.add(path, other, rank, true)
	}
	switch s.Type {
	case "array":
		v.add(path, []any{}, rankOfEmptiness, false)
	case "object":
		v.add(path, crdschema.Least(s), rankOfEmptiness, false)
	case "string":
		v.add(path, "Not Valid!", rankOfBadValue+rank, false)
	case "integer":
		v.add(path, int64(-1), rankOfBadValue+rank, false)
	}
	v.below(s, value, path)
}

// add takes in the sample with a value at a path, or with none, if the schema accepts that.
func (v *varier) add(path []string, value any, rank int, isSet bool) (isNew bool) {
	next := v.variation(path, value)
	if v.seen[asJSON(next.spec)] || len(v.validator.Validate(next.spec)) > v.refused {
		return false
	}
	v.seen[asJSON(next.spec)] = true
	next.rank, next.isSet = rank+len(path)-1, isSet
	v.all = append(v.all, next)
	return true
}

func (v *varier) variation(path []string, value any) variation {
	spec, _ := with(v.root, runtime.DeepCopyJSONValue(v.base), path, value).(Spec)
	field := "spec." + strings.ReplaceAll(strings.Join(path, "."), "."+firstItem, firstItem)
	says := "with " + field + ": " + asJSON(value)
	if value == nil {
		says = "without " + field
	}
	return variation{field: field, says: says, spec: spec}
}

// switchName matches a field that turns the others beside it on.
var switchName = regexp.MustCompile(`^enabled?$`)

// with puts a value at a path below a holder. What is missing on the way gets only its required fields, and is switched on.
func with(s *crdschema.Schema, holder any, path []string, value any) any {
	if len(path) == 0 {
		return value
	}
	if path[0] == firstItem {
		items, _ := holder.([]any)
		if len(items) == 0 {
			items = []any{nil}
		}
		items[0] = with(s.Items.Schema, items[0], path[1:], value)
		return items
	}
	fields, _ := holder.(map[string]any)
	if fields == nil {
		required, _ := crdschema.Least(s).(map[string]any)
		fields = merged(required, nil)
		for name, sibling := range s.Properties {
			if switchName.MatchString(name) && sibling.Type == "boolean" {
				fields[name] = true
			}
		}
	}
	child := s.Properties[path[0]]
	if fields[path[0]] = with(&child, fields[path[0]], path[1:], value); fields[path[0]] == nil {
		delete(fields, path[0])
	}
	return fields
}

// maxChoices is how many values of an enum are tried.
const maxChoices = 3

var lastNumber = regexp.MustCompile(`\d+(\D*)$`)

// otherValues returns plain values for a field that has none, or another.
func otherValues(s *crdschema.Schema, value any) (all []any) {
	if value == nil && s.Default != nil && s.Type != "object" {
		value = crdschema.Least(s)
	}
	switch number, _ := value.(int64); {
	case len(s.Enum) > 0:
		for _, choice := range s.Enum {
			if other := decoded(string(choice.Raw)); asJSON(other) != asJSON(value) && len(all) < maxChoices {
				all = append(all, other)
			}
		}
		return all
	case s.Type == "boolean":
		return []any{value != true}
	case s.Type == "integer" && value != nil:
		return []any{number + 1}
	case s.Type == "array" && s.Items != nil && s.Items.Schema != nil:
		items, _ := value.([]any)
		return []any{append(slices.Clone(items), crdschema.Least(s.Items.Schema))}
	case s.Type == "object" && s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil:
		fields, _ := value.(map[string]any)
		return []any{merged(fields, map[string]any{"example": crdschema.Least(s.AdditionalProperties.Schema)})}
	case s.Type == "object":
		return nil
	}
	text, isText := value.(string)
	if !isText {
		return []any{crdschema.Least(s)}
	}
	// A size, a duration or a version stays one with a higher number.
	if at := lastNumber.FindStringSubmatchIndex(text); at != nil {
		number, _ := strconv.Atoi(text[at[0]:at[2]]) // one that is too long is 0
		return []any{text[:at[0]] + strconv.Itoa(number+1) + text[at[2]:]}
	}
	return []any{text + "-other"}
}
