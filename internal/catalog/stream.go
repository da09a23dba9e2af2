package catalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/manifest/rawjson"
	"github.com/slipway-dev/slipway/internal/manifest/yamljson"
)

const chunkSize = 1 << 20

// stream cuts files into objects, holding little more than one at a time. It cuts where opm does,
// and goes on where opm would give up on a file whose meaning is clear.
type stream struct {
	// object gets each object as JSON, which is overwritten once it returns.
	object func(Origin, []byte) error
	quirks []finding.Finding

	file *file
	// rest is the part of buffer that has been read but not used, and at is where in the file that starts.
	buffer, rest []byte
	at           Origin
	ended        bool
	converted    []byte
	documents    int
}

func (s *stream) read(tree *reading, name string) (err error) {
	if s.file, err = tree.open(name); err != nil {
		return err
	}
	defer s.file.Close()
	start := Origin{tree: tree, File: name, Line: 1}
	s.rest, s.ended, s.at, s.documents = nil, false, start, 0
	objects, jsonErr := s.readJSON()
	if _, malformed := errors.AsType[malformedJSON](jsonErr); jsonErr != nil && !malformed {
		return jsonErr
	}
	switch appended := bytes.HasPrefix(bytes.TrimSpace(s.rest), []byte("---")); {
	case objects > 1 && appended:
		s.quirk("opm cannot read YAML that follows JSON in one file", "write the file in one format: `slipway catalog render` reads this one")
	case objects > 1 && jsonErr != nil:
		return jsonErr
	}
	// What starts like JSON may yet be YAML. If it is neither, it was meant as JSON.
	if err = s.readYAML(); s.file.marked && objects > 1 || s.file.wide && objects+s.documents > 1 {
		s.quirkAt(start, "opm reads only the first object of this file, because of its byte order mark", "save the file as UTF-8 with no mark")
	}
	if found := finding.From(err); jsonErr != nil && len(found) > 0 && found[0].Rule == finding.Syntax && !manifest.IsOverLimit(err) {
		return jsonErr
	}
	return err
}

type malformedJSON struct{ error }

func (e malformedJSON) Unwrap() error { return e.error }

// readJSON reads objects for as long as the text starts with one.
func (s *stream) readJSON() (objects int, err error) {
	for {
		value := bytes.TrimLeft(s.rest, " \t\r\n")
		end, scanErr := rawjson.End(value, manifest.MaxDepth)
		switch spaces := len(s.rest) - len(value); {
		case len(value) > 0 && value[0] != '{' && (objects == 0 || bytes.HasPrefix(value, []byte("---"))):
			if objects > 0 {
				s.advance(spaces)
			}
			return objects, nil
		case errors.Is(scanErr, rawjson.ErrTruncated) && !s.ended:
			if err := s.fill(); err != nil {
				return objects, err
			}
		case len(value) == 0:
			if objects > 0 {
				s.advance(spaces)
			}
			return objects, nil
		case errors.Is(scanErr, rawjson.ErrTooDeep):
			return objects, manifest.TooDeep(s.at.At())
		case scanErr != nil || value[0] != '{':
			return objects, s.explainJSON()
		default:
			s.advance(spaces)
			origin := s.advance(end)
			origin.IsJSON, objects = true, objects+1
			if err := s.object(origin, value[:end]); err != nil {
				return objects, err
			}
		}
	}
}

func (s *stream) explainJSON() error {
	pos, message := s.at.At(), "expected an object"
	if bytes.IndexByte(s.rest[:min(len(s.rest), 4)], 0) >= 0 {
		return manifest.NotUTF8(pos)
	}
	err := json.NewDecoder(bytes.NewReader(s.rest)).Decode(&json.RawMessage{})
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		before := s.rest[:max(0, syntax.Offset-1)]
		pos.Line, pos.Column = pos.Line+bytes.Count(before, []byte("\n")), len(before)-bytes.LastIndexByte(before, '\n')
		message = err.Error()
	} else if err != nil {
		message = "the file ends inside this object"
	}
	return malformedJSON{finding.Reject(finding.Syntax, pos, "invalid JSON: "+message, "write one object after another, with no commas between them and none before a closing bracket")}
}

