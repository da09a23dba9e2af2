package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
)

// Edge is an upgrade from one bundle of a package to another, by their names.
type Edge struct{ From, To string }

// Edges returns those of a catalog of one package: each that an entry names, and each that OLM takes by a skipRange.
// They begin at any bundle of the package, since a user may switch to a channel that lacks the installed one.
func (c Catalog) Edges() (edges []Edge) {
	isKnown := map[Edge]bool{}
	for _, ch := range c.Channels {
		if IsWithdrawal(ch.Name) {
			continue
		}
		g := c.Graph(ch)
		add := func(from, to string) {
			if _, exists := g.Versions[from]; exists && from != to && !isKnown[Edge{from, to}] {
				edges, isKnown[Edge{from, to}] = append(edges, Edge{from, to}), true
			}
		}
		for _, e := range ch.Entries {
			if g.IsSkipped(e.Name) {
				continue
			}
			for _, from := range append([]string{e.Replaces}, e.Skips...) {
				add(from, e.Name)
			}
		}
		for _, b := range c.Bundles {
			if next, upgrades := g.Next(b.Name); upgrades {
				add(b.Name, next)
			}
		}
	}
	return edges
}

// CutOff is a patch whose users cannot move on to a newer channel, though those of the version that it mends can.
type CutOff struct {
	// Patch is the head of Channel, and Patched the version below it.
	Channel        Channel
	Patch, Patched string
	// Newer names the other channel, and Gate its entry to which Patched upgrades.
	Newer, Gate string
}

// CutOffs returns those of a catalog.
func (c Catalog) CutOffs() (all []CutOff) {
	names, packages := c.ByPackage()
	for _, name := range names {
		var graphs []*Graph
		for _, ch := range packages[name].Channels {
			graphs = append(graphs, packages[name].Graph(ch))
		}
		for _, g := range graphs {
			for _, newer := range graphs {
				cut, isCut := g.cutOffFrom(newer)
				if isCut && !slices.ContainsFunc(all, func(o CutOff) bool { return o.Channel.Package == name && o.Patch == cut.Patch && o.Gate == cut.Gate }) {
					all = append(all, cut)
				}
			}
		}
	}
	return all
}

func (g *Graph) cutOffFrom(newer *Graph) (CutOff, bool) {
	patch := g.Versions[g.Head]
	if _, upgrades := newer.Next(g.Head); upgrades || IsWithdrawal(g.Name) || IsWithdrawal(newer.Name) || newer.Versions[newer.Head].LTE(patch) {
		return CutOff{}, false
	}
	for _, e := range g.order {
		if v := g.Versions[e.Name]; v.Major != patch.Major || v.Minor != patch.Minor {
			break
		}
		if gate, upgrades := newer.Next(e.Name); upgrades && newer.Versions[gate].GT(patch) {
			return CutOff{Channel: g.Channel, Patch: g.Head, Patched: e.Name, Newer: newer.Name, Gate: gate}, true
		}
	}
	return CutOff{}, false
}

// Finding is the warning for it.
func (c CutOff) Finding() finding.Finding {
	message := fmt.Sprintf("users of %s cannot move on to channel %s, though those of %s can", c.Patch, c.Newer, c.Patched)
	return finding.New(finding.Warning, finding.Graph, "%s", message).At(c.Channel.EntryAt(c.Patch)).
		WithFix("add the edge: slipway catalog link %s %s", c.Patch, c.Gate).
		OrInBundle("have a version in channel " + c.Newer + " skip it, by name or with its skipRange")
}

// withdrawalPrefix begins the name of a channel that only keeps a withdrawn bundle, since a catalog must have each bundle in some channel.
const withdrawalPrefix = "withdrawn-"

// WithdrawalOf names that channel for a bundle.
func WithdrawalOf(b Bundle) string {
	return withdrawalPrefix + strings.ReplaceAll(b.Version().String(), "+", "-")
}

// IsWithdrawal reports whether a channel's name is such a one.
func IsWithdrawal(channel string) bool { return strings.HasPrefix(channel, withdrawalPrefix) }

// Withdraws reports whether a catalog keeps a bundle in such a channel.
func (c Catalog) Withdraws(pkg, name string) bool {
	return slices.ContainsFunc(c.Channels, func(ch Channel) bool {
		_, has := ch.Entry(name)
		return has && ch.Package == pkg && IsWithdrawal(ch.Name)
	})
}

// Retires reports whether a catalog shows that a bundle was taken out on purpose, and not just never heard of: it keeps it as withdrawn, or skips it by name.
func (c Catalog) Retires(pkg, name string) bool {
	return c.Withdraws(pkg, name) || slices.ContainsFunc(c.Channels, func(ch Channel) bool {
		return ch.Package == pkg && slices.ContainsFunc(ch.Entries, func(e Entry) bool { return slices.Contains(e.Skips, name) })
	})
}
