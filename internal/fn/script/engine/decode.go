package engine

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"path"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/manifest/yamljson"
)

// format is std.Format.
type format int

const (
	formatFromExtension format = iota
	formatJSON
	formatYAML
	formatRaw
	formatYAMLStream
	formatJSONStream
	formatHCL

	// formatOneYAML is for a read that names no format. It refuses a second document, which would be lost unnoticed.
	formatOneYAML format = -1
)

func formatOf(name string) format {
	switch strings.ToLower(path.Ext(name)) {
	case ".yaml", ".yml":
		return formatYAML
	case ".json":
		return formatJSON
	case ".hcl", ".tf":
		return formatHCL
	}
	return formatFromExtension
}

func (f format) forReading(name string) format {
	switch {
	case f == formatFromExtension && (name == "" || formatOf(name) == formatYAML):
		return formatOneYAML
	case f == formatFromExtension || f == formatRaw:
		return formatJSON
	}
	return f
}

// streamFormat returns the format that gives all of a file's documents.
func streamFormat(name string, data []byte) format {
	if f := formatOf(name); f != formatYAML {
		if text := bytes.TrimSpace(manifest.DecodeText(data)); f == formatJSON || bytes.HasPrefix(text, []byte("{")) || bytes.HasPrefix(text, []byte("[")) {
			return formatJSONStream
		}
	}
	return formatYAMLStream
}

// decode returns normalized text as JSON. A stream gives an array, and YAML its first document.
func decode(file string, text []byte, f format) ([]byte, error) {
	var documents [][]byte
	var err error
	switch f {
	case formatJSON, formatJSONStream:
		documents, err = jsonDocuments(file, text)
	case formatYAML, formatOneYAML, formatYAMLStream:
		documents, err = yamlDocuments(file, text)
	default:
		return nil, refuse("this format cannot be parsed", "choose Format.JSON, YAML, JSONStream or YAMLStream")
	}
	switch {
	case err != nil:
		return nil, err
	case f == formatJSONStream || f == formatYAMLStream:
		return append(append([]byte("["), bytes.Join(documents, []byte(","))...), ']'), nil
	case f == formatJSON && len(documents) != 1:
		return nil, finding.Reject(finding.Syntax, finding.Position{File: file}, "invalid JSON: the text must hold exactly one value", "read any other number with Format.JSONStream")
	case f == formatOneYAML && len(documents) > 1:
		return nil, finding.Reject(finding.Syntax, finding.Position{File: file}, "the text holds several documents",
			"read all with { format: Format.YAMLStream }, or only the first with Format.YAML")
	case len(documents) == 0:
		return []byte("null"), nil
	}
	return documents[0], nil
}

func jsonDocuments(file string, text []byte) (documents [][]byte, err error) {
	if json.Valid(text) {
		return [][]byte{text}, nil
	}
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var value json.RawMessage
		start := decoder.InputOffset()
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			// A decoder's own offsets leave out the space between values.
			offset := int64(len(bytes.TrimRight(text, "\n")))
			if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text[start:], &value)); ok {
				offset = min(offset, start+max(syntax.Offset-1, 0))
			}
			pos := finding.Position{File: file, Line: 1 + bytes.Count(text[:offset], []byte("\n"))}
			return nil, finding.Reject(finding.Syntax, pos, "invalid JSON: "+err.Error(), "correct the JSON on this line or just above it")
		}
		documents = append(documents, value)
	}
}

func yamlDocuments(file string, text []byte) (documents [][]byte, err error) {
	// A ResourceList holds many files, so it may be larger than one can be. Programs write it plainly.
	if len(text) > manifest.MaxFileSize {
		if json.Valid(text) {
			return [][]byte{text}, nil
		}
		if value, ok := yamljson.Append(nil, text); ok {
			return [][]byte{value}, nil
		}
	}
	parsed, err := manifest.Parse(file, text)
	for _, d := range parsed {
		document, err := exactJSON(d)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
	return documents, err
}
