package manifest

import (
	"errors"
	"fmt"

	yamlnode "go.yaml.in/yaml/v3"

	"github.com/slipway-dev/slipway/internal/finding"
)

const (
	// MaxFileSize is the most that one file may hold, with its aliases expanded. The largest real CRDs are a tenth of it.
	MaxFileSize = 32 << 20
	// MaxDepth is how deep mappings and lists may nest. The deepest real CRDs reach a tenth of it.
	MaxDepth = 500
)

// limitError marks a finding.Invalid about input that is unsafe to hand to any other parser.
type limitError struct{ error }

func (e limitError) Unwrap() error { return e.error }

// IsOverLimit reports whether err says that input is too large or too deep.
func IsOverLimit(err error) bool { return errors.As(err, &limitError{}) }

func tooLarge(file string) error {
	return limitError{finding.Reject(finding.Syntax, finding.Position{File: file},
		fmt.Sprintf("the file is larger than the limit of %d MiB", MaxFileSize>>20), "split it, or move it out of the manifests")}
}

// TooDeep is the error for a document past MaxDepth.
func TooDeep(pos finding.Position) error {
	return limitError{finding.Reject(finding.Syntax, pos, fmt.Sprintf("the document nests deeper than the limit of %d levels", MaxDepth), "flatten it")}
}

func tooManyAliases(pos finding.Position) error {
	return limitError{finding.Reject(finding.Syntax, pos, "the aliases expand to more than the limit", "write the values out, or repeat fewer of them")}
}

// ExpandsTooFar reports whether a tree would be past MaxFileSize with its aliases replaced.
func ExpandsTooFar(node *yamlnode.Node) bool {
	return expandedSize(node, map[*yamlnode.Node]int{}) > MaxFileSize
}

// expandedSize estimates a node's bytes once its aliases are replaced, stopping just past the limit.
// The YAML decoder's own guard counts nodes, and so lets a long string be repeated without end.
func expandedSize(node *yamlnode.Node, anchors map[*yamlnode.Node]int) int {
	if node.Kind == yamlnode.AliasNode {
		if size, complete := anchors[node.Alias]; complete {
			return size
		}
		return MaxFileSize + 1 // the anchor contains itself
	}
	size := len(node.Value) + 1
	for _, child := range node.Content {
		size = min(size+expandedSize(child, anchors), MaxFileSize+1)
	}
	if node.Anchor != "" {
		anchors[node] = size
	}
	return size
}
