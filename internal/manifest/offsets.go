package manifest

import (
	"regexp"
	"unicode/utf8"

	yamlnode "go.yaml.in/yaml/v3"
)

// lineBreak matches all that the YAML parser counts as the end of a line.
var lineBreak = regexp.MustCompile(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`)

// Offsets turns the lines and columns of parsed YAML into offsets in its text.
type Offsets struct {
	text       []byte
	lineStarts []int
}

// OffsetsIn indexes UTF-8 text that has no byte order mark.
func OffsetsIn(text []byte) Offsets {
	o := Offsets{text: text, lineStarts: []int{0}}
	for _, match := range lineBreak.FindAllIndex(text, -1) {
		o.lineStarts = append(o.lineStarts, match[1])
	}
	return o
}

// Of returns where a node starts, with its anchor or tag if it has one.
func (o Offsets) Of(node *yamlnode.Node) int {
	if node.Line > len(o.lineStarts) { // an empty value at the end of the text
		return len(o.text)
	}
	offset := o.lineStarts[max(node.Line, 1)-1]
	for range node.Column - 1 {
		_, size := utf8.DecodeRune(o.text[offset:])
		offset += size
	}
	return offset
}
