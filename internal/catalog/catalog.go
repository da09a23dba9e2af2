// Package catalog makes and reads file-based catalogs, and follows their upgrade edges.
package catalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/manifest"
)

const (
	// Dir is where an image holds its catalog.
	Dir      = "/configs"
	dirLabel = "operators.operatorframework.io.index.configs.v1"

	ignoreFile = ".indexignore"

	packageSchema = "olm.package"
	channelSchema = "olm.channel"
	bundleSchema  = "olm.bundle"
)

// Catalog is a set of packages. Methods that change it return a copy.
type Catalog struct {
	Packages []Package
	Channels []Channel
	Bundles  []Bundle
}

// Package is an olm.package.
type Package struct {
	Schema         string `json:"schema"`
	Name           string `json:"name"`
	DefaultChannel string `json:"defaultChannel"`
}

// Channel is an olm.channel.
type Channel struct {
	Schema  string  `json:"schema"`
	Name    string  `json:"name"`
	Package string  `json:"package"`
	Entries []Entry `json:"entries"`
}

// Entry is a bundle in a channel, with the edges that lead to it.
type Entry struct {
	Name      string   `json:"name"`
	Replaces  string   `json:"replaces,omitempty"`
	Skips     []string `json:"skips,omitempty"`
	SkipRange string   `json:"skipRange,omitempty"`
}

// Bundle is an olm.bundle.
type Bundle struct {
	Schema        string            `json:"schema"`
	Name          string            `json:"name"`
	Package       string            `json:"package"`
	Image         string            `json:"image"`
	Properties    []bundle.Property `json:"properties,omitempty"`
	RelatedImages []RelatedImage    `json:"relatedImages,omitempty"`
}

// RelatedImage is an image that a bundle needs.
type RelatedImage struct {
	Name  string `json:"name"`
	Image string `json:"image"`
}

// WithBundle returns the catalog with b in a channel, replacing the named bundle or none.
// A new package gets that channel as its default.
func (c Catalog) WithBundle(b Bundle, channel, replaces string) Catalog {
	next := Catalog{slices.Clone(c.Packages), slices.Clone(c.Channels), put(c.Bundles, b, func(o Bundle) bool { return o.Package == b.Package && o.Name == b.Name })}
	if _, ok := c.Package(b.Package); !ok {
		next.Packages = append(next.Packages, Package{Schema: packageSchema, Name: b.Package, DefaultChannel: channel})
	}
	i := slices.IndexFunc(next.Channels, func(ch Channel) bool { return ch.Package == b.Package && ch.Name == channel })
	if i < 0 {
		i, next.Channels = len(next.Channels), append(next.Channels, Channel{Schema: channelSchema, Name: channel, Package: b.Package})
	}
	next.Channels[i].Entries = put(next.Channels[i].Entries, Entry{Name: b.Name, Replaces: replaces}, func(e Entry) bool { return e.Name == b.Name })
	return next
}

// put returns a copy of items with item at the end, in place of any that it matches.
func put[T any](items []T, item T, match func(T) bool) []T {
	return append(slices.DeleteFunc(slices.Clone(items), match), item)
}

// Package finds a package by name.
func (c Catalog) Package(name string) (Package, bool) {
	return find(c.Packages, func(p Package) bool { return p.Name == name })
}

// Bundle finds a bundle of a package by name.
func (c Catalog) Bundle(pkg, name string) (Bundle, bool) {
	return find(c.Bundles, func(b Bundle) bool { return b.Package == pkg && b.Name == name })
}

func find[T any](items []T, match func(T) bool) (item T, ok bool) {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i], true
	}
	return item, false
}

// Image returns an image that holds the catalog and no server, for a CatalogSource with extractContent.
func (c Catalog) Image() (v1.Image, error) {
	files := map[string][]byte{}
	var failed error
	write := func(pkg string, object any) {
		var text bytes.Buffer
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "    ")
		failed = errors.Join(failed, encoder.Encode(object))
		name := path.Join(Dir, pkg, "catalog.json")
		files[name] = append(files[name], text.Bytes()...)
	}
	for _, p := range c.Packages {
		write(p.Name, p)
	}
	for _, ch := range c.Channels {
		write(ch.Package, ch)
	}
	for _, b := range c.Bundles {
		write(b.Package, b)
	}
	if failed != nil {
		return nil, failed
	}
	return image.FromFiles(files, map[string]string{dirLabel: Dir})
}

// FromImage reads the catalog in an image. Objects of other schemas are left out.
func FromImage(img v1.Image) (c Catalog, err error) {
	config, err := img.ConfigFile()
	if err != nil {
		return c, err
	}
	dir := config.Config.Labels[dirLabel]
	if dir == "" {
		return c, errors.New("not a file-based catalog: the image has no label " + dirLabel)
	}
	files, err := image.ReadFiles(img, dir)
	if err != nil {
		return c, err
	}
	ignored := ignoreRules(files)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if path.Base(name) == ignoreFile || ignored.Match(strings.Split(name, "/"), false) {
			continue
		}
		if err := c.read(manifest.Normalize(files[name])); err != nil {
			return c, fmt.Errorf("reading %s: %w", path.Join(dir, name), err)
		}
	}
	return c, nil
}

func ignoreRules(files map[string][]byte) gitignore.Matcher {
	var patterns []gitignore.Pattern
	// Later patterns win, and so must those of deeper files.
	for _, name := range slices.SortedFunc(maps.Keys(files), func(a, b string) int { return len(a) - len(b) }) {
		if path.Base(name) != ignoreFile {
			continue
		}
		steps := strings.Split(name, "/")
		for line := range strings.SplitSeq(string(manifest.Normalize(files[name])), "\n") {
			if strings.TrimSpace(line) != "" && line[0] != '#' {
				patterns = append(patterns, gitignore.ParsePattern(line, steps[:len(steps)-1]))
			}
		}
	}
	return gitignore.NewMatcher(patterns)
}

func (c *Catalog) read(data []byte) error {
	for decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(data), 4096); ; {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var header Package
		err := json.Unmarshal(raw, &header)
		switch header.Schema {
		case packageSchema:
			c.Packages = append(c.Packages, header)
		case channelSchema:
			c.Channels, err = appendDecoded(c.Channels, raw)
		case bundleSchema:
			c.Bundles, err = appendDecoded(c.Bundles, raw)
		}
		if err != nil && len(raw) > 0 {
			return err
		}
	}
}

func appendDecoded[T any](items []T, raw []byte) ([]T, error) {
	var item T
	err := json.Unmarshal(raw, &item)
	return append(items, item), err
}
