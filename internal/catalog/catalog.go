// Package catalog reads, checks and writes file-based catalogs, and follows their upgrade edges.
// It knows nothing of bundles' files or of images, which keeps the server in a catalog image small.
package catalog

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/slipway-dev/slipway/internal/finding"
)

// The schemas that OLM reads.
const (
	PackageSchema      = "olm.package"
	ChannelSchema      = "olm.channel"
	BundleSchema       = "olm.bundle"
	DeprecationsSchema = "olm.deprecations"
)

// Catalog is a set of packages, valid or not. Methods that change it return a copy.
type Catalog struct {
	Packages     []Package
	Channels     []Channel
	Bundles      []Bundle
	Deprecations []Deprecations
	Others       []Other

	// quirks are what was read here although opm would refuse it.
	quirks []finding.Finding
}

// Package is an olm.package.
type Package struct {
	Schema         string     `json:"schema"`
	Name           string     `json:"name"`
	DefaultChannel string     `json:"defaultChannel"`
	Icon           *Icon      `json:"icon,omitempty"`
	Description    string     `json:"description,omitempty"`
	Properties     []Property `json:"properties,omitempty"`
	Origin         Origin     `json:"-"`
}

// Icon is a package's picture.
type Icon struct {
	Data      []byte `json:"base64data"`
	MediaType string `json:"mediatype"`
}

// Channel is an olm.channel.
type Channel struct {
	Schema     string     `json:"schema"`
	Name       string     `json:"name"`
	Package    string     `json:"package"`
	Entries    []Entry    `json:"entries"`
	Properties []Property `json:"properties,omitempty"`
	Origin     Origin     `json:"-"`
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
	Schema        string         `json:"schema"`
	Name          string         `json:"name,omitempty"`
	Package       string         `json:"package,omitempty"`
	Image         string         `json:"image"`
	Properties    []Property     `json:"properties,omitempty"`
	RelatedImages []RelatedImage `json:"relatedImages,omitempty"`
	Origin        Origin         `json:"-"`

	// inspected is set in an outline, which lacks what it was learnt from.
	inspected *inspection
}

// RelatedImage is an image that a bundle needs.
type RelatedImage struct {
	Name  string `json:"name"`
	Image string `json:"image"`
}

// Deprecations is an olm.deprecations: all those of one package.
type Deprecations struct {
	Schema  string        `json:"schema"`
	Package string        `json:"package"`
	Entries []Deprecation `json:"entries"`
	Origin  Origin        `json:"-"`
}

// Deprecation tells users to leave a package, a channel or a bundle.
type Deprecation struct {
	Reference Reference `json:"reference"`
	Message   string    `json:"message"`
}

// Reference names a channel or a bundle within a package, or with no name the package.
type Reference struct {
	Schema string `json:"schema"`
	Name   string `json:"name,omitempty"`
}

// Other is an object of a schema that OLM does not read. It is kept as it is.
type Other struct {
	Schema  string          `json:"schema"`
	Package string          `json:"package"`
	Name    string          `json:"name"`
	JSON    json.RawMessage `json:"-"`
}

// Join returns the objects of several catalogs as one.
func Join(catalogs ...Catalog) (all Catalog) {
	for _, c := range catalogs {
		all.Packages, all.Channels, all.Bundles = append(all.Packages, c.Packages...), append(all.Channels, c.Channels...), append(all.Bundles, c.Bundles...)
		all.Deprecations, all.Others, all.quirks = append(all.Deprecations, c.Deprecations...), append(all.Others, c.Others...), append(all.quirks, c.quirks...)
	}
	return all
}

// ByPackage sorts the objects by the package that they name, and returns those names in order. One may be empty.
func (c Catalog) ByPackage() (names []string, parts map[string]*Catalog) {
	parts = map[string]*Catalog{}
	of := func(name string) *Catalog {
		if parts[name] == nil {
			parts[name] = &Catalog{}
		}
		return parts[name]
	}
	for _, p := range c.Packages {
		of(p.Name).Packages = append(of(p.Name).Packages, p)
	}
	for _, ch := range c.Channels {
		of(ch.Package).Channels = append(of(ch.Package).Channels, ch)
	}
	for _, b := range c.Bundles {
		of(b.Package).Bundles = append(of(b.Package).Bundles, b)
	}
	for _, d := range c.Deprecations {
		of(d.Package).Deprecations = append(of(d.Package).Deprecations, d)
	}
	for _, o := range c.Others {
		of(o.Package).Others = append(of(o.Package).Others, o)
	}
	return slices.Sorted(maps.Keys(parts)), parts
}

// WithBundle returns the catalog with b in a channel, replacing the named bundle or none.
// A new package gets that channel as its default.
func (c Catalog) WithBundle(b Bundle, channel, replaces string) Catalog {
	next := Join(c)
	next.Bundles = put(next.Bundles, b, func(o Bundle) bool { return o.Package == b.Package && o.Name == b.Name })
	if _, ok := c.Package(b.Package); !ok {
		next.Packages = append(next.Packages, Package{Schema: PackageSchema, Name: b.Package, DefaultChannel: channel})
	}
	return next.WithEntry(b.Package, channel, Entry{Name: b.Name, Replaces: replaces})
}

// WithEntry returns the catalog with an entry in a channel, which need not exist.
func (c Catalog) WithEntry(pkg, channel string, entry Entry) Catalog {
	next := Join(c)
	i := slices.IndexFunc(next.Channels, func(ch Channel) bool { return ch.Package == pkg && ch.Name == channel })
	if i < 0 {
		i, next.Channels = len(next.Channels), append(next.Channels, Channel{Schema: ChannelSchema, Name: channel, Package: pkg})
	}
	next.Channels[i].Entries = put(next.Channels[i].Entries, entry, func(e Entry) bool { return e.Name == entry.Name })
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

// Channel finds a channel of a package by name.
func (c Catalog) Channel(pkg, name string) (Channel, bool) {
	return find(c.Channels, func(ch Channel) bool { return ch.Package == pkg && ch.Name == name })
}

// Bundle finds a bundle of a package by name.
func (c Catalog) Bundle(pkg, name string) (Bundle, bool) {
	return find(c.Bundles, func(b Bundle) bool { return b.Package == pkg && b.Name == name })
}

// Deprecation finds the message that deprecates something of a package.
func (c Catalog) Deprecation(pkg string, what Reference) (message string, ok bool) {
	all, _ := find(c.Deprecations, func(d Deprecations) bool { return d.Package == pkg })
	found, ok := find(all.Entries, func(d Deprecation) bool { return d.Reference == what })
	return found.Message, ok
}

// Entry finds an entry by name.
func (c Channel) Entry(name string) (Entry, bool) {
	return find(c.Entries, func(e Entry) bool { return e.Name == name })
}

func find[T any](items []T, match func(T) bool) (item T, ok bool) {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i], true
	}
	return item, false
}
