package krm

import (
	"cmp"
	"fmt"
	"path"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/kio/kioutil"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/finding"
)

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

func (i Item) misplaced() error {
	return finding.Reject(finding.Function, i.At(), fmt.Sprintf("%s has path or index annotations that disagree, or an index that is no number", i),
		"set "+pathKeys[0]+" and "+pathKeys[1]+" alike, or only one of them; likewise the index")
}

// stored returns the item's tree without the annotations that runners keep for themselves.
func (i Item) stored() *yaml.Node {
	node := i.YNode()
	if annotations := Field(node, "metadata", "annotations"); annotations != nil {
		for n, key := range annotations.Content {
			if n%2 == 0 && strings.HasPrefix(key.Value, "internal.config.kubernetes.io/") {
				if node == i.YNode() {
					node = yaml.CopyYNode(node)
				}
				takeAnnotation(node, key.Value)
			}
		}
	}
	return node
}
