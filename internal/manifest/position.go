package manifest

import (
	"cmp"
	"strconv"
	"strings"

	yamlnode "go.yaml.in/yaml/v3"

	"github.com/slipway-dev/slipway/internal/finding"
)

// At returns the position of the field with the given keys and list indexes, or of its nearest
// ancestor. Where a list's index is left out, the first item that has the next key is taken.
func (d Document) At(path ...string) finding.Position {
	if key, _, _ := d.find(path); key != nil {
		return d.position(key)
	}
	return d.Pos
}

// AtField is At for a path as Kubernetes prints it, such as spec.versions[0].name.
func (d Document) AtField(path string) finding.Position {
	return d.At(strings.FieldsFunc(path, func(r rune) bool { return strings.ContainsRune(".[]", r) })...)
}

// Literal returns a scalar as it is written, such as 4.10, which YAML reads as the number 4.1.
func (d Document) Literal(path ...string) (text string, ok bool) {
	if _, value, rest := d.find(path); value != nil && len(rest) == 0 && value.Kind == yamlnode.ScalarNode {
		return value.Value, true
	}
	return "", false
}

// find follows a path as far as it leads. Several steps may spell one key that has dots in it.
func (d Document) find(path []string) (key, value *yamlnode.Node, rest []string) {
	value = d.root()
	key = value
	for n := 1; value != nil && n <= len(path); n++ {
		if k, v := child(value, strings.Join(path[:n], ".")); k != nil {
			key, value, path, n = k, cmp.Or(v.Alias, v), path[n:], 0
		}
	}
	return key, value, path
}

func child(node *yamlnode.Node, step string) (key, value *yamlnode.Node) {
	switch node.Kind {
	case yamlnode.MappingNode:
		for i := 0; i+1 < len(node.Content); i += 2 {
			if node.Content[i].Value == step {
				return node.Content[i], node.Content[i+1]
			}
		}
		for i := 0; i+1 < len(node.Content); i += 2 {
			if node.Content[i].Tag == "!!merge" {
				return merged(node.Content[i+1], step)
			}
		}
	case yamlnode.SequenceNode:
		if i, err := strconv.ParseUint(step, 10, 31); err == nil {
			if int(i) < len(node.Content) {
				return node.Content[i], node.Content[i]
			}
			break
		}
		for _, item := range node.Content {
			if key, value := child(item, step); key != nil && item.Kind == yamlnode.MappingNode {
				return key, value
			}
		}
	}
	return nil, nil
}

// merged finds a key in what a merge key names: a mapping, or a list of them.
func merged(sources *yamlnode.Node, step string) (key, value *yamlnode.Node) {
	if sources = cmp.Or(sources.Alias, sources); sources.Kind == yamlnode.MappingNode {
		return child(sources, step)
	}
	for _, source := range sources.Content {
		if key, value = merged(source, step); key != nil {
			break
		}
	}
	return key, value
}

func (d Document) root() *yamlnode.Node {
	if d.parsed == nil {
		return parseTree(d.source)
	}
	return d.parsed()
}

func parseTree(source []byte) *yamlnode.Node {
	var node yamlnode.Node
	if yamlnode.Unmarshal(source, &node) != nil || len(node.Content) == 0 {
		return nil
	}
	return node.Content[0]
}

func (d Document) position(node *yamlnode.Node) finding.Position {
	if d.lineOf != nil {
		return finding.Position{File: d.Pos.File, Line: d.lineOf(node.Line)}
	}
	return finding.Position{File: d.Pos.File, Line: d.Pos.Line + node.Line - 1, Column: node.Column}
}
