package edit

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/blang/semver/v4"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/yamledit"
)

// Channels returns the channels for a bundle that declares some. Every generator declares alpha
// unless told otherwise, so where the package has no such channel, its default one is meant.
func Channels(c catalog.Catalog, pkg string, declared []string) []string {
	p, _ := c.Package(pkg)
	if _, exists := c.Channel(pkg, "alpha"); len(declared) == 0 || slices.Equal(declared, []string{"alpha"}) && !exists {
		return []string{cmp.Or(p.DefaultChannel, "alpha")}
	}
	return declared
}

// bundleName takes a version for the name of the package's bundle that has it.
func bundleName(c catalog.Catalog, pkg, text string) string {
	if _, isName := c.Bundle(pkg, text); !isName && text != "" {
		for _, b := range c.Bundles {
			if b.Package == pkg && b.Identity().Version == strings.TrimPrefix(text, "v") {
				return b.Name
			}
		}
	}
	return text
}

// Join returns the entry that makes a version the head of a channel. given are the edges that the
// user asked for, and declared those of the bundle's CSV, whose replaces may be long out of date.
// What neither settles is derived: it replaces the head, and a skipRange that ended below the head moves up.
func Join(c catalog.Catalog, pkg, channel string, version semver.Version, given, declared catalog.Entry) (catalog.Entry, error) {
	ch, _ := c.Channel(pkg, channel)
	given.Replaces, given.Skips = bundleName(c, pkg, given.Replaces), slices.Clone(given.Skips)
	for i, name := range given.Skips {
		given.Skips[i] = bundleName(c, pkg, name)
	}
	e := catalog.Entry{Name: declared.Name, Replaces: given.Replaces, Skips: given.Skips, SkipRange: cmp.Or(given.SkipRange, declared.SkipRange)}
	if e.Skips == nil {
		e.Skips = declared.Skips
	}
	if listed, ok := ch.Entry(e.Name); ok {
		if given.Replaces != "" && given.Replaces != listed.Replaces || given.Skips != nil && !slices.Equal(given.Skips, listed.Skips) || given.SkipRange != "" && given.SkipRange != listed.SkipRange {
			return e, finding.Reject(finding.Graph, ch.EntryAt(e.Name), fmt.Sprintf("%s is in channel %s already, with other edges: %s", e.Name, channel, listed.Edges()), "change them here by hand")
		}
		return listed, nil
	}
	if len(ch.Entries) == 0 {
		e.Replaces = cmp.Or(e.Replaces, declared.Replaces)
		return e, nil
	}
	g := c.Graph(ch)
	if _, listed := ch.Entry(given.Replaces); !listed && given.Replaces != "" && !slices.Contains(e.Skips, g.Head) {
		return e, finding.Reject(finding.Graph, ch.EntryAt(g.Head), fmt.Sprintf("channel %s has no %s to replace", channel, given.Replaces), "name one of its entries, or leave --replaces out to take its head, "+g.Head)
	}
	if given.Replaces == "" && !g.Versions[g.Head].LE(version) {
		return e, finding.Reject(finding.Graph, ch.EntryAt(g.Head), fmt.Sprintf("version %s is lower than %s, the head of channel %s", version, g.Head, channel),
			"give it a channel of its own with --channel, or a higher version")
	}
	// Nothing upgrades to a skipped entry, so those that it alone led on from need an edge of their own.
	for i := 0; i < len(e.Skips); i++ {
		skipped, _ := ch.Entry(e.Skips[i])
		e.Skips = slices.Concat(e.Skips, slices.DeleteFunc(slices.Clone(skipped.Skips), func(name string) bool { return slices.Contains(e.Skips, name) }))
	}
	order, _ := ch.Order() // validation names what is wrong with the channel
	if i := slices.IndexFunc(order, func(o catalog.Entry) bool { return !slices.Contains(e.Skips, o.Name) }); i >= 0 {
		e.Replaces = cmp.Or(e.Replaces, order[i].Name)
	}
	head, _ := ch.Entry(g.Head)
	isOld := e.SkipRange == "" || slices.ContainsFunc(ch.Entries, func(o catalog.Entry) bool { return o.SkipRange == e.SkipRange })
	if lower, ok := strings.CutSuffix(head.SkipRange, "<"+g.Versions[g.Head].String()); ok && given.SkipRange == "" && isOld {
		e.SkipRange = lower + "<" + version.String()
	}
	return e, nil
}

// AddPackage adds a package unless it is there, and gives it a default channel if it has none.
func (e *Editor) AddPackage(p catalog.Package) error {
	switch existing, ok := e.Catalog.Package(p.Name); {
	case validation.IsDNS1123Label(p.Name) != nil:
		return finding.Reject(finding.Catalog, finding.Position{}, fmt.Sprintf("invalid package name %q", p.Name), "use at most 63 lower-case letters, digits and dashes")
	case !ok:
		return e.add(p.Name, p.Schema, p.Name, p)
	case existing.DefaultChannel == "":
		return e.SetDefaultChannel(p.Name, p.DefaultChannel)
	}
	return nil
}

