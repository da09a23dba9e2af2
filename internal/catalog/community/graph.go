package community

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/blang/semver/v4"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
)

// Graph is a package as one or more catalogs publish it.
type Graph struct {
	// Source is the file that it comes from: a template, a published catalog, or else ci.yaml.
	Source string
	// Catalogs name versions of OpenShift that get it, newest first. It is empty if all get the same.
	Catalogs []string
	// IsOverview is set for a graph of all the bundles, where each version of OpenShift gets only some.
	IsOverview bool
	// IsFromBundles is set if the edges are written in the CSVs, or follow from the versions.
	IsFromBundles bool
	// Catalog has bundles with only a name, a version and perhaps an image.
	catalog.Catalog
}

// Graphs returns a package's. The first is an overview, or else that of the newest catalog. No image is pulled.
func (p *Package) Graphs() ([]Graph, error) {
	if p.config.FBC.Enabled {
		if graphs, err := p.fileBased(); len(graphs) > 0 || err != nil {
			return graphs, err
		}
	}
	graphs := append([]Graph{p.fromBundles()}, p.byOpenShift()...)
	graphs[0].IsOverview = len(graphs) > 1
	return graphs, nil
}

// firstOpenShift is the oldest whose catalog has bundles.
var firstOpenShift = semver.Version{Major: 4, Minor: 6}

// byOpenShift returns a graph for each set of bundles that some version of OpenShift gets, or none if all get all.
func (p *Package) byOpenShift() (graphs []Graph) {
	turns := []semver.Version{firstOpenShift}
	for _, v := range p.Versions {
		turns = append(turns, v.OpenShift.Lowest)
		if end := v.OpenShift.Highest; end.NE(bundle.AnyOpenShift.Highest) {
			turns = append(turns, semver.Version{Major: end.Major, Minor: end.Minor + 1})
		}
	}
	turns = slices.DeleteFunc(turns, firstOpenShift.GT)
	semver.Sort(turns)
	isWhole := true
	for _, openShift := range slices.Backward(slices.CompactFunc(turns, semver.Version.EQ)) {
		part := *p
		part.Versions = slices.DeleteFunc(slices.Clone(p.Versions), func(v *Version) bool { return !v.OpenShift.Has(openShift) })
		if len(part.Versions) > 0 {
			g := part.fromBundles()
			g.Catalogs = []string{fmt.Sprintf("v%d.%d", openShift.Major, openShift.Minor)}
			graphs, isWhole = append(graphs, g), isWhole && len(part.Versions) == len(p.Versions)
		}
	}
	if isWhole {
		return nil
	}
	return graphs
}

// mode is the one that ci.yaml names. Where it names none, the repository's documentation says semver-mode and its pipeline replaces-mode, so the bundles decide.
func (p *Package) mode() string {
	hasEdges := slices.ContainsFunc(p.Versions, func(v *Version) bool { return v.Replaces != "" || len(v.Skips) > 0 })
	switch {
	case p.config.UpdateGraph != "":
		return p.config.UpdateGraph
	case hasEdges:
		return "replaces-mode"
	}
	return "semver-mode"
}

// modes give a channel's entries, for the versions that ask to be in it. Both are lowest first.
var modes = map[string]func(p *Package, members []*Version) []catalog.Entry{
	"replaces-mode": (*Package).byReplaces, "replaces": (*Package).byReplaces,
	"semver-mode": (*Package).bySemver, "semver": (*Package).bySemver,
	"semver-skippatch-mode": (*Package).bySkippedPatches, "semver-skippatch": (*Package).bySkippedPatches,
}

func (p *Package) fromBundles() Graph {
	g := Graph{Source: p.config.source.Pos.File, IsFromBundles: true}
	pkg := catalog.Package{Schema: catalog.PackageSchema, Name: p.packageName()}
	var channels []string
	readable := slices.DeleteFunc(slices.Clone(p.Versions), func(v *Version) bool { return v.Name == "" || p.Find(v.Name) != v })
	for _, v := range readable {
		channels, pkg.DefaultChannel = append(channels, v.Channels...), cmp.Or(v.DefaultChannel, pkg.DefaultChannel)
		g.Bundles = append(g.Bundles, catalog.Stub(pkg.Name, v.Name, v.Version))
	}
	slices.Sort(channels)
	for _, name := range slices.Compact(channels) {
		members := slices.DeleteFunc(slices.Clone(readable), func(v *Version) bool { return !slices.Contains(v.Channels, name) })
		entries := modes[p.mode()](p, members)
		g.Channels = append(g.Channels, catalog.Channel{Schema: catalog.ChannelSchema, Package: pkg.Name, Name: name, Entries: entries})
		pkg.DefaultChannel = cmp.Or(pkg.DefaultChannel, name)
	}
	g.Packages = []catalog.Package{pkg}
	return g
}

// byReplaces takes each CSV's own edges. As in opm's index, what the head replaces is in its channel too, and so on down.
func (p *Package) byReplaces(members []*Version) (entries []catalog.Entry) {
	seen := map[*Version]bool{}
	for v := members[len(members)-1]; v != nil && !seen[v]; v = p.Find(v.Replaces) {
		seen[v] = true
	}
	for _, v := range p.Versions {
		if seen[v] || slices.Contains(members, v) {
			entries = append(entries, v.Entry)
		}
	}
	return entries
}

// bySemver has each version replace the one below it. Of the CSV's edges, only a skipRange stays.
func (*Package) bySemver(members []*Version) (entries []catalog.Entry) {
	below := ""
	for _, v := range members {
		entries, below = append(entries, catalog.Entry{Name: v.Name, Replaces: below, SkipRange: v.SkipRange}), v.Name
	}
	return entries
}

// bySkippedPatches has the highest patch of each minor version skip the others, and replace the highest of the minor below.
func (*Package) bySkippedPatches(members []*Version) (entries []catalog.Entry) {
	minorOf := func(v *Version) semver.Version { return semver.Version{Major: v.Version.Major, Minor: v.Version.Minor} }
	var below string
	var patches []string
	for i, v := range members {
		entry := catalog.Entry{Name: v.Name, SkipRange: v.SkipRange}
		if i+1 < len(members) && minorOf(members[i+1]).EQ(minorOf(v)) {
			patches = append(patches, v.Name)
		} else {
			entry.Replaces, entry.Skips, below, patches = below, patches, v.Name, nil
		}
		entries = append(entries, entry)
	}
	return entries
}
