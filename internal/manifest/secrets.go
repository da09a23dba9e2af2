package manifest

import (
	"bytes"
	"slices"
	"strings"

	yamlnode "go.yaml.in/yaml/v3"

	"github.com/slipway-dev/slipway/internal/finding/redact"
)

// lastApplied is the annotation in which kubectl repeats a whole object.
const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// LearnSecrets tells redact the values of the Secrets in a file's text. Text that does not parse has none.
func LearnSecrets(text []byte) {
	if !bytes.Contains(text, []byte("Secret")) {
		return
	}
	documents, _ := Parse("", Normalize(text))
	for _, d := range documents {
		redact.Learn(redact.SecretValues(d.JSON)...)
	}
}

// HideSecrets returns YAML or JSON with a mask for each value of a Secret, however short or however folded.
// Every line stays in its place.
func HideSecrets(text string) string {
	if !strings.Contains(text, "Secret") {
		return text
	}
	body := strings.TrimPrefix(text, "\ufeff")
	var nodes []*yamlnode.Node
	secret := map[*yamlnode.Node]bool{}
	decoder := yamlnode.NewDecoder(strings.NewReader(body))
	for {
		var document yamlnode.Node
		if decoder.Decode(&document) != nil {
			break
		}
		nodes = appendInOrder(nodes, &document)
	}
	for _, node := range nodes {
		for _, value := range secretValues(node) {
			for _, part := range appendInOrder(nil, value) {
				secret[part] = true
			}
		}
	}

	offsets := OffsetsIn([]byte(body))
	var out strings.Builder
	out.WriteString(text[:len(text)-len(body)])
	done := 0
	for i, node := range nodes {
		if !secret[node] || node.Kind != yamlnode.ScalarNode || node.Value == "" {
			continue
		}
		// The parser does not say where a value ends, so it is taken to reach to whatever comes next.
		start, end := max(offsets.Of(node), done), len(body)
		if i+1 < len(nodes) {
			end = max(offsets.Of(nodes[i+1]), start)
		}
		out.WriteString(body[done:start])
		out.WriteString(maskLines(body[start:end]))
		done = end
	}
	out.WriteString(body[done:])
	return out.String()
}

// appendInOrder adds a tree's nodes in the order of their text.
func appendInOrder(nodes []*yamlnode.Node, node *yamlnode.Node) []*yamlnode.Node {
	nodes = append(nodes, node)
	for _, child := range node.Content {
		nodes = appendInOrder(nodes, child)
	}
	return nodes
}

// secretValues returns the nodes that hold the values of a Secret, or nothing for any other node.
func secretValues(node *yamlnode.Node) (values []*yamlnode.Node) {
	if member(node, "kind").Value != "Secret" {
		return nil
	}
	for _, field := range []string{"data", "stringData"} {
		for pair := range slices.Chunk(member(node, field).Content, 2) {
			values = append(values, unaliased(pair[len(pair)-1]))
		}
	}
	annotations := member(member(node, "metadata"), "annotations")
	return append(values, member(annotations, lastApplied))
}

// member returns the value of a mapping's key, or an empty node.
func member(node *yamlnode.Node, key string) *yamlnode.Node {
	if node.Kind == yamlnode.MappingNode {
		for pair := range slices.Chunk(node.Content, 2) {
			if pair[0].Value == key {
				return unaliased(pair[1])
			}
		}
	}
	return &yamlnode.Node{}
}

func unaliased(node *yamlnode.Node) *yamlnode.Node {
	if node.Kind == yamlnode.AliasNode {
		return node.Alias
	}
	return node
}

// maskLines replaces the content of each line, and keeps the space and the punctuation around it.
func maskLines(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		content := strings.TrimLeft(line, " \t")
		out.WriteString(line[:len(line)-len(content)])
		value := strings.TrimRight(content, " \t\r\n,{}[]-")
		if value != "" {
			out.WriteString(redact.Mask)
		}
		out.WriteString(content[len(value):])
	}
	return out.String()
}
