package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	yamlnode "go.yaml.in/yaml/v3"
	strictjson "sigs.k8s.io/json"

	"github.com/slipway-dev/slipway/internal/finding"
)

// Decode fills v from the document. A value of the wrong type is a finding.Invalid under rule.
func (d Document) Decode(rule finding.Rule, v any) error {
	err := json.Unmarshal(d.JSON, v)
	if err == nil {
		return nil
	}
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return finding.Reject(rule, d.At(), err.Error(), "correct the value")
	}
	field, fix := mismatch.Field, "correct the value"
	if field == "" {
		field = "the document"
	}
	if mismatch.Type.Kind() == reflect.String && (mismatch.Value == "number" || mismatch.Value == "bool") {
		fix = "put the value in quotes"
	}
	found := strings.NewReplacer("object", "mapping", "array", "list", "bool", "boolean").Replace(mismatch.Value)
	return finding.Reject(rule, d.At(strings.Split(mismatch.Field, ".")...),
		fmt.Sprintf("%s is a %s, but must be %s", field, found, describe(mismatch.Type)), fix)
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
	}
	return "a number"
}

var listIndex = regexp.MustCompile(`\[(\d+)\]`)

// DecodeStrict is Decode for slipway's own files, where an unknown or repeated key is a mistake.
func (d Document) DecodeStrict(rule finding.Rule, v any, fix string) error {
	if key := repeatedKey(d.root()); key != nil {
		return finding.Reject(rule, d.position(key), fmt.Sprintf("key %q is given twice", key.Value), "merge the two")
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

// At returns the position of the field with the given keys and list indexes, or of its nearest
// ancestor. Where a list's index is left out, the first item that has the next key is taken.
func (d Document) At(path ...string) finding.Position {
	node := d.root()
	if node == nil {
		return d.Pos
	}
	pos := d.position(node)
	for _, step := range path {
		key, value := child(node, step)
		if key == nil {
			break
		}
		pos, node = d.position(key), value
	}
	return pos
}

func child(node *yamlnode.Node, step string) (key, value *yamlnode.Node) {
	switch node.Kind {
	case yamlnode.MappingNode:
		for i := 0; i+1 < len(node.Content); i += 2 {
			if node.Content[i].Value == step {
				return node.Content[i], node.Content[i+1]
			}
		}
	case yamlnode.SequenceNode:
		for i, item := range node.Content {
			if step == strconv.Itoa(i) {
				return item, item
			}
			if key, value := child(item, step); key != nil && item.Kind == yamlnode.MappingNode && strings.Trim(step, "0123456789") != "" {
				return key, value
			}
		}
	}
	return nil, nil
}

func (d Document) root() *yamlnode.Node {
	var node yamlnode.Node
	if yamlnode.Unmarshal(d.source, &node) != nil || len(node.Content) == 0 {
		return nil
	}
	return node.Content[0]
}

func (d Document) position(node *yamlnode.Node) finding.Position {
	return finding.Position{File: d.Pos.File, Line: d.Pos.Line + node.Line - 1, Column: node.Column}
}
