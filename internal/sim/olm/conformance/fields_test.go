package conformance

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// compact is a value's JSON, with sorted keys.
func compact(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err) // all values here came from JSON
	}
	return strings.TrimSpace(text.String())
}

// merge returns a patched copy.
func merge(base, patch fields) fields {
	merged := fields{}
	overlay(merged, base)
	overlay(merged, patch)
	return merged
}

func overlay(target, patch fields) {
	for key, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(target, key)
		case fields:
			old, _ := target[key].(fields)
			if old == nil {
				old = fields{}
			}
			overlay(old, value)
			target[key] = old
		default:
			target[key] = value
		}
	}
}

// at follows keys and indexes that are joined by dots. The last key may have dots of its own.
func at(value any, path string) any {
	first, rest, more := strings.Cut(path, ".")
	var next any
	switch value := value.(type) {
	case fields:
		if whole, ok := value[path]; ok {
			return whole
		}
		next = value[first]
	case []any:
		if i, err := strconv.Atoi(first); err == nil && i < len(value) {
			next = value[i]
		}
	}
	if more {
		return at(next, rest)
	}
	return next
}

// mismatch says how got lacks something of want, whose keys are paths. Each element of a wanted
// list must match some element, null means absent, and in a string * stands for any text.
func mismatch(got, want any) string {
	switch want := want.(type) {
	case fields:
		for _, path := range slices.Sorted(maps.Keys(want)) {
			if problem := mismatch(at(got, path), want[path]); problem != "" {
				return path + ": " + problem
			}
		}
		return ""
	case []any:
		elements, _ := got.([]any)
		for _, wanted := range want {
			if !slices.ContainsFunc(elements, func(e any) bool { return mismatch(e, wanted) == "" }) {
				return fmt.Sprintf("no %s in %s", compact(wanted), compact(got))
			}
		}
		return ""
	case string:
		if text, ok := got.(string); ok && glob(want, text) {
			return ""
		}
	}
	return unless(compact(got) == compact(want), fmt.Sprintf("is %s, not %s", compact(got), compact(want)))
}

// glob matches text against a pattern in which * is any text, slashes included.
func glob(pattern, text string) bool {
	head, tail, wild := strings.Cut(pattern, "*")
	text, ok := strings.CutPrefix(text, head)
	if !ok || !wild {
		return ok && text == ""
	}
	for i := range len(text) + 1 {
		if glob(tail, text[i:]) {
			return true
		}
	}
	return false
}

// pick returns the parts of a value that a shape names, with every string cleaned. In a shape, null takes
// a value whole, and a list takes each element by its one shape and sorts them. Of nothing, it returns nil.
func pick(value, shape any, clean func(string) string) any {
	switch value := value.(type) {
	case fields:
		wanted, _ := shape.(fields)
		picked := fields{}
		for key, part := range value {
			if inner, ok := wanted[key]; ok || wanted == nil {
				if part = pick(part, inner, clean); part != nil {
					picked[clean(key)] = part
				}
			}
		}
		if len(picked) == 0 && wanted != nil {
			return nil
		}
		return picked
	case []any:
		if len(value) == 0 {
			return nil
		}
		each, sorted := shape.([]any)
		if !sorted {
			each = []any{nil}
		}
		var picked []any
		for _, element := range value {
			picked = append(picked, pick(element, each[0], clean))
		}
		if sorted {
			slices.SortFunc(picked, func(a, b any) int { return strings.Compare(compact(a), compact(b)) })
		}
		return picked
	case string:
		return clean(value)
	}
	return value
}

// A wait that matched too readily would let every scenario pass.
func TestMismatch(t *testing.T) {
	var got fields
	must(t, yaml.Unmarshal([]byte(`{labels: {olm.owner: a}, status: {ready: 1, conditions: [{type: A, message: no such package}, {type: B}]}}`), &got))
	for text, matches := range map[string]bool{
		`{labels.olm.owner: a, status.ready: 1, spec: null}`:    true,
		`{status.conditions: [{type: B}, {message: "*such*"}]}`: true,
		`{status.conditions.1.type: B}`:                         true,
		`{status.conditions.0.type: B}`:                         false,
		`{status.conditions: [{type: B, message: "*"}]}`:        false,
		`{status.conditions: [{message: "*such"}]}`:             false,
		`{status.ready: "1"}`:                                   false,
		`{status: null}`:                                        false,
		`{spec: {size: 1}}`:                                     false,
	} {
		var want fields
		must(t, yaml.Unmarshal([]byte(text), &want))
		if problem := mismatch(got, want); (problem == "") != matches {
			t.Errorf("%s: the mismatch is %q", text, problem)
		}
	}
}
