package krm

import (
	"maps"
	"slices"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/manifest"
)

// ConfigMap returns keys and values as the functionConfig that kpt makes of them.
func ConfigMap(kind string, data map[string]string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode}
	Set(node, "apiVersion", "v1")
	Set(node, "kind", kind)
	Set(Ensure(node, "metadata"), "name", "function-input")
	SetAll(Ensure(node, "data"), data)
	return node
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

// FromObject returns an object that is no file's own, such as one that kustomize built.
func FromObject(o manifest.Object) (Item, error) {
	data, err := o.MarshalJSON()
	if err != nil {
		return Item{}, err
	}
	node, err := parseTree(data)
	return Item{RNode: yaml.NewRNode(node), Source: o.Source, Index: Unplaced}, err
}

// Object is the reverse of FromObject.
func (i Item) Object() (o manifest.Object, err error) {
	if i.Source.JSON, err = JSON(i.stored()); err != nil {
		return o, err
	}
	return i.Source.Object()
}
