// Package yamledit changes one value of a YAML or JSON document, and leaves the rest of its text as it is.
package yamledit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/manifest"
)

// Set gives the field at path a value, creating what is missing on the way. A step into a list is an index.
func Set(document []byte, value any, path ...string) ([]byte, error) {
	return edit{path: path, value: value}.apply(document)
}

// Append adds a value to the list at path, creating it if need be.
func Append(document []byte, value any, path ...string) ([]byte, error) {
	return edit{path: path, value: value, appends: true}.apply(document)
}

// InFile returns the file that a document is in, with that document changed.
func InFile(d manifest.Document, change func([]byte) ([]byte, error)) ([]byte, error) {
	file, err := manifest.ReadBytes(d.Pos.File)
	if err != nil {
		return nil, err
	}
	changed, err := change(d.Text())
	if err != nil {
		return nil, err
	}
	// An earlier document may hold the same text.
	lines := bytes.SplitAfterN(manifest.Normalize(file), []byte("\n"), max(d.Pos.Line, 1))
	if last := len(lines) - 1; last >= 0 {
		lines[last] = bytes.Replace(lines[last], d.Text(), changed, 1)
	}
	return manifest.SavedLike(file, bytes.Join(lines, nil)), nil
}

type edit struct {
	path    []string
	value   any
	appends bool
}

// apply tries the edits that disturb least first, and takes the first that reads back as it should.
func (e edit) apply(document []byte) ([]byte, error) {
	text := manifest.Normalize(document)
	before, err := decode(text)
	if err != nil {
		return nil, err
	}
	value, err := json.Marshal(e.value)
	if err != nil {
		return nil, err
	}
	want, _ := decode(text)
	plain, _ := decode(value)
	if want = e.expect(want, e.path, plain); reflect.DeepEqual(before, want) {
		return document, nil
	}
	for _, attempt := range []func([]byte) []byte{e.spliceJSON, e.spliceScalar, e.spliceYAML, e.rewrite} {
		changed := attempt(text)
		if got, err := decode(changed); changed != nil && err == nil && reflect.DeepEqual(got, want) {
			return manifest.SavedLike(document, changed), nil
		}
	}
	return nil, fmt.Errorf("%s cannot be changed without changing something else, as when an alias repeats it", strings.Join(e.path, "."))
}

func decode(text []byte) (value any, err error) {
	documents, err := manifest.Parse("", text)
	if len(documents) > 1 {
		err = errors.New("the text holds several documents")
	}
	if err != nil || len(documents) == 0 {
		return nil, err
	}
	err = json.Unmarshal(documents[0].JSON, &value)
	return value, err
}

// expect makes the edit on decoded content.
func (e edit) expect(at any, path []string, value any) any {
	list, isList := at.([]any)
	if len(path) == 0 {
		if e.appends {
			return append(list, value)
		}
		return value
	}
	if i, err := strconv.Atoi(path[0]); isList && err == nil && i < len(list) {
		list[i] = e.expect(list[i], path[1:], value)
		return list
	}
	mapping, ok := at.(map[string]any)
	if !ok {
		mapping = map[string]any{}
	}
	mapping[path[0]] = e.expect(mapping[path[0]], path[1:], value)
	return mapping
}

// nested is what to write where the document ends short of the path, with the steps of rest still to go.
func (e edit) nested(rest []string) any {
	switch {
	case len(rest) > 0:
		return map[string]any{rest[0]: e.nested(rest[1:])}
	case e.appends:
		return []any{e.value}
	}
	return e.value
}

func marshal(value any) string {
	text, _ := yaml.Marshal(value) // apply has marshalled it before
	return string(text)
}
