package catalog

import (
	"regexp"
	"slices"

	"github.com/blang/semver/v4"
)

// This file is for catalogs whose bundles are not at hand, such as a template's. Their edges can be followed all the same.

// Stub returns a bundle that has only its name and its version.
func Stub(pkg, name string, version semver.Version) Bundle {
	identity := NewProperty(PackageProperty, PackageVersion{PackageName: pkg, Version: version.String()})
	return Bundle{Schema: BundleSchema, Name: name, Package: pkg, Properties: []Property{identity}}
}

var versionInName = regexp.MustCompile(`\d+\.\d+\.\d+[\w.+-]*$`)

// VersionInName returns the version that a bundle's name ends in, as is the custom, or "".
func VersionInName(name string) string { return versionInName.FindString(name) }

// WithStubs returns the catalog with a stub for each entry that has no bundle. known may have its version, which is otherwise taken from its name.
func (c Catalog) WithStubs(known func(name string) (semver.Version, bool)) Catalog {
	next := Join(c)
	listed := map[[2]string]bool{}
	for _, b := range c.Bundles {
		listed[[2]string{b.Package, b.Name}] = true
	}
	for _, ch := range c.Channels {
		for _, e := range ch.Entries {
			if listed[[2]string{ch.Package, e.Name}] {
				continue
			}
			listed[[2]string{ch.Package, e.Name}] = true
			version, isKnown := known(e.Name)
			if !isKnown {
				version, _ = semver.Parse(VersionInName(e.Name)) // with none, it is the lowest
			}
			next.Bundles = append(next.Bundles, Stub(ch.Package, e.Name, version))
		}
	}
	return next
}

// Lists reports whether any channel has an entry of a name.
func (c Catalog) Lists(name string) bool {
	return slices.ContainsFunc(c.Channels, func(ch Channel) bool { _, has := ch.Entry(name); return has })
}
