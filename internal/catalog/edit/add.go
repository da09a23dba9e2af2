package edit

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"github.com/blang/semver/v4"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest/yamledit"
)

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
	return e.change(p.Origin, setting(channel), "defaultChannel")
}

// AddBundle adds a bundle to its package, in the form that the package's newest has. It refuses to change one that is there.
func (e *Editor) AddBundle(b catalog.Bundle) error {
	if e.IsTemplate() {
		return e.addImage(b)
	}
	if listed, ok := e.Catalog.Bundle(b.Package, b.Name); ok {
		return e.addAgain(listed, b)
	}
	if others := slices.DeleteFunc(slices.Clone(e.Catalog.Bundles), func(o catalog.Bundle) bool { return o.Package != b.Package }); len(others) > 0 {
		newest, err := e.whole(slices.MaxFunc(others, func(x, y catalog.Bundle) int { return x.Version().Compare(y.Version()) }))
		if err != nil {
			return err
		}
		b = inFormOf(newest, b)
	}
	return e.add(b.Package, b.Schema, b.Name, b)
}

// inFormOf returns b with olm.csv.metadata in place of its manifests, if the model has that.
func inFormOf(model, b catalog.Bundle) catalog.Bundle {
	if model.Has(catalog.MetadataProperty) {
		return b.WithMetadata()
	}
	return b
}

// addAgain accepts a bundle that is listed already if it is the same, or if it has only now been published.
func (e *Editor) addAgain(outline, b catalog.Bundle) error {
	listed, err := e.whole(outline)
	if err != nil {
		return err
	}
	b = inFormOf(listed, b)
	changes := catalog.Diff(catalog.Catalog{Bundles: []catalog.Bundle{listed}}, catalog.Catalog{Bundles: []catalog.Bundle{b}})
	if len(changes) == 0 {
		return nil
	}
	if listed.Image == "" && bytes.Equal(catalog.Compact(listed.Properties), catalog.Canonical(catalog.Compact(b.Properties))) {
		return e.change(outline.Origin, func(text []byte, _ ...string) ([]byte, error) {
			text, err := yamledit.Set(text, b.Image, "image")
			if err != nil {
				return nil, err
			}
			return yamledit.Set(text, b.RelatedImages, "relatedImages")
		})
	}
	return finding.Invalid{finding.New(finding.Error, finding.Release, "%s is in the catalog already, with other content", b.Name).At(outline.Origin.At()).
		WithEvidence(changes[0].Detail).WithFix("give the change a new version, since clusters that have this one would never get it; to put the one that is there into another channel, run `slipway catalog promote %s --channel NAME`", listed.Name)}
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
	return e.change(ch.Origin, appending(entry), "entries")
}

// Place adds a version to a channel, with the edges that Join gives it. A patch goes between the version that it mends and the one which replaced that.
func (e *Editor) Place(pkg, channel string, version semver.Version, given, declared catalog.Entry) (catalog.Entry, error) {
	entry, err := Join(e.Catalog, pkg, channel, version, given, declared)
	ch, _ := e.Catalog.Channel(pkg, channel)
	if _, isListed := ch.Entry(entry.Name); err != nil || isListed {
		return entry, err
	}
	g := e.Catalog.Graph(ch)
	if err := e.AddEntry(pkg, channel, entry); err != nil {
		return entry, err
	}
	for _, next := range ch.Entries {
		if next.Replaces != "" && next.Replaces == entry.Replaces && g.Versions[next.Name].GT(version) && !g.IsSkipped(next.Name) && !slices.Contains(entry.Skips, next.Name) {
			next.Replaces = entry.Name
			return entry, e.setEntry(pkg, channel, next)
		}
	}
	return entry, nil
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
	if i := slices.IndexFunc(all.Entries, func(o catalog.Deprecation) bool { return o.Reference == d.Reference }); i >= 0 {
		return e.change(all.Origin, setting(d.Message), "entries", strconv.Itoa(i), "message")
	}
	return e.change(all.Origin, appending(d), "entries")
}
