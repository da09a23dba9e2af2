package engine

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"

	yamlnode "go.yaml.in/yaml/v3"

	"github.com/slipway-dev/slipway/internal/manifest"
)

// The YAML libraries make a float of an integer that is beyond 64 bits. So such an integer passes through
// them as a string, which two control characters mark. These match that string as JSON and as YAML write it.
var (
	markedInJSON = regexp.MustCompile(`"\\u0000\\u0007(-?[0-9]+)"`)
	markedInYAML = regexp.MustCompile(`"\\0\\a(-?[0-9]+)"`)
)

// markHuge returns a number as a marked string, in JSON and YAML alike, or nil if an int64 holds it.
func markHuge(number []byte) []byte {
	if !isLongInteger(number) {
		return nil
	}
	if _, err := strconv.ParseInt(string(number), 10, 64); err == nil {
		return nil
	}
	return slices.Concat([]byte(`"\u0000\u0007`), number, []byte(`"`))
}

// unmark turns the marked strings in a library's output back into numbers.
func unmark(text []byte, marked *regexp.Regexp) []byte {
	return marked.ReplaceAll(text, []byte("$1"))
}

// exactJSON returns a YAML document as JSON in which every integer has its digits.
func exactJSON(d manifest.Document) ([]byte, error) {
	// A document that has a rounded integer has a number this large, so the others need no second look.
	const beyondInt64 = 9e18
	suspect := false
	replaceNumbers(d.JSON, func(text []byte) []byte {
		number, _ := strconv.ParseFloat(string(text), 64)
		suspect = suspect || number > beyondInt64 || number < -beyondInt64
		return nil
	})
	var tree yamlnode.Node
	if !suspect || yamlnode.Unmarshal(d.Text(), &tree) != nil {
		return d.JSON, nil
	}
	text := d.Text()
	offsets := manifest.OffsetsIn(text)
	var marked []byte
	done := 0
	for _, node := range plainValues(&tree) {
		with := markHuge([]byte(node.Value))
		if with == nil {
			continue
		}
		start := offsets.Of(node)
		start += bytes.Index(text[start:], []byte(node.Value)) // an anchor may come first
		marked = append(append(marked, text[done:start]...), with...)
		done = start + len(node.Value)
	}
	again, err := manifest.ParseOne(d.Pos.File, append(marked, text[done:]...))
	return unmark(again.JSON, markedInJSON), err
}

// plainValues returns the scalars that have neither quotes nor a tag, and are no keys, in their order.
func plainValues(node *yamlnode.Node) (values []*yamlnode.Node) {
	if node.Kind == yamlnode.ScalarNode && node.Style == 0 {
		return []*yamlnode.Node{node}
	}
	for i, child := range node.Content {
		if node.Kind != yamlnode.MappingNode || i%2 == 1 {
			values = append(values, plainValues(child)...)
		}
	}
	return values
}
