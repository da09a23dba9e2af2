package gate

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/bundle/static"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/community"
	"github.com/slipway-dev/slipway/internal/finding"
)

// This file checks what no single bundle shows: the names of directories, and the graph.

// earlierGraphs returns those that the package had before the changes. It has none if all of it is checked, or if those were unreadable.
func (c *packageCheck) earlierGraphs(ctx context.Context) ([]community.Graph, error) {
	if c.changed == nil {
		return nil, nil
	}
	earlier, err := c.changed.earlier(ctx, c.Package)
	var graphs []community.Graph
	if err == nil {
		graphs, err = earlier.Graphs()
	}
	if finding.From(err) != nil {
		return nil, nil
	}
	return graphs, err
}

func (c *packageCheck) checkNames() {
	for _, v := range c.Versions {
		if !c.isDue(v) || v.Name == "" {
			continue
		}
		at, dir := finding.Position{File: v.Dir}, filepath.Base(v.Dir)
		if named, err := semver.ParseTolerant(dir); (err != nil || !named.EQ(v.Version)) && strings.TrimPrefix(dir, "v") != bundle.Tag(v.Version) {
			c.add(v, finding.New(finding.Error, finding.Submission, "the directory %s holds version %s", dir, v.Version).At(at).
				WithFix("rename the directory, or correct spec.version"))
		}
		if v.Package != "" && v.Package != c.Name {
			c.add(v, finding.New(finding.Warning, finding.Submission, "the bundle is of package %s, but in the directory of %s", v.Package, c.Name).At(at).
				WithFix("correct the annotation %s, or move the bundle", bundle.PackageKey))
		}
		if i := slices.IndexFunc(c.Versions, func(o *community.Version) bool { return o != v && o.Name == v.Name }); i >= 0 && (c.Find(v.Name) != v || !c.isDue(c.Versions[i])) {
			c.add(v, finding.New(finding.Error, finding.Submission, "%s is submitted again: directory %s has it too", v.Name, filepath.Base(c.Versions[i].Dir)).At(at).
				WithFix("give the ClusterServiceVersion a name and a version of its own"))
		}
		if c.changed == nil {
			continue
		}
		if edited := c.changed.editedManifests(v.Dir); len(edited) > 0 {
			c.add(v, finding.New(finding.Error, finding.Submission, "%s is submitted again, with other manifests", v.Name).At(at).WithEvidence(edited...).
				WithFix("give the change a new version: clusters that have this one would never get it"))
		}
	}
}

// stranding is a version from which no upgrade leads to the head of a channel.
type stranding struct{ channel, name string }

// strandingsOf returns those of a graph that some catalog has.
func strandingsOf(g community.Graph) (all []stranding) {
	if g.IsOverview {
		return nil
	}
	for _, channel := range g.Channels {
		for _, name := range g.Graph(channel).Stranded() {
			all = append(all, stranding{channel.Name, name})
		}
	}
	return all
}

// abandoned returns the versions that have been taken out of a graph, with no way on for those who run them.
func abandoned(g, before community.Graph) (all []stranding) {
	for _, change := range catalog.Diff(before.Catalog, g.Catalog) {
		channel, name, _ := strings.Cut(change.Name, "/")
		ch, _ := g.Channel(change.Package, channel)
		if _, isListed := ch.Entry(name); change.Action == "stranded" && !isListed {
			all = append(all, stranding{channel, name})
		}
	}
	return all
}

// checkGraphs reports each fault once, for the newest catalog that has it, unless an earlier graph had it too.
func (c *packageCheck) checkGraphs(earlier []community.Graph) {
	type cutOff struct{ patch, newer string }
	isKnown, isKnownCut := map[stranding]bool{}, map[cutOff]bool{}
	for _, g := range earlier {
		for _, s := range strandingsOf(g) {
			isKnown[s] = true
		}
		for _, cut := range g.CutOffs() {
			isKnownCut[cutOff{cut.Patch, cut.Newer}] = true
		}
	}
	for i, g := range c.graphs {
		found := strandingsOf(g)
		if j := slices.IndexFunc(earlier, func(o community.Graph) bool { return o.Source == g.Source }); j >= 0 && (i == 0 || !g.IsFromBundles) {
			found = append(found, abandoned(g, earlier[j])...)
		}
		found = slices.DeleteFunc(found, func(s stranding) bool { return isKnown[s] })
		for _, s := range found {
			isKnown[s] = true
		}
		for _, channel := range g.Channels {
			f, names := c.stranded(g, channel, found)
			if len(names) == 0 {
				continue
			}
			if g.IsFromBundles && !slices.ContainsFunc(names, func(name string) bool { return !hadWayOn(c.graphs[i+1:], channel.Name, name) }) {
				f = f.WithEvidence(f.Evidence, "an older version of OpenShift has an upgrade, so only those who have passed that up are left")
				f.Severity = finding.Warning
			}
			c.add(nil, f)
		}
		for _, cut := range g.CutOffs() {
			if key := (cutOff{cut.Patch, cut.Newer}); !isKnownCut[key] && !g.IsOverview {
				isKnownCut[key] = true
				c.add(nil, cut.Finding().At(c.placeOf(g, cut.Patch)))
			}
		}
	}
}

// hadWayOn reports whether any of some graphs leads from a version to a higher head.
func hadWayOn(graphs []community.Graph, channel, name string) bool {
	return slices.ContainsFunc(graphs, func(g community.Graph) bool {
		return slices.ContainsFunc(g.Channels, func(ch catalog.Channel) bool {
			if _, isListed := ch.Entry(name); ch.Name != channel || !isListed {
				return false
			}
			graph := g.Graph(ch)
			return graph.Head != name && !slices.Contains(graph.Stranded(), name)
		})
	})
}

// stranded returns the one finding for the strandings of a channel, and the versions that it is about.
func (c *packageCheck) stranded(g community.Graph, channel catalog.Channel, all []stranding) (f finding.Finding, names []string) {
	for _, s := range slices.Backward(all) {
		if s.channel == channel.Name {
			names = append(names, s.name)
		}
	}
	if len(names) == 0 {
		return f, nil
	}
	head := g.Graph(channel).Head
	f = finding.New(finding.Error, finding.Graph, "in channel %s, no upgrade leads to the head from %s", channel.Name, names[0])
	fix := "have " + head + " replace or skip it, or cover it with a skipRange"
	if head == "" {
		fix = "each version is replaced or skipped by another: remove the edge that leads back from the newest"
	}
	if f = static.WithMore(f, names); len(g.Catalogs) > 0 {
		f = f.WithEvidence(f.Evidence, "in the catalog of OpenShift "+g.Catalogs[0]+", whose head is "+head)
	}
	return f.At(c.placeOf(g, head)).WithFix("%s", fix), names
}

// placeOf is where the edges of a version are written.
func (c *packageCheck) placeOf(g community.Graph, name string) finding.Position {
	if v := c.Find(name); v != nil && g.IsFromBundles {
		return finding.Position{File: v.Dir}
	}
	return finding.Position{File: cmp.Or(g.Source, c.Dir)}
}
