// Package manifest reads YAML and JSON as people save them, and remembers where each part came from.
package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	yamlnode "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/yamljson"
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
}

// ReadText returns a file as UTF-8 with no byte order mark and plain line ends.
func ReadText(path string) ([]byte, error) {
	data, err := ReadBytes(path)
	if err != nil {
		return nil, err
	}
	return Normalize(data), nil
}

// ReadBytes returns a file as it is, unless it is past MaxFileSize.
func ReadBytes(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, cmp.Or(BrokenLink(path), err)
	}
	defer file.Close()
	return ReadAll(path, file)
}

// ReadAll is ReadBytes for a stream.
func ReadAll(name string, r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxFileSize {
		return nil, tooLarge(name)
	}
	return data, nil
}

// Normalize decodes text that starts with a byte order mark, and turns CRLF and CR into LF.
func Normalize(data []byte) []byte {
	if decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil {
		data = decoded
	}
	for _, end := range []string{"\r\n", "\r", "\n\ufeff"} { // the last is left by joining files that each had a mark
		data = bytes.ReplaceAll(data, []byte(end), []byte("\n"))
	}
	return data
}

// SavedLike gives text the line ends and the byte order mark of the original. UTF-16 becomes plain UTF-8, which more tools read.
func SavedLike(original, text []byte) []byte {
	if bytes.Contains(original, []byte("\r\n")) || bytes.Contains(original, []byte("\r\x00\n")) {
		text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	}
	if bytes.HasPrefix(original, []byte("\ufeff")) {
		text = append([]byte("\ufeff"), text...)
	}
	return text
}

// HasExtension reports whether a file is named as YAML or JSON.
func HasExtension(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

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

// NotUTF8 is the error for text in another encoding, with no byte order mark to say which.
func NotUTF8(pos finding.Position) error {
	return finding.Reject(finding.Syntax, pos, "the text is not UTF-8", "save the file as UTF-8")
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

func (d *Document) convert() (err error) {
	// JSON may be indented with tabs and hold escapes that YAML refuses.
	if d.JSON = bytes.TrimSpace(d.source); !json.Valid(d.JSON) {
		if d.JSON, err = d.fromYAML(); err != nil {
			return err
		}
	}
	if depth(d.JSON) > MaxDepth {
		return TooDeep(d.Pos)
	}
	return nil
}

func (d *Document) fromYAML() ([]byte, error) {
	if data, ok := yamljson.Append(nil, d.source); ok {
		return data, nil
	}
	var node yamlnode.Node
	decoder := yamlnode.NewDecoder(bytes.NewReader(d.source))
	parsed := decoder.Decode(&node) == nil
	if parsed && ExpandsTooFar(&node) {
		return nil, tooManyAliases(d.Pos)
	}
	data, err := yaml.YAMLToJSON(d.source)
	if err != nil {
		return nil, d.explain(err)
	}
	// The conversion stops without a word where the first value ends.
	if parsed && !errors.Is(decoder.Decode(&yamlnode.Node{}), io.EOF) {
		return nil, finding.Reject(finding.Syntax, d.At(), "invalid YAML: more text follows the value that starts here, and would be lost",
			"indent the top-level keys alike, or put --- between documents")
	}
	return data, nil
}

var (
	yamlError    = regexp.MustCompile(`line (\d+): (.*)`)
	noBreakSpace = regexp.MustCompile(`(?m)^ *(-|[^\s#]+:)?\x{a0}`)
)

// explain gives an error of the YAML library its line in the file, and a fix.
func (d *Document) explain(err error) error {
	switch {
	case strings.Contains(err.Error(), "excessive aliasing"):
		return tooManyAliases(d.Pos)
	case strings.Contains(err.Error(), "exceeded max depth"):
		return TooDeep(d.Pos)
	}
	if at := noBreakSpace.FindIndex(d.source); at != nil {
		pos := d.Pos
		pos.Line += bytes.Count(d.source[:at[0]], []byte("\n"))
		return finding.Reject(finding.Syntax, pos, "invalid YAML: the line has a no-break space, as text copied from a web page may", "replace it with a plain space")
	}
	pos, message := d.Pos, strings.TrimPrefix(err.Error(), "yaml: ")
	fix := "correct the YAML on this line or just above it"
	if strings.HasPrefix(message, "invalid map key") || strings.HasPrefix(message, "unsupported map key") {
		message, fix = "a key is not plain text, as happens with a {{ placeholder }}", "fill the placeholder in, or put it in quotes"
		if before, _, found := bytes.Cut(d.source, []byte("{{")); found {
			pos.Line += bytes.Count(before, []byte("\n"))
		}
	}
	if m := yamlError.FindStringSubmatch(message); m != nil {
		n, _ := strconv.Atoi(m[1])
		message = m[2]
		// The parser counts lines from 0 for these, and the scanner from 1 for the rest.
		if strings.HasPrefix(message, "did not find expected") && !strings.Contains(message, "whitespace") && !strings.Contains(message, "comment") {
			n++
		}
		lines := bytes.Split(bytes.TrimSuffix(d.source, []byte("\n")), []byte("\n"))
		n = max(1, min(n, len(lines)))
		pos.Line += n - 1
		if bytes.HasPrefix(bytes.TrimLeft(lines[n-1], " "), []byte("\t")) {
			fix = "indent with spaces, not tabs"
		}
	}
	if bytes.HasPrefix(d.source, []byte("```")) {
		message, fix = "the file starts with a Markdown fence", "remove the lines with ```"
	}
	return finding.Reject(finding.Syntax, pos, "invalid YAML: "+message, fix)
}

// IsMissing reports whether err says that a file does not exist.
func IsMissing(err error) bool { return errors.Is(err, os.ErrNotExist) }

// Unreadable makes a finding of the failure to read a file that the user named.
func Unreadable(path string, err error) error {
	if cause, ok := errors.AsType[*os.PathError](err); ok {
		return finding.Reject(finding.Syntax, finding.Position{File: path}, "cannot read this file: "+cause.Err.Error(), "name a file that exists")
	}
	return err
}

// Text is the document as its file has it, with plain line ends.
func (d Document) Text() []byte { return d.source }
