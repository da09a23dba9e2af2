package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	yamlnode "go.yaml.in/yaml/v3"
	strictjson "sigs.k8s.io/json"

	"github.com/slipway-dev/slipway/internal/finding"
)

// Decode fills v from the document. A value of the wrong type is a finding.Invalid under rule.
func (d Document) Decode(rule finding.Rule, v any) error {
	if path, message, fix := Unmarshal(d.JSON, v); message != "" {
		return finding.Reject(rule, d.At(path...), message, fix)
	}
	return nil
}

// Unmarshal fills v from JSON. If it cannot, it says where, why and what to do.
func Unmarshal(data []byte, v any) (path []string, message, fix string) {
	err := json.Unmarshal(data, v)
	if err == nil {
		return nil, "", ""
	}
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return nil, err.Error(), "correct the value"
	}
	path = pathOf(data, mismatch)
	field, fix := cmp.Or(strings.Join(path, "."), "the document"), "correct the value"
	if mismatch.Type.Kind() == reflect.String && (mismatch.Value == "number" || mismatch.Value == "bool") {
		fix = "put the value in quotes"
	}
	found := strings.NewReplacer("object", "mapping", "array", "list", "bool", "boolean").Replace(mismatch.Value)
	return path, fmt.Sprintf("%s is a %s, but must be %s", field, found, describe(mismatch.Type)), fix
}

// pathOf returns the keys and list indexes that lead to a value of the wrong type. The error's own
// Field names embedded Go types, and leaves out map keys and indexes; its Offset is wrong below
// a type that decodes itself. So the offset counts only where the field bears it out.
func pathOf(data []byte, mismatch *json.UnmarshalTypeError) []string {
	fields := slices.DeleteFunc(strings.Split(mismatch.Field, "."), func(s string) bool { return s == "" || 'A' <= s[0] && s[0] <= 'Z' })
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	path, _ := pathAt(decoder, mismatch.Offset)
	rest := fields
	for _, step := range path {
		if len(rest) > 0 && strings.EqualFold(step, rest[0]) {
			rest = rest[1:]
		}
	}
	if len(rest) > 0 {
		return fields
	}
	return path
}

// pathAt reads one value, and returns the path in it to the first token that reaches offset.
func pathAt(decoder *json.Decoder, offset int64) (path []string, found bool) {
	token, err := decoder.Token()
	if err != nil || decoder.InputOffset() >= offset {
		return nil, true
	}
	if _, opens := token.(json.Delim); !opens {
		return nil, false
	}
	for i := 0; decoder.More(); i++ {
		step := strconv.Itoa(i)
		if token == json.Delim('{') {
			key, _ := decoder.Token() // the next read fails too
			step, _ = key.(string)
		}
		if path, found = pathAt(decoder, offset); found {
			return append([]string{step}, path...), true
		}
	}
	_, _ = decoder.Token() // the closing bracket
	return nil, false
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "a mapping"
	case reflect.Int, reflect.Int32, reflect.Int64:
		return "a whole number"
	}
	return "a number"
}

var listIndex = regexp.MustCompile(`\[(\d+)\]`)

// DecodeStrict is Decode for slipway's own files, where an unknown or repeated key is a mistake.
func (d Document) DecodeStrict(rule finding.Rule, v any, fix string) error {
	if err := d.CheckKeys(rule); err != nil {
		return err
	}
	if err := d.Decode(rule, v); err != nil {
		return err
	}
	unknown, _ := strictjson.UnmarshalStrict(d.JSON, reflect.New(reflect.TypeOf(v).Elem()).Interface(), strictjson.DisallowUnknownFields)
	var invalid finding.Invalid
	for _, err := range unknown {
		if field, ok := errors.AsType[strictjson.FieldError](err); ok {
			path := strings.Split(listIndex.ReplaceAllString(field.FieldPath(), ".$1"), ".")
			invalid = append(invalid, finding.New(finding.Error, rule, "unknown key %q", field.FieldPath()).At(d.At(path...)).WithFix("%s", fix))
		}
	}
	if invalid != nil {
		return invalid
	}
	return nil
}

// CheckKeys returns a finding.Invalid under rule if a mapping has the same key twice.
func (d Document) CheckKeys(rule finding.Rule) error {
	if key := repeatedKey(d.root()); key != nil {
		return finding.Reject(rule, d.position(key), fmt.Sprintf("key %q is given twice", key.Value), "merge the two")
	}
	return nil
}

func repeatedKey(node *yamlnode.Node) *yamlnode.Node {
	if node == nil {
		return nil
	}
	seen := map[string]bool{}
	for i, child := range node.Content {
		if node.Kind == yamlnode.MappingNode && i%2 == 0 {
			if seen[child.Value] {
				return child
			}
			seen[child.Value] = true
		}
		if key := repeatedKey(child); key != nil {
			return key
		}
	}
	return nil
}
