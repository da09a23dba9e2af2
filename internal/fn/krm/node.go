package krm

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// Field returns the value at a path of keys, or nil.
func Field(node *yaml.Node, path ...string) *yaml.Node {
	for _, key := range path {
		at := indexOf(node, key)
		if at < 0 {
			return nil
		}
		node = node.Content[at+1]
	}
	return node
}

func indexOf(mapping *yaml.Node, key string) int {
	if mapping != nil && mapping.Kind == yaml.MappingNode {
		for i := 0; i < len(mapping.Content); i += 2 {
			if mapping.Content[i].Value == key {
				return i
			}
		}
	}
	return -1
}

// Text is a scalar as it is written. It is "" for anything else, and for null.
func Text(node *yaml.Node) string {
	if node == nil || node.Tag == yaml.NodeTagNull {
		return ""
	}
	return node.Value
}

// Ensure returns the mapping at a path of keys, putting one wherever something else is.
func Ensure(node *yaml.Node, path ...string) *yaml.Node {
	for _, key := range path {
		next := Field(node, key)
		if next == nil || next.Kind != yaml.MappingNode {
			next = put(node, key, &yaml.Node{Kind: yaml.MappingNode, Tag: yaml.NodeTagMap})
		}
		node = next
	}
	return node
}

// Set gives a key of a mapping a string, keeping the comments and the quotes of the one that it had.
func Set(mapping *yaml.Node, key, text string) {
	old, value := Field(mapping, key), String(text)
	if old != nil {
		dress(old, value, func(string) bool { return false })
	}
	put(mapping, key, value)
}

// SetAll is Set for several keys. New ones are added in order.
func SetAll(mapping *yaml.Node, values map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		Set(mapping, key, values[key])
	}
}

// Strings returns the scalars of a mapping as they are written, so that an unquoted 1.10 stays that.
func Strings(mapping *yaml.Node) map[string]string {
	values := map[string]string{}
	for i := 0; mapping != nil && mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		values[mapping.Content[i].Value] = Text(mapping.Content[i+1])
	}
	return values
}

// Upsert puts an element in the list at a key, in place of the first that it replaces or else at the end.
// It puts a list wherever something else is.
func Upsert(mapping *yaml.Node, key string, element *yaml.Node, replaces func(*yaml.Node) bool) {
	list := Field(mapping, key)
	if list == nil || list.Kind != yaml.SequenceNode || len(list.Content) == 0 { // [] is not a choice of style
		list = put(mapping, key, &yaml.Node{Kind: yaml.SequenceNode, Tag: yaml.NodeTagSeq})
	}
	if at := slices.IndexFunc(list.Content, replaces); at >= 0 {
		list.Content[at] = element
	} else {
		list.Content = append(list.Content, element)
	}
}

func put(mapping *yaml.Node, key string, value *yaml.Node) *yaml.Node {
	if at := indexOf(mapping, key); at >= 0 {
		mapping.Content[at+1] = value
		return value
	}
	if len(mapping.Content) == 0 { // {} is not a choice of style
		mapping.Style = 0
	}
	mapping.Content = append(mapping.Content, String(key), value)
	return value
}

func remove(mapping *yaml.Node, key string) (value *yaml.Node) {
	if at := indexOf(mapping, key); at >= 0 {
		value = mapping.Content[at+1]
		mapping.Content = slices.Delete(mapping.Content, at, at+2)
	}
	return value
}

func shallow(node *yaml.Node) *yaml.Node {
	copied := *node
	copied.Content = slices.Clone(node.Content)
	return &copied
}

// oldBooleans are strings to kyaml, and booleans to Kubernetes, which reads YAML 1.1.
var oldBooleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

var sexagesimal = regexp.MustCompile(`^[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?$`)

// String returns a scalar that every YAML reader takes for a string.
func String(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: yaml.NodeTagString, Value: text}
	// The encoder loses the blanks that start a block of text.
	if _, ambiguous := oldBooleans[text]; ambiguous || text == "<<" || strings.Contains(text, ":") && sexagesimal.MatchString(text) ||
		strings.Contains(text, "\n") && strings.ContainsAny(text[:1], " \t\n") {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

// valueOf is a scalar as Kubernetes reads it: a string, a bool, an integer, a float64 or nil.
func valueOf(node *yaml.Node) (value any) {
	switch node.ShortTag() {
	case yaml.NodeTagInt, yaml.NodeTagFloat, yaml.NodeTagBool, yaml.NodeTagNull:
		if node.Decode(&value) == nil {
			return value
		}
	}
	if value, ok := oldBooleans[node.Value]; ok && node.Style == 0 {
		return value
	}
	return node.Value
}

// keyOf is a key as JSON would have it.
func keyOf(node *yaml.Node) string {
	value := valueOf(node)
	if text, ok := value.(string); ok {
		return text
	}
	return fmt.Sprint(value)
}
