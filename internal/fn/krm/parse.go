package krm

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/manifest"
)

var errSeveral = errors.New("it holds several documents")

// parseTree reads one document, in YAML or JSON. Its aliases are still to be expanded.
func parseTree(text []byte) (*yaml.Node, error) {
	if json.Valid(text) {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		return fromJSON(decoder), nil
	}
	var document yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&document); err != nil {
		return nil, err
	}
	for {
		var next yaml.Node
		if err := decoder.Decode(&next); errors.Is(err, io.EOF) {
			break
		} else if err == nil && document.Content[0].Tag == yaml.NodeTagNull {
			document = next
		} else if err != nil || next.Content[0].Tag != yaml.NodeTagNull {
			return nil, errSeveral
		}
	}
	// The document's comments become its keys', since an item of a list is no document.
	root := document.Content[0]
	if last := len(root.Content) - 2; root.Kind == yaml.MappingNode && last >= 0 {
		if document.HeadComment != "" {
			root.Content[0].HeadComment = strings.TrimSuffix(document.HeadComment+"\n\n"+root.Content[0].HeadComment, "\n")
		}
		root.Content[last].FootComment = strings.Trim(root.Content[last].FootComment+"\n\n"+document.FootComment, "\n")
	}
	return root, nil
}

// parseObject is parseTree with the aliases expanded.
func parseObject(text []byte) (*yaml.Node, error) {
	node, err := parseTree(text)
	if err != nil {
		return nil, err
	}
	return node, expand(node)
}

// Parse reads a value that is written as YAML in a string.
func Parse(text string) (*yaml.Node, error) { return parseObject([]byte(text)) }

// expand replaces aliases by what they stand for, so that a change to one place changes no other.
func expand(node *yaml.Node) error {
	anchored, err := inspect(node, 0)
	if err != nil || !anchored {
		return err
	}
	if manifest.ExpandsTooFar(node) {
		return errors.New("its aliases expand to more than the limit")
	}
	*node = *unaliased(node)
	return nil
}

// inspect reports whether a tree has aliases, and refuses one that functions would not all read alike.
func inspect(node *yaml.Node, depth int) (aliased bool, err error) {
	if depth > manifest.MaxDepth {
		return false, fmt.Errorf("it nests deeper than the limit of %d levels", manifest.MaxDepth)
	}
	keys := map[string]bool{}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			if keys[child.Value] {
				return false, fmt.Errorf("key %q is given twice", child.Value)
			}
			keys[child.Value] = true
		}
		below, err := inspect(child, depth+1)
		if aliased = aliased || below; err != nil {
			return false, err
		}
	}
	return aliased || node.Kind == yaml.AliasNode || node.Tag == yaml.MergeTag, nil
}

func unaliased(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return unaliased(node.Alias)
	}
	copied := *node
	copied.Anchor, copied.Content = "", nil
	for _, child := range node.Content {
		copied.Content = append(copied.Content, unaliased(child))
	}
	if at := indexOf(&copied, "<<"); at >= 0 && copied.Content[at].Tag == yaml.MergeTag {
		sources := []*yaml.Node{remove(&copied, "<<")}
		if sources[0].Kind == yaml.SequenceNode {
			sources = sources[0].Content
		}
		for _, source := range sources {
			for i := 0; i+1 < len(source.Content); i += 2 {
				if indexOf(&copied, source.Content[i].Value) < 0 {
					copied.Content = append(copied.Content, source.Content[i], source.Content[i+1])
				}
			}
		}
	}
	return &copied
}
