package catalog

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/finding"
)

// Format is how a catalog's objects are written. It is also its files' extension.
type Format string

// The formats.
const (
	JSON Format = "json"
	YAML Format = "yaml"
)

// Marshal returns one object as opm writes it. Its text can be appended to a file of that format.
func (f Format) Marshal(object any) ([]byte, error) {
	if f == YAML {
		text, err := yaml.JSONToYAML(Compact(object))
		return append([]byte("---\n"), text...), err
	}
	var text bytes.Buffer
	err := json.Indent(&text, Compact(object), "", "    ")
	return append(text.Bytes(), '\n'), err
}

// Objects returns the catalog's objects in opm's order: package by package, and last those of other schemas that name none.
func (c Catalog) Objects() (objects []any) {
	names, parts := c.ByPackage()
	if len(names) > 0 && names[0] == "" {
		names = append(names[1:], "")
	}
	for _, name := range names {
		part := parts[name]
		if name != "" {
			slices.SortStableFunc(part.Others, func(a, b Other) int { return strings.Compare(a.Schema, b.Schema) })
		}
		slices.SortStableFunc(part.Channels, func(a, b Channel) int { return strings.Compare(a.Name, b.Name) })
		slices.SortStableFunc(part.Bundles, func(a, b Bundle) int { return strings.Compare(a.Name, b.Name) })
		objects = appendAll(appendAll(appendAll(objects, part.Packages), part.Channels), part.Bundles)
		for _, o := range part.Others {
			objects = append(objects, o.JSON)
		}
		objects = appendAll(objects, part.Deprecations)
	}
	return objects
}

func appendAll[T any](objects []any, more []T) []any {
	for _, object := range more {
		objects = append(objects, object)
	}
	return objects
}

// Write writes the catalog as one stream.
func (c Catalog) Write(w io.Writer, format Format) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	for _, object := range c.Objects() {
		text, err := format.Marshal(object)
		if err == nil {
			_, err = buffered.Write(text)
		}
		if err != nil {
			return err
		}
	}
	return buffered.Flush()
}

// Files returns the catalog as a file for each package, by path.
func (c Catalog) Files(format Format) (Files, error) {
	files := Files{}
	names, parts := c.ByPackage()
	for _, name := range names {
		if strings.ContainsAny(name, `/\`) || strings.HasPrefix(name, ".") {
			return nil, finding.Reject(finding.Catalog, finding.Position{}, fmt.Sprintf("the package name %q cannot name a directory", name), nameFix)
		}
		var text bytes.Buffer
		if err := parts[name].Write(&text, format); err != nil {
			return nil, err
		}
		files[path.Join(name, "catalog."+string(format))] = text.Bytes()
	}
	return files, nil
}

// Tidy returns the bundle in the order that opm gives it: bulky properties last, and related images sorted.
func (b Bundle) Tidy() Bundle {
	rank := func(p Property) int {
		if p.IsBulky() {
			return 1
		}
		return 0
	}
	b.Properties = slices.SortedStableFunc(slices.Values(b.Properties), func(a, b Property) int { return cmp.Compare(rank(a), rank(b)) })
	b.RelatedImages = slices.SortedStableFunc(slices.Values(b.RelatedImages), func(a, b RelatedImage) int { return strings.Compare(a.Image, b.Image) })
	return b
}
