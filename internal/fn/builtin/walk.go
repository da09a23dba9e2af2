package builtin

import (
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// field is a value in an object.
type field struct {
	// key is nil for an element of a list.
	key, value *yaml.Node
	// path is written as spec.containers[0].image.
	path string
}

// fieldsOf returns every value below a node, each before those that it holds.
func fieldsOf(node *yaml.Node) (all []field) {
	var walk func(node *yaml.Node, path string)
	walk = func(node *yaml.Node, path string) {
		for i, child := range node.Content {
			f := field{value: child}
			switch {
			case node.Kind == yaml.SequenceNode:
				f.path = fmt.Sprintf("%s[%d]", path, i)
			case i%2 == 1:
				f.key = node.Content[i-1]
				f.path = strings.TrimPrefix(path+"."+f.key.Value, ".")
			default:
				continue
			}
			all = append(all, f)
			walk(child, f.path)
		}
	}
	walk(node, "")
	return all
}

func (f field) isScalar() bool { return f.value.Kind == yaml.ScalarNode }

// isList reports whether it is a list that has a key.
func (f field) isList() bool { return f.key != nil && f.value.Kind == yaml.SequenceNode }

// comment puts a comment at the end of the field's line, which for a list in block style is that of its key.
func (f field) comment(text string) {
	if f.isList() && len(f.value.Content) > 0 && f.value.Style&yaml.FlowStyle == 0 {
		f.key.LineComment = "# " + text
		return
	}
	f.value.LineComment = "# " + text
}

// valuesOf returns those of a list's elements, sorted.
func valuesOf(list *yaml.Node) (values []string) {
	for _, element := range list.Content {
		values = append(values, element.Value)
	}
	slices.Sort(values)
	return values
}

// retype gives a scalar a text, which is a number or a boolean if it reads as one and the scalar has no quotes.
func retype(scalar *yaml.Node, text string) {
	scalar.Value, scalar.Tag = text, ""
	if text == "" {
		scalar.Style = yaml.DoubleQuotedStyle
	}
	scalar.Tag = scalar.ShortTag()
}
