// Package manifest reads YAML and JSON as people save them, and remembers where each part came from.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/finding"
)

// MaxFileSize is the most that one file may hold. The largest real CRDs are a tenth of it.
const MaxFileSize = 32 << 20

// Document is one non-empty document of a file.
type Document struct {
	// Pos is the document's first line.
	Pos finding.Position
	// JSON is its content, read as Kubernetes reads YAML.
	JSON []byte

	source []byte
}

// ReadText returns a file as UTF-8 with no byte order mark and plain line ends.
func ReadText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxFileSize {
		return nil, finding.Reject(finding.Syntax, finding.Position{File: path},
			fmt.Sprintf("the file is larger than the limit of %d MiB", MaxFileSize>>20), "split it, or move it out of the manifests")
	}
	return Normalize(data), nil
}

// Normalize decodes text that starts with a byte order mark, and turns CRLF and CR into LF.
func Normalize(data []byte) []byte {
	if decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil {
		data = decoded
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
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
	documents, err := ReadFile(path)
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

var separator = regexp.MustCompile(`^---(\s|$)`)

// Parse returns the documents of normalized text, leaving out the empty ones.
func Parse(file string, text []byte) ([]Document, error) {
	var documents []Document
	start, startLine, offset, line, content := 0, 1, 0, 0, false
	flush := func() error {
		if !content {
			return nil // comments and directives belong to the document that follows
		}
		d := Document{Pos: finding.Position{File: file, Line: startLine}, source: text[start:offset]}
		if err := d.convert(); err != nil {
			return err
		}
		if string(d.JSON) != "null" {
			documents = append(documents, d)
		}
		start, startLine, content = offset, line, false
		return nil
	}
	for piece := range bytes.Lines(text) {
		line++
		if !utf8.Valid(piece) || bytes.IndexByte(piece, 0) >= 0 {
			return nil, finding.Reject(finding.Syntax, finding.Position{File: file, Line: line}, "the text is not UTF-8", "save the file as UTF-8")
		}
		if separator.Match(piece) {
			if err := flush(); err != nil {
				return nil, err
			}
		}
		if trimmed := bytes.TrimSpace(piece); len(trimmed) > 0 && trimmed[0] != '#' && piece[0] != '%' {
			content = true
		}
		offset += len(piece)
	}
	return documents, flush()
}

var yamlError = regexp.MustCompile(`line (\d+): (.*)`)

func (d *Document) convert() error {
	// JSON may be indented with tabs and hold escapes that YAML refuses.
	if trimmed := bytes.TrimSpace(d.source); json.Valid(trimmed) {
		d.JSON = trimmed
		return nil
	}
	var err error
	if d.JSON, err = yaml.YAMLToJSON(d.source); err == nil {
		return nil
	}
	pos, message := d.Pos, strings.TrimPrefix(err.Error(), "yaml: ")
	fix := "correct the YAML on this line or just above it"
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
	return finding.Reject(finding.Syntax, pos, "invalid YAML: "+message, fix)
}

// IsMissing reports whether err says that a file does not exist.
func IsMissing(err error) bool { return errors.Is(err, os.ErrNotExist) }
