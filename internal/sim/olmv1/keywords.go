package olmv1

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

const orNewVersion = ", or make the change in a new version, with a conversion webhook"

// differences compares one field's two schemas, leaving its properties and items aside.
// Only a few keywords may change at all, and those only so as to allow more.
func differences(old, next schema) (changes []change) {
	for _, s := range []*schema{&old, &next} {
		s.Properties, s.Items, s.Description = nil, nil, ""
	}
	if reflect.DeepEqual(old, next) {
		return nil
	}
	before, after := keywords(old), keywords(next)
	all := maps.Clone(before)
	maps.Copy(all, after)
	for _, keyword := range slices.Sorted(maps.Keys(all)) {
		from, to := before[keyword], after[keyword]
		if bytes.Equal(from, to) {
			continue
		}
		c := change{what: describe(keyword, from, to), fix: "leave " + keyword + " as it was" + orNewVersion, detail: string(from) + " " + string(to), at: []string{keyword}}
		switch keyword {
		case "required":
			added := without(next.Required, old.Required)
			if len(added) == 0 {
				continue
			}
			c.what, c.fix, c.detail = "now requires "+strings.Join(added, ", "), "make the field optional"+orNewVersion, ""
		case "enum":
			if dropped := without(values(old.Enum), values(next.Enum)); len(dropped) > 0 && to != nil {
				c.what, c.detail = "no longer allows "+strings.Join(dropped, ", "), ""
			} else if from != nil && to != nil {
				continue
			}
		case "minimum", "minLength", "minItems", "minProperties":
			if to == nil || from != nil && number(to) <= number(from) {
				continue
			}
		case "maximum", "maxLength", "maxItems", "maxProperties":
			if to == nil || from != nil && number(to) >= number(from) {
				continue
			}
		case "type", "default", "pattern", "nullable":
		case "additionalProperties", "allOf", "anyOf", "oneOf", "not":
			c.fix = "leave all that is below " + keyword + " as it was, descriptions too" + orNewVersion
		default:
			c.fix = "OLM v1 refuses every change that it cannot classify: " + c.fix
		}
		changes = append(changes, c)
	}
	return changes
}

func keywords(s schema) (values map[string]json.RawMessage) {
	data, _ := json.Marshal(s) // it was read from JSON
	_ = json.Unmarshal(data, &values)
	return values
}

func describe(keyword string, from, to json.RawMessage) string {
	const longest = 60
	brief := len(from) <= longest && len(to) <= longest
	switch {
	case from == nil && brief:
		return fmt.Sprintf("gains %s: %s", keyword, to)
	case to == nil && brief:
		return fmt.Sprintf("loses %s: %s", keyword, from)
	case from == nil:
		return "gains " + keyword
	case to == nil:
		return "loses " + keyword
	case brief:
		return fmt.Sprintf("changes its %s from %s to %s", keyword, from, to)
	}
	return "changes its " + keyword
}

func number(data json.RawMessage) (n float64) {
	_ = json.Unmarshal(data, &n) // a bound, which the schema's type holds as a number
	return n
}

func values(enum []apiextensionsv1.JSON) (texts []string) {
	for _, value := range enum {
		texts = append(texts, cmp.Or(string(value.Raw), "null"))
	}
	return texts
}

// without returns, in order, the items of list that others lacks.
func without(list, others []string) []string {
	return slices.DeleteFunc(slices.Sorted(slices.Values(list)), func(s string) bool { return slices.Contains(others, s) })
}
