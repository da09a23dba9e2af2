package krm

import (
	"fmt"
	"hash/maphash"
	"regexp"
	"slices"
	"strconv"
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

// sameScalar also holds for a number that has only been through JavaScript, whose numbers are all float64.
func sameScalar(old, next *yaml.Node) bool {
	if old.Value == next.Value && old.Tag == next.Tag && old.Style == next.Style {
		return true
	}
	before, after := valueOf(old), valueOf(next)
	switch before.(type) {
	case int, int64, uint64, float64:
		number, err := strconv.ParseFloat(fmt.Sprint(before), 64)
		if _, isText := after.(string); err == nil && !isText && next.Value == strconv.FormatFloat(number, 'f', -1, 64) {
			return true
		}
	}
	return before == after
}

// keyOf is a key as JSON would have it.
func keyOf(node *yaml.Node) string {
	value := valueOf(node)
	if text, ok := value.(string); ok {
		return text
	}
	return fmt.Sprint(value)
}

var seed = maphash.MakeSeed()

// fingerprint changes with anything that would be written differently.
func fingerprint(node *yaml.Node) uint64 {
	type parts struct {
		kind                         yaml.Kind
		style                        yaml.Style
		tag, value, head, line, foot string
	}
	sum := maphash.Comparable(seed, parts{node.Kind, node.Style, node.ShortTag(), node.Value, node.HeadComment, node.LineComment, node.FootComment})
	for _, child := range node.Content {
		sum = maphash.Comparable(seed, [2]uint64{sum, fingerprint(child)})
	}
	return sum
}

// meaning changes only with the content: not with comments, styles or the order of keys.
func meaning(node *yaml.Node) uint64 {
	if node.Kind == yaml.ScalarNode {
		return maphash.String(seed, fmt.Sprintf("%#v", valueOf(node)))
	}
	sum := uint64(node.Kind)
	for i, child := range node.Content {
		if node.Kind != yaml.MappingNode {
			sum = maphash.Comparable(seed, [2]uint64{sum, meaning(child)})
		} else if i%2 == 1 {
			sum += maphash.Comparable(seed, [2]uint64{maphash.String(seed, keyOf(node.Content[i-1])), meaning(child)})
		}
	}
	return sum
}
