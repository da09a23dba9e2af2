package crdschema

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// KeywordKind is the way in which a keyword changes.
type KeywordKind int

// The kinds.
const (
	// Replaced is any change that no other kind describes.
	Replaced KeywordKind = iota
	// Widened is a bound, an enum or a list of required fields that allows all that it did.
	Widened
	// BoundNarrowed is a minimum or maximum that is new, or allows less.
	BoundNarrowed
	// RequiredAdded means that more fields are required.
	RequiredAdded
	// EnumAdded is an enum where there was none.
	EnumAdded
	// EnumNarrowed is an enum that has lost some of its values.
	EnumNarrowed
	// EnumRemoved means that there is no enum any more.
	EnumRemoved
)

// KeywordChange is a keyword of one field that is added, changed or removed.
type KeywordChange struct {
	Keyword string
	Kind    KeywordKind
	// From and To are nil where the keyword is absent.
	From, To json.RawMessage
	// Values are the names that RequiredAdded adds, or the JSON values that EnumNarrowed loses, in the schema's order.
	Values []string
}

// changedKeywords compares one field's two schemas. next is nil for a field that is removed.
func changedKeywords(oldSchema, nextSchema *Schema) (changes []KeywordChange) {
	old, next := ownKeywords(oldSchema), ownKeywords(nextSchema)
	if reflect.DeepEqual(old, next) {
		return nil
	}
	before, after := byKeyword(old), byKeyword(next)
	either := maps.Clone(before)
	maps.Copy(either, after)
	for _, keyword := range slices.Sorted(maps.Keys(either)) {
		c := KeywordChange{Keyword: keyword, From: before[keyword], To: after[keyword]}
		if !bytes.Equal(c.From, c.To) {
			c.Kind, c.Values = classify(c, &old, &next)
			changes = append(changes, c)
		}
	}
	return changes
}

// ownKeywords leaves out properties and items, which are fields of their own, and the description.
func ownKeywords(s *Schema) (own Schema) {
	if s != nil {
		own = *s
	}
	own.Properties, own.Items, own.Description = nil, nil, ""
	return own
}

func byKeyword(s Schema) (values map[string]json.RawMessage) {
	data, _ := json.Marshal(s) // it was read from JSON
	_ = json.Unmarshal(data, &values)
	return values
}

func classify(c KeywordChange, old, next *Schema) (kind KeywordKind, values []string) {
	switch c.Keyword {
	case "required":
		if added := without(next.Required, old.Required); len(added) > 0 {
			return RequiredAdded, added
		}
	case "enum":
		if c.From == nil {
			return EnumAdded, nil
		}
		if c.To == nil {
			return EnumRemoved, nil
		}
		if lost := without(enumValues(old.Enum), enumValues(next.Enum)); len(lost) > 0 {
			return EnumNarrowed, lost
		}
	case "minimum", "minLength", "minItems", "minProperties":
		if c.To != nil && (c.From == nil || parseBound(c.To) > parseBound(c.From)) {
			return BoundNarrowed, nil
		}
	case "maximum", "maxLength", "maxItems", "maxProperties":
		if c.To != nil && (c.From == nil || parseBound(c.To) < parseBound(c.From)) {
			return BoundNarrowed, nil
		}
	default:
		return Replaced, nil
	}
	return Widened, nil
}

func parseBound(data json.RawMessage) (n float64) {
	_ = json.Unmarshal(data, &n) // the schema's type holds it as a number
	return n
}

func enumValues(enum []apiextensionsv1.JSON) (texts []string) {
	for _, value := range enum {
		texts = append(texts, cmp.Or(string(value.Raw), "null"))
	}
	return texts
}

// without returns the items of list that others lacks.
func without(list, others []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(s string) bool { return slices.Contains(others, s) })
}