// SetDefaultChannel changes the default channel of a package that is there.
func (e *Editor) SetDefaultChannel(pkg, channel string) error {
	p, _ := e.Catalog.Package(pkg)
	return e.change(p.Origin, func(text []byte) ([]byte, error) { return yamledit.Set(text, channel, "defaultChannel") })
}

// AddBundle adds a bundle to its package, in the form that the package's newest has. It refuses to change one that is there.
func (e *Editor) AddBundle(b catalog.Bundle) error {
	if listed, ok := e.Catalog.Bundle(b.Package, b.Name); ok {
		listed, err := e.whole(listed)
		if listed.Has(catalog.MetadataProperty) {
			b = b.WithMetadata()
		}
		changes := catalog.Diff(catalog.Catalog{Bundles: []catalog.Bundle{listed}}, catalog.Catalog{Bundles: []catalog.Bundle{b}})
		if err != nil || len(changes) == 0 {
			return err
		}
		at, _ := e.Catalog.Bundle(b.Package, b.Name)
		if listed.Image == "" && bytes.Equal(catalog.NewProperty("", listed.Properties).Value, catalog.Canonical(catalog.NewProperty("", b.Properties).Value)) { // it is only now published
			return e.change(at.Origin, func(text []byte) ([]byte, error) {
				if text, err = yamledit.Set(text, b.Image, "image"); err != nil {
					return nil, err
				}
				return yamledit.Set(text, b.RelatedImages, "relatedImages")
			})
		}
		return finding.Invalid{finding.New(finding.Error, finding.Release, "%s is in the catalog already, with other content", b.Name).At(at.Origin.At()).
			WithEvidence(changes[0].Detail).WithFix("give the change a new version, since clusters that have this one would never get it; to put the one that is there into another channel, run `slipway catalog add %s --channel NAME`", listed.Image)}
	}
	if others := slices.DeleteFunc(slices.Clone(e.Catalog.Bundles), func(o catalog.Bundle) bool { return o.Package != b.Package }); len(others) > 0 {
		newest, err := e.whole(slices.MaxFunc(others, func(x, y catalog.Bundle) int { return x.Version().Compare(y.Version()) }))
		if err != nil {
			return err
		}
		if newest.Has(catalog.MetadataProperty) {
			b = b.WithMetadata()
		}
	}
	return e.add(b.Package, b.Schema, b.Name, b)
}

// AddEntry adds an entry to a channel unless it is there, and the channel too.
func (e *Editor) AddEntry(pkg, channel string, entry catalog.Entry) error {
	ch, exists := e.Catalog.Channel(pkg, channel)
	if !exists {
		return e.add(pkg, catalog.ChannelSchema, channel, catalog.Channel{Schema: catalog.ChannelSchema, Package: pkg, Name: channel, Entries: []catalog.Entry{entry}})
	}
	if _, listed := ch.Entry(entry.Name); listed {
		return nil
	}
	return e.change(ch.Origin, func(text []byte) ([]byte, error) { return yamledit.Append(text, entry, "entries") })
}

// Deprecate adds a deprecation, or changes its message.
func (e *Editor) Deprecate(pkg string, d catalog.Deprecation) error {
	if _, ok := e.Catalog.Package(pkg); !ok {
		return finding.Reject(finding.Catalog, finding.Position{File: e.Dir}, fmt.Sprintf("package %q not found", pkg), "name one that `slipway catalog list packages` shows")
	}
	_, isChannel := e.Catalog.Channel(pkg, d.Reference.Name)
	if d.Reference.Schema == catalog.BundleSchema {
		d.Reference.Name = bundleName(e.Catalog, pkg, d.Reference.Name)
	}
	if _, isBundle := e.Catalog.Bundle(pkg, d.Reference.Name); d.Reference.Schema == catalog.BundleSchema && !isBundle || d.Reference.Schema == catalog.ChannelSchema && !isChannel {
		return finding.Reject(finding.Catalog, finding.Position{File: e.Dir}, fmt.Sprintf("package %s has no %s %q", pkg, d.Reference.Schema, d.Reference.Name), "name one that `slipway catalog list bundles` shows")
	}
	i := slices.IndexFunc(e.Catalog.Deprecations, func(all catalog.Deprecations) bool { return all.Package == pkg })
	if i < 0 {
		return e.add(pkg, catalog.DeprecationsSchema, "deprecations", catalog.Deprecations{Schema: catalog.DeprecationsSchema, Package: pkg, Entries: []catalog.Deprecation{d}})
	}
	all := e.Catalog.Deprecations[i]
	return e.change(all.Origin, func(text []byte) ([]byte, error) {
		if i := slices.IndexFunc(all.Entries, func(o catalog.Deprecation) bool { return o.Reference == d.Reference }); i >= 0 {
			return yamledit.Set(text, d.Message, "entries", strconv.Itoa(i), "message")
		}
		return yamledit.Append(text, d, "entries")
	})
}
