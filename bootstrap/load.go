package bootstrap

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

const (
	maxFileSize = 32 << 20
	maxLinks    = 8
)

// file is a manifest's name and content.
type file struct {
	name string
	data []byte
}

// Load parses every .yaml, .yml and .json file at or below root, in the order of their names.
// It passes over names that start with a dot, such as the inner directories of a ConfigMap volume.
func Load(fsys fs.FS, root string) ([]Object, error) {
	files, err := readTree(fsys, root, 0)
	if err != nil {
		return nil, err
	}
	return parseAll(files)
}

func isDir(fsys fs.FS, name string) bool {
	info, err := fs.Stat(fsys, name)
	return err == nil && info.IsDir()
}

func readTree(fsys fs.FS, root string, links int) (files []file, err error) {
	if links > maxLinks {
		return nil, Object{File: root}.fail(errors.New("symbolic links lead in a circle"))
	}
	err = fs.WalkDir(fsys, root, func(name string, entry fs.DirEntry, err error) error {
		hidden := name != root && strings.HasPrefix(path.Base(name), ".")
		switch {
		case err != nil:
			return err
		case entry.IsDir() && hidden:
			return fs.SkipDir
		case entry.Type() == fs.ModeSymlink && !hidden && isDir(fsys, name): // as a volume's subdirectories are
			more, err := readTree(fsys, name, links+1)
			files = append(files, more...)
			return err
		case entry.IsDir() || hidden || name != root && !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name))):
			return nil
		}
		f, err := fsys.Open(name)
		if err != nil {
			return err
		}
		defer f.Close()
		data, err := readLimited(f)
		files = append(files, file{name, data})
		return Object{File: name}.fail(err)
	})
	return files, err
}

func readLimited(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("it is larger than %d MiB: split it", maxFileSize>>20)
	}
	return data, err
}

func parseAll(files []file) (all []Object, err error) {
	for _, f := range files {
		objects, err := f.parse()
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	return all, nil
}

func (f file) parse() (all []Object, err error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), f.data)
	if err != nil {
		return nil, Object{File: f.name}.fail(err)
	}
	for _, d := range documents(text) {
		at := Object{File: f.name, Line: d.line}
		values, err := d.decode()
		if err != nil {
			return nil, at.invalid(err)
		}
		for _, value := range values {
			objects, err := unwrap(at, value)
			if err != nil {
				return nil, err
			}
			all = append(all, objects...)
		}
	}
	return all, nil
}

// document is the text from one --- to the next.
type document struct {
	line int
	text []byte
}

func documents(text []byte) []document {
	all, number := []document{{line: 1}}, 0
	for line := range bytes.Lines(text) {
		number++
		if rest, ok := bytes.CutPrefix(line, []byte("---")); ok && len(bytes.TrimSpace(rest)) == 0 {
			all = append(all, document{line: number + 1})
		} else if ok && (rest[0] == ' ' || rest[0] == '\t') {
			all = append(all, document{number, slices.Clone(rest)})
		} else {
			all[len(all)-1].text = append(all[len(all)-1].text, line...)
		}
	}
	return all
}

// decode returns a YAML document's value, or those of a stream of JSON.
func (d document) decode() (values []any, err error) {
	texts, ok := jsonStream(d.text)
	if !ok {
		convert := yaml.YAMLToJSONStrict
		if bytes.Contains(d.text, []byte("<<:")) { // a key that overrides a merged one would count as a repeat
			convert = yaml.YAMLToJSON
		}
		text, err := convert(d.text)
		if err != nil {
			_, err = convert(append(bytes.Repeat([]byte("\n"), d.line-1), d.text...)) // for the file's own line numbers
			return nil, err
		}
		texts = []json.RawMessage{text}
	}
	values = make([]any, len(texts))
	for i, text := range texts {
		if err := utiljson.Unmarshal(text, &values[i]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func jsonStream(text []byte) (values []json.RawMessage, ok bool) {
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return values, errors.Is(err, io.EOF)
		}
		values = append(values, value)
	}
}

// unwrap returns the objects of a value: none if it is empty, and a List's items.
func unwrap(at Object, value any) (all []Object, err error) {
	if value == nil {
		return nil, nil
	}
	fields, ok := value.(map[string]any)
	if !ok {
		return nil, at.invalid(errors.New("this is not a Kubernetes object"))
	}
	at.Unstructured = &unstructured.Unstructured{Object: fields}
	if !strings.HasSuffix(at.GetKind(), "List") || at.GetName() != "" {
		return []Object{at}, nil
	}
	items, _ := fields["items"].([]any)
	for _, item := range items {
		objects, err := unwrap(Object{File: at.File, Line: at.Line}, item)
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	return all, nil
}
