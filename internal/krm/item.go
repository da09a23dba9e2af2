// Package krm holds what configuration functions work on: objects as YAML trees, the files that they
// came from, and the ResourceList in which they travel. It writes back only what has changed.
package krm

import (
	"cmp"
	"path"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/kyaml/kio/kioutil"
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

// IsLocal reports whether the item is for tools, and not for a cluster.
func (i Item) IsLocal() bool {
	value := i.Annotation("config.kubernetes.io/local-config")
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

// The annotations of the protocol, each under its current key and its old one.
var (
	pathKeys  = [2]string{kioutil.PathAnnotation, "config.kubernetes.io/path"}
	indexKeys = [2]string{kioutil.IndexAnnotation, "config.kubernetes.io/index"}
	idKeys    = [2]string{kioutil.IdAnnotation, "config.k8s.io/id"}
)

// marks are the protocol's annotations, as one item has them.
type marks struct{ path, index, id [2]string }

// takeMarks removes them from a tree.
func takeMarks(node *yaml.Node) (m marks) {
	for n := range 2 {
		m.path[n], m.index[n], m.id[n] = takeAnnotation(node, pathKeys[n]), takeAnnotation(node, indexKeys[n]), takeAnnotation(node, idKeys[n])
	}
	return m
}

func takeAnnotation(node *yaml.Node, key string) string {
	metadata := Field(node, "metadata")
	annotations := Field(metadata, "annotations")
	value := remove(annotations, key)
	if value != nil && len(annotations.Content) == 0 {
		if remove(metadata, "annotations"); len(metadata.Content) == 0 {
			remove(node, "metadata")
		}
	}
	return Text(value)
}

// place gives an item the path and index that marks name. Of each pair, one that has changed counts.
func (i *Item) place(m marks) (ok bool) {
	pick := func(pair [2]string, before string) (string, bool) {
		if pair[0] == "" || pair[0] == before {
			return cmp.Or(pair[1], before), true
		}
		return pair[0], pair[1] == "" || pair[1] == before || pair[1] == pair[0]
	}
	file, pathsAgree := pick(m.path, i.Path)
	index, indexesAgree := pick(m.index, strconv.Itoa(i.Index))
	number, err := strconv.Atoi(index)
	if i.Path, i.Index = file, number; file != "" {
		i.Path = path.Clean(file)
	}
	return pathsAgree && indexesAgree && err == nil
}

// marked returns the item's tree with its place and an ID as annotations. The item itself stays as it is.
func (i Item) marked(id string) *yaml.Node {
	if i.Path == "" && id == "" {
		return i.YNode()
	}
	node := shallow(i.YNode())
	annotations := node
	for _, key := range []string{"metadata", "annotations"} {
		inner := Ensure(annotations, key)
		annotations = put(annotations, key, shallow(inner))
	}
	for _, n := range []int{1, 0} {
		if i.Path != "" {
			put(annotations, indexKeys[n], String(strconv.Itoa(max(i.Index, 0))))
			put(annotations, pathKeys[n], String(i.Path))
		}
		if id != "" {
			put(annotations, idKeys[n], String(id))
		}
	}
	return node
}

// each calls do for 0 to n-1 on all processors, and returns the error of the lowest that fails.
func each(n int, do func(int) error) error {
	var workers sync.WaitGroup
	count := min(n, runtime.GOMAXPROCS(0))
	failures := make([]error, count)
	for w := range count {
		workers.Go(func() {
			for i := w * n / count; i < (w+1)*n/count && failures[w] == nil; i++ {
				failures[w] = do(i)
			}
		})
	}
	workers.Wait()
	return cmp.Or(failures...)
}
