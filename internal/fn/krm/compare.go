package krm

import (
	"fmt"
	"hash/maphash"
	"strconv"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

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
