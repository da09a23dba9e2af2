// Package krm holds what configuration functions work on: objects as YAML trees, the files that they
// came from, and the ResourceList in which they travel. It writes back only what has changed.
package krm

import (
	"path"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// Unplaced is the index of an item that goes to the end of its file.
const Unplaced = -1

// Item is one object. Its place is kept beside the tree, and becomes annotations only on the wire.
type Item struct {
	*yaml.RNode
	// Path has slashes, and is relative to the package. It is empty for an item that has no file.
	Path  string
	Index int
	// Source is the document that the item was read from. It is empty for a generated one.
	Source manifest.Document

	// id is the ID that the item came in with, which its sender expects back.
	id string
	// slot is its number from 1 in the call that is under way, and 0 if the function made it.
	slot int
	text *original
}

func (i Item) String() string { return strings.TrimSpace(i.GetKind() + " " + i.GetName()) }

// Copy returns an item that can be changed without changing i.
func (i Item) Copy() Item {
	i.RNode = yaml.NewRNode(yaml.CopyYNode(i.YNode()))
	return i
}

// At is where a field of the item is written, as far as that is known.
func (i Item) At(field ...string) finding.Position { return i.Source.At(field...) }

// Annotation returns the value of one annotation, or "".
func (i Item) Annotation(key string) string {
	return Text(Field(i.YNode(), "metadata", "annotations", key))
}

// RemoveAnnotation also removes the annotations if that was the last.
func (i Item) RemoveAnnotation(key string) { takeAnnotation(i.YNode(), key) }

// LocalConfig is the annotation that IsLocal reads.
const LocalConfig = "config.kubernetes.io/local-config"

// IsLocal reports whether the item is for tools, and not for a cluster.
func (i Item) IsLocal() bool {
	value := i.Annotation(LocalConfig)
	return value != "" && value != "false"
}

// Group is the item's API group.
func (i Item) Group() string {
	if group, _, ok := strings.Cut(i.GetApiVersion(), "/"); ok {
		return group
	}
	return ""
}

// name identifies an item but for its namespace, which a later function may set.
func (i Item) name() string { return i.Group() + " " + i.String() }

// defaultPath is the file of a new item, as kpt names it.
func (i Item) defaultPath(dir string) string {
	return path.Join(dir, i.GetNamespace(), strings.ToLower(i.GetKind())+"_"+i.GetName()+".yaml")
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
