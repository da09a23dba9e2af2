package crdschema

import (
	"cmp"
	"maps"
	"math"
	"regexp/syntax"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"
)

const (
	// fullDepth is how far down Full fills in optional fields. Below that lie embedded Kubernetes types, whose fields exclude each other.
	fullDepth = 4
	// maxSize bounds an invented string or list, whatever its schema asks for.
	maxSize = 256
	word    = "example"
)

// Minimal returns the content of an object that has a spec, and only the fields that the schema requires.
func Minimal(root *Schema) map[string]any { return derive(root, 0) }

// Full returns the content of an object that has every field which a value can be invented for.
// CEL rules and webhooks are not consulted, so they may refuse it.
func Full(root *Schema) map[string]any { return derive(root, fullDepth) }

// Least returns a value for a field: its default, or one with only what its schema requires.
func Least(s *Schema) any { return value(s, -1) }

func derive(root *Schema, depth int) map[string]any {
	if root == nil {
		return map[string]any{}
	}
	own := *root
	own.Properties = maps.Clone(root.Properties)
	for _, name := range []string{"apiVersion", "kind", "metadata", "status"} {
		delete(own.Properties, name)
	}
	own.Required = append(slices.Clone(own.Required), "spec")
	return object(&own, depth)
}

func object(s *Schema, depth int) map[string]any {
	fields := map[string]any{}
	required := s.Required
	if branches := slices.Concat(s.OneOf, s.AnyOf); len(branches) > 0 {
		required, depth = slices.Concat(required, branches[0].Required), 0 // a further field may match a second branch
	}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		child, needed := s.Properties[name], slices.Contains(required, name) || int64(len(fields)) < ptr.Deref(s.MinProperties, 0)
		if !needed && (depth <= 0 || int64(len(fields)+len(required)) >= ptr.Deref(s.MaxProperties, math.MaxInt64)) {
			continue
		}
		if v := value(&child, depth-1); needed || len(Validate(&child, v)) == 0 {
			fields[name] = v
		}
	}
	if more := s.AdditionalProperties; more != nil && more.Schema != nil && (depth > 0 || ptr.Deref(s.MinProperties, 0) > 0) {
		fields[word] = value(more.Schema, depth-1)
	}
	if s.XEmbeddedResource {
		fields["apiVersion"], fields["kind"] = "v1", "ConfigMap"
	}
	return fields
}

func value(s *Schema, depth int) (v any) {
	switch {
	case s.Type != "object" && s.Default != nil && utiljson.Unmarshal(s.Default.Raw, &v) == nil,
		len(s.Enum) > 0 && utiljson.Unmarshal(s.Enum[0].Raw, &v) == nil:
		return v
	case s.XIntOrString || s.Type == "integer" || s.Type == "number":
		return number(s)
	case s.Type == "boolean":
		return true
	case s.Type == "string":
		return text(s)
	case s.Type == "array":
		items := []any{}
		for n := min(max(ptr.Deref(s.MinItems, 0), int64(min(depth+1, 1))), maxSize); n > 0 && s.Items != nil && s.Items.Schema != nil; n-- {
			items = append(items, value(s.Items.Schema, depth))
		}
		return items
	}
	return object(s, depth)
}

// number is 1, or the nearest that the bounds allow, so that a count of replicas stays small.
func number(s *Schema) any {
	low, high := ptr.Deref(s.Minimum, math.Inf(-1)), ptr.Deref(s.Maximum, math.Inf(1))
	if s.ExclusiveMinimum {
		low++
	}
	if s.ExclusiveMaximum {
		high--
	}
	n := min(max(ptr.Deref(s.MultipleOf, 1), low), high)
	if n != math.Trunc(n) && s.Type == "number" {
		return n
	}
	return int64(math.Ceil(n))
}

// formatted holds a value of each format. Names and addresses are those reserved for examples.
var formatted = map[string]string{
	"date-time": "2020-01-01T00:00:00Z", "date": "2020-01-01", "duration": "1m", "byte": "ZXhhbXBsZQ==", "uri": "https://example.invalid",
	"hostname": "example.invalid", "email": "user@example.invalid", "ipv4": "192.0.2.1", "ipv6": "2001:db8::1", "cidr": "192.0.2.0/24",
	"uuid": "00000000-0000-4000-8000-000000000000",
}

func text(s *Schema) string {
	plain := word + strings.Repeat("a", int(min(max(ptr.Deref(s.MinLength, 0)-int64(len(word)), 0), maxSize)))
	plain = cmp.Or(formatted[s.Format], plain[:max(min(int64(len(plain)), ptr.Deref(s.MaxLength, math.MaxInt64)), 0)])
	if pattern, err := syntax.Parse(s.Pattern, syntax.Perl); err == nil && s.Pattern != "" && len(Validate(s, plain)) > 0 {
		return matching(pattern)
	}
	return plain
}

// matching returns a short text that a pattern matches.
func matching(r *syntax.Regexp) string {
	switch r.Op {
	case syntax.OpLiteral:
		return string(r.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "a"
	case syntax.OpCharClass:
		for _, wanted := range "a1A" {
			for bounds := range slices.Chunk(r.Rune, 2) {
				if bounds[0] <= wanted && wanted <= bounds[1] {
					return string(wanted)
				}
			}
		}
		return string(r.Rune[:min(len(r.Rune), 1)])
	case syntax.OpCapture, syntax.OpPlus, syntax.OpAlternate:
		return matching(r.Sub[0])
	case syntax.OpRepeat:
		return strings.Repeat(matching(r.Sub[0]), r.Min)
	case syntax.OpConcat:
		var all strings.Builder
		for _, part := range r.Sub {
			all.WriteString(matching(part))
		}
		return all.String()
	}
	return ""
}
