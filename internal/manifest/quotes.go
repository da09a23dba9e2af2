package manifest

import (
	"bytes"
	"regexp"
	"slices"

	yamlnode "go.yaml.in/yaml/v3"

	"github.com/slipway-dev/slipway/internal/finding"
)

var (
	inCurly = regexp.MustCompile(`^[“”„‘’][^“”‘’]*[“”‘’]$`)
	// prose are the keys whose values people may well put in such quotes.
	prose = []string{"description", "displayName", "message", "reason"}
)

// CurlyQuotes warns of the first value in typographic quotes, as a blog or a word processor writes them. To YAML they are letters.
func (d Document) CurlyQuotes() []finding.Finding {
	if !bytes.ContainsAny(d.source, "“”‘’") {
		return nil
	}
	node := inCurlyQuotes(d.root())
	if node == nil {
		return nil
	}
	return []finding.Finding{finding.New(finding.Warning, finding.Syntax, "the typographic quotes of %s are part of the value", node.Value).
		At(d.position(node)).WithFix("replace them with plain ones, in all of the file; to keep them, put plain ones around them")}
}

func inCurlyQuotes(node *yamlnode.Node) *yamlnode.Node {
	if node == nil || node.Kind == yamlnode.ScalarNode && node.Style == 0 && inCurly.MatchString(node.Value) {
		return node
	}
	for i, child := range node.Content {
		if node.Kind == yamlnode.MappingNode && i%2 == 1 && slices.Contains(prose, node.Content[i-1].Value) {
			continue
		}
		if found := inCurlyQuotes(child); found != nil {
			return found
		}
	}
	return nil
}
