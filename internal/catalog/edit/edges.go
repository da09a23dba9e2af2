package edit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/finding"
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

// Join returns the entry that makes a version the head of a channel, or a patch the successor of the version that it mends. given are the edges that the
// user asked for, and declared those of the bundle's CSV, whose replaces may be long out of date.
// What neither settles is derived: it replaces the head, and a skipRange that ended below the head moves up.
func Join(c catalog.Catalog, pkg, channel string, version semver.Version, given, declared catalog.Entry) (catalog.Entry, error) {
	ch, _ := c.Channel(pkg, channel)
	given = withNames(c, pkg, given)
	e := catalog.Entry{Name: declared.Name, Replaces: given.Replaces, Skips: given.Skips, SkipRange: cmp.Or(given.SkipRange, declared.SkipRange)}
	if e.Skips == nil {
		e.Skips = declared.Skips
	}
	if listed, ok := ch.Entry(e.Name); ok {
		if contradicts(given, listed) {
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
	order, _ := ch.Order() // validation names what is wrong with the channel
	isPatch := given.Replaces == "" && !g.Versions[g.Head].LE(version)
	if isPatch {
		order = slices.DeleteFunc(order, func(o catalog.Entry) bool {
			v := g.Versions[o.Name]
			return v.GT(version) || v.Major != version.Major || v.Minor != version.Minor
		})
		if len(order) == 0 {
			return e, finding.Reject(finding.Graph, ch.EntryAt(g.Head), fmt.Sprintf("version %s is lower than %s, the head of channel %s, and is no patch of a version there", version, g.Head, channel),
				"give it a channel of its own with --channel, or a higher version")
		}
	}
	e.Skips = withTheirSkips(ch, slices.Concat(e.Skips, heldBelow(c, g, version, e.Skips)))
	if i := slices.IndexFunc(order, func(o catalog.Entry) bool { return !slices.Contains(e.Skips, o.Name) }); i >= 0 {
		e.Replaces = cmp.Or(e.Replaces, order[i].Name)
	}
	if isPatch {
		return e, nil
	}
	head, _ := ch.Entry(g.Head)
	isOld := e.SkipRange == "" || slices.ContainsFunc(ch.Entries, func(o catalog.Entry) bool { return o.SkipRange == e.SkipRange })
	if lower, ok := strings.CutSuffix(head.SkipRange, "<"+g.Versions[g.Head].String()); ok && given.SkipRange == "" && isOld {
		e.SkipRange = lower + "<" + version.String()
	}
	return e, nil
}

// heldBelow returns the versions that were withdrawn from the head of a channel, and whose users are waiting for a higher one. It leaves out those that are known.
func heldBelow(c catalog.Catalog, g *catalog.Graph, version semver.Version, known []string) (names []string) {
	for _, keeper := range c.Channels {
		if keeper.Package != g.Package || !catalog.IsWithdrawal(keeper.Name) {
			continue
		}
		for _, held := range keeper.Entries {
			_, wasHere := g.Entry(held.Replaces)
			if _, upgrades := g.Next(held.Name); wasHere && !upgrades && g.Versions[held.Name].LT(version) && !slices.Contains(known, held.Name) {
				names = append(names, held.Name)
			}
		}
	}
	return names
}

// withNames returns the edges with the names of bundles in place of their versions.
func withNames(c catalog.Catalog, pkg string, edges catalog.Entry) catalog.Entry {
	edges.Replaces, edges.Skips = bundleName(c, pkg, edges.Replaces), slices.Clone(edges.Skips)
	for i, name := range edges.Skips {
		edges.Skips[i] = bundleName(c, pkg, name)
	}
	return edges
}

// contradicts reports whether any edge that is given differs from the one that is listed.
func contradicts(given, listed catalog.Entry) bool {
	return given.Replaces != "" && given.Replaces != listed.Replaces ||
		given.Skips != nil && !slices.Equal(given.Skips, listed.Skips) ||
		given.SkipRange != "" && given.SkipRange != listed.SkipRange
}

// withTheirSkips adds what the skipped entries skip in turn. Nothing upgrades to a skipped entry,
// so those that it alone led on from need an edge of their own.
func withTheirSkips(ch catalog.Channel, skips []string) []string {
	for i := 0; i < len(skips); i++ {
		skipped, _ := ch.Entry(skips[i])
		skips = slices.Concat(skips, slices.DeleteFunc(slices.Clone(skipped.Skips), func(name string) bool { return slices.Contains(skips, name) }))
	}
	return skips
}
