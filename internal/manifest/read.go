// Package manifest reads YAML and JSON as people save them, and remembers where each part came from.
package manifest

import (
	"bytes"
	"encoding/json"
	"regexp"
	"sync"
	"unicode/utf8"

	yamlnode "go.yaml.in/yaml/v3"

	"github.com/slipway-dev/slipway/internal/finding"
)

// Document is one non-empty document of a file.
type Document struct {
	// Pos is the document's first line.
	Pos finding.Position
	// JSON is its content, read as Kubernetes reads YAML.
	JSON []byte

	source []byte
	// parsed returns the source as a tree, which is made once, when a position is first wanted.
	parsed func() *yamlnode.Node
	// lineOf, if set, gives the line of the file for one of the source, which a template has rendered.
	lineOf func(int) int
}

// RenderedFrom returns the document with its places in the template that made it. lineOf maps the lines of the whole output to that template's.
func (d Document) RenderedFrom(lineOf func(int) int) Document {
	first := d.Pos.Line
	d.lineOf = func(line int) int { return lineOf(first + line - 1) }
	d.Pos.Line = lineOf(first)
	return d
}

// Text is the document as its file has it, with plain line ends.
func (d Document) Text() []byte { return d.source }

// ReadFile returns the documents of a file. Bad syntax is a finding.Invalid.
func ReadFile(path string) ([]Document, error) {
	data, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// ReadOne is ReadFile for a file that holds at most one document. An empty file gives an empty mapping.
func ReadOne(path string) (Document, error) {
	text, err := ReadText(path)
	if err != nil {
		return Document{}, err
	}
	return ParseOne(path, text)
}

// ParseOne is ReadOne for normalized text.
func ParseOne(path string, text []byte) (Document, error) {
	documents, err := Parse(path, text)
	switch {
	case err != nil:
		return Document{}, err
	case len(documents) == 0:
		return Document{Pos: finding.Position{File: path, Line: 1}, JSON: []byte("{}")}, nil
	case len(documents) > 1:
		return Document{}, finding.Reject(finding.Syntax, documents[1].Pos, "the file holds a second document", "merge the documents into one")
	}
	return documents[0], nil
}

var (
	separator  = regexp.MustCompile(`^---(\s|$)`)
	terminator = regexp.MustCompile(`^\.\.\.(\s|$)`)
)

// Parse returns the documents of normalized text, leaving out the empty ones.
func Parse(file string, text []byte) ([]Document, error) {
	return ParseAt(finding.Position{File: file, Line: 1}, text)
}

// ParseAt is Parse for text that starts further down in its file.
func ParseAt(pos finding.Position, text []byte) ([]Document, error) {
	if len(text) > MaxFileSize {
		return nil, tooLarge(pos.File)
	}
	sources, err := split(pos.File, pos.Line, text)
	if err != nil {
		return nil, err
	}
	var documents []Document
	size := 0
	for _, d := range sources {
		if err := d.convert(); err != nil {
			return nil, err
		}
		if size += len(d.JSON); size > MaxFileSize+2*len(text) {
			return nil, tooManyAliases(d.Pos)
		}
		if source := d.source; string(d.JSON) != "null" {
			d.parsed = sync.OnceValue(func() *yamlnode.Node { return parseTree(source) })
			documents = append(documents, d)
		}
	}
	return documents, nil
}

// split cuts text into documents. Comments and directives belong to the one that follows.
func split(file string, line int, text []byte) (documents []Document, err error) {
	start, startLine, offset, content := 0, line, 0, false
	flush := func() {
		if content {
			documents = append(documents, splitJSON(Document{Pos: finding.Position{File: file, Line: startLine}, source: text[start:offset]})...)
			start, startLine, content = offset, line, false
		}
	}
	for piece := range bytes.Lines(text) {
		if !utf8.Valid(piece) || bytes.IndexByte(piece, 0) >= 0 {
			return nil, NotUTF8(finding.Position{File: file, Line: line})
		}
		ends := terminator.Match(piece)
		if ends || separator.Match(piece) {
			flush()
		}
		offset, line = offset+len(piece), line+1
		if trimmed := bytes.TrimSpace(piece); ends {
			start, startLine = offset, line
		} else if len(trimmed) > 0 && trimmed[0] != '#' && piece[0] != '%' {
			content = true
		}
	}
	flush()
	return documents, nil
}

// splitJSON cuts a run of JSON objects, as jq writes them, into one document each. It returns anything else whole.
func splitJSON(whole Document) (documents []Document) {
	pos := whole.Pos
	for rest := whole.source; len(bytes.TrimSpace(rest)) > 0; {
		value := bytes.TrimLeft(rest, " \t\n")
		pos.Line += bytes.Count(rest[:len(rest)-len(value)], []byte("\n"))
		var object json.RawMessage
		if value[0] != '{' || json.NewDecoder(bytes.NewReader(value)).Decode(&object) != nil {
			return []Document{whole}
		}
		documents = append(documents, Document{Pos: pos, source: object})
		pos.Line += bytes.Count(object, []byte("\n"))
		rest = value[len(object):]
	}
	return documents
}