func (s *stream) readYAML() error {
	for searched := 0; len(s.rest) > 0 || !s.ended; {
		size, separator := len(s.rest), []byte(nil)
		if i := indexSeparator(s.rest, searched); i >= 0 {
			size, separator = i, s.rest[i:]
		}
		end := bytes.IndexByte(separator, '\n')
		if end < 0 && !s.ended {
			searched = max(0, size-len("\n---"))
			if err := s.fill(); err != nil {
				return err
			}
			continue
		}
		text := s.rest[:size]
		if err := s.document(s.advance(size), text); err != nil {
			return err
		}
		if searched = 0; end >= 0 {
			separator = separator[:end+1]
		}
		if after := bytes.TrimSpace(bytes.TrimPrefix(separator, []byte("---"))); len(after) > 0 && after[0] != '#' {
			s.quirk("opm allows nothing but a comment on the line of a ---", "move the rest to the next line")
		} else {
			s.advance(len(separator))
		}
	}
	return nil
}

// indexSeparator finds the next line after the first that starts with three dashes.
func indexSeparator(text []byte, from int) int {
	if i := bytes.Index(text[from:], []byte("\n---")); i >= 0 {
		return from + i + 1
	}
	return -1
}

func (s *stream) document(origin Origin, text []byte) error {
	s.documents++
	if bytes.IndexByte(text, '\r') >= 0 {
		text = manifest.Normalize(text)
	}
	var ok bool
	if s.converted, ok = yamljson.Append(s.converted[:0], text); ok {
		return s.object(origin, s.converted)
	}
	documents, err := manifest.ParseAt(origin.At(), manifest.Normalize(text))
	if found := finding.From(err); len(found) > 0 && !manifest.HasExtension(origin.File) {
		found[0].Fix = strayFix(origin)
	}
	if err != nil {
		return err
	}
	switch {
	case len(documents) == 0:
		s.quirkAt(origin, "opm refuses a document that holds only comments or empty lines", "remove it, or move the comments below the ---")
	case len(documents) > 1:
		s.quirkAt(origin, "opm reads only the first of the objects in this document", "put a line with --- between them")
	}
	for _, d := range documents {
		if err := s.object(origin, d.JSON); err != nil {
			return err
		}
	}
	return nil
}

func strayFix(o Origin) string {
	return fmt.Sprintf("every file in a catalog is read, whatever its name: move %s out, or list it in %s", path.Base(o.File), IgnoreFile)
}

func (s *stream) quirk(message, fix string) { s.quirkAt(s.at, message, fix) }

func (s *stream) quirkAt(o Origin, message, fix string) {
	s.quirks = append(s.quirks, finding.New(finding.Error, finding.Syntax, "%s", message).At(o.At()).WithFix("%s", fix))
}

// advance uses up n bytes, and returns where they were.
func (s *stream) advance(n int) Origin {
	used := s.at
	used.Size = n
	s.at.Offset, s.at.Line, s.rest = s.at.Offset+n, s.at.Line+bytes.Count(s.rest[:n], []byte("\n")), s.rest[n:]
	return used
}

// fill reads at least as much again as is left, so that no object is scanned often.
func (s *stream) fill() error {
	if len(s.rest) > manifest.MaxFileSize {
		fix := "move its manifests into a bundle image"
		if !manifest.HasExtension(s.at.File) {
			fix = strayFix(s.at)
		}
		return finding.Reject(finding.Catalog, s.at.At(), fmt.Sprintf("this object is larger than the limit of %d MiB", manifest.MaxFileSize>>20), fix)
	}
	s.buffer = slices.Grow(append(s.buffer[:0], s.rest...), max(chunkSize, len(s.rest)))
	n, err := io.ReadFull(s.file, s.buffer[len(s.buffer):min(cap(s.buffer), manifest.MaxFileSize+1)])
	s.rest = s.buffer[:len(s.buffer)+n]
	if s.ended = errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF); err != nil && !s.ended {
		return fmt.Errorf("reading %s: %w", s.at.At().File, err)
	}
	return nil
}
