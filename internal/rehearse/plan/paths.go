package plan

import (
	"context"
	"slices"

	"github.com/blang/semver/v4"

	"github.com/slipway-dev/slipway/internal/catalog"
)

// Path is one way in which users arrive at the new release.
type Path struct {
	// From and Picks are as in Options.
	From, Picks []string
	// Versions are those of the earlier releases, and last the new one's.
	Versions []semver.Version
}

// origin is an earlier release, and its entry in the channel.
type origin struct {
	catalog.Entry
	version      semver.Version
	source, pick string
}

// Paths returns the package's name and, with all, each upgrade edge into the new release and then the path from the oldest one.
// The earlier releases are those of a catalog in From, or those in From, or else the stable tags. Without all, it is the one chain that Load plans.
func Paths(ctx context.Context, o Options, all bool) (pkg string, paths []Path, err error) {
	p := &Plan{scratch: o.Scratch, exported: map[string]string{}}
	newest, err := p.loadNewest(ctx, o)
	if err != nil {
		return "", nil, err
	}
	pkg = newest.shipped.Package()
	if !all {
		o.From = p.Via.Serving(o.Dir, o.From)
	}
	if all && len(o.From) == 1 {
		_, content, err := p.open(ctx, o.From[0], o)
		if err != nil {
			return pkg, nil, err
		}
		if earlier, last := originsIn(content, o.From[0], newest); len(earlier) > 0 {
			return pkg, pathsTo(last, earlier), nil
		}
	}
	if all && len(o.From) == 0 && newest.HasSource() {
		for _, t := range p.history.Tags {
			if t.Stable() && t.Version.LT(newest.Version) {
				o.From = append(o.From, t.Name)
			}
		}
	}
	if err := p.Load(ctx, o); err != nil {
		return pkg, nil, err
	}
	chain, origins := Path{From: o.From}, []origin{}
	for i, r := range p.Releases {
		chain.Versions = append(chain.Versions, r.Version)
		origins = append(origins, origin{Entry: r.shipped.Edges(), version: r.Version, source: r.Source})
		if origins[i].Name = r.Bundle.CSV.Name; i > 0 {
			origins[i].follow(origins[:i])
		}
	}
	if !all || len(o.From) < 2 {
		return pkg, []Path{chain}, nil
	}
	return pkg, pathsTo(origins[len(origins)-1], origins[:len(origins)-1]), nil
}

// follow has a release replace the last of some earlier ones, unless it replaces another of them.
func (o *origin) follow(earlier []origin) {
	if !slices.ContainsFunc(earlier, func(e origin) bool { return e.Name == o.Replaces }) {
		o.Replaces = earlier[len(earlier)-1].Name
	}
}

// originsIn returns the releases of a catalog's channel below the new one, lowest first, and the new one. If the channel has that too, its edges count.
func originsIn(content catalog.Catalog, source string, newest *Release) (earlier []origin, last origin) {
	g := content.Graph(channelOf(content, newest))
	last = origin{Entry: newest.shipped.Edges(), version: newest.Version}
	last.Name = newest.shipped.Package() + "." + newest.String()
	for _, e := range g.Ascending() {
		if version := g.Versions[e.Name]; version.LT(newest.Version) {
			earlier = append(earlier, origin{e, version, source, e.Name})
		} else if version.EQ(newest.Version) {
			last.Entry = e
		}
	}
	if len(earlier) > 0 {
		last.follow(earlier)
	}
	return earlier, last
}

// pathsTo returns the edges into a release, highest first, and then the longer way that OLM takes from the oldest release that arrives at all.
// The highest release is tried even with no edge, so that its users are not stranded in silence.
func pathsTo(last origin, earlier []origin) (paths []Path) {
	add := func(steps ...origin) {
		var path Path
		for _, o := range steps {
			path.From, path.Picks, path.Versions = append(path.From, o.source), append(path.Picks, o.pick), append(path.Versions, o.version)
		}
		path.Versions = append(path.Versions, last.version)
		paths = append(paths, path)
	}
	channel, versions, named := catalog.Channel{Entries: []catalog.Entry{last.Entry}}, map[string]semver.Version{last.Name: last.version}, map[string]origin{}
	for i, o := range slices.Backward(earlier) {
		channel.Entries, versions[o.Name], named[o.Name] = append(channel.Entries, o.Entry), o.version, o
		if i == len(earlier)-1 || last.Upgrades(o.Name, o.version) {
			add(o)
		}
	}
	g := catalog.NewGraph(channel, versions)
	for _, oldest := range earlier {
		steps := []origin{oldest}
		next, ok := g.Next(oldest.Name)
		for ; ok && next != last.Name && named[next].version.GT(steps[len(steps)-1].version); next, ok = g.Next(next) {
			steps = append(steps, named[next])
		}
		if next == last.Name {
			if len(steps) > 1 {
				add(steps...)
			}
			break
		}
	}
	return paths
}
