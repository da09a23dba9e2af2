package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
)

// Heads returns the entries that no entry replaces or skips. A valid channel has one.
func (c Channel) Heads() (heads []string) {
	superseded := map[string]bool{}
	for _, e := range c.Entries {
		superseded[e.Replaces] = e.Replaces != ""
		for _, name := range e.Skips {
			superseded[name] = true
		}
	}
	for _, e := range c.Entries {
		if !superseded[e.Name] {
			heads, superseded[e.Name] = append(heads, e.Name), true
		}
	}
	return heads
}

// Order returns the channel's entries as OLM prefers them: the head first, then along replaces,
// without those that any entry skips. Versions are never compared.
func (c Channel) Order() ([]Entry, error) {
	switch heads := c.Heads(); len(heads) {
	case 0:
		return nil, fmt.Errorf("no channel heads (entries not replaced by another entry) found in channel %q of package %q", c.Name, c.Package)
	case 1:
	default:
		return nil, fmt.Errorf("a unique replacement chain within a channel is required to determine the relative order between channel entries, "+
			"but %d heads were found in channel %q of package %q: %s", len(heads), c.Name, c.Package, strings.Join(heads, ", "))
	}
	g := NewGraph(c, nil)
	if g.cyclic {
		return nil, fmt.Errorf("a cycle exists in the chain of replacement beginning with %q in channel %q of package %q", g.Head, c.Name, c.Package)
	}
	return g.order, nil
}

// Upgrades reports whether an installed CSV can move to this entry in one step.
func (e Entry) Upgrades(installed string, version semver.Version) bool {
	return installed != "" && e.Name != installed && (e.Replaces == installed || slices.Contains(e.Skips, installed) || InRange(version, e.SkipRange))
}

// ParseRange reads a range of versions.
func ParseRange(versions string) (semver.Range, error) {
	// The library accepts an empty alternative, or one of a single character such as *, and then panics on it.
	for alternative := range strings.SplitSeq(versions, "||") {
		if holds, err := semver.ParseRange(strings.TrimSpace(alternative)); err != nil || holds == nil {
			return nil, cmp.Or(err, errors.New("it names no version"))
		}
	}
	return semver.ParseRange(versions)
}

// InRange reports whether a version is in a range. A range that does not parse holds none.
func InRange(version semver.Version, versions string) bool {
	holds, err := ParseRange(versions)
	return err == nil && holds(version)
}

// Graph is a channel, valid or not, with the upgrades that OLM would make in it.
type Graph struct {
	Channel
	// Versions are the entries', by name.
	Versions map[string]semver.Version
	// Head is the channel's head, or the highest of several.
	Head string

	entries map[string]Entry
	skipped map[string]bool
	order   []Entry
	ranges  map[string]semver.Range
	cyclic  bool
}

// NewGraph returns the graph of a channel.
func NewGraph(c Channel, versions map[string]semver.Version) *Graph {
	g := &Graph{Channel: c, Versions: versions, entries: map[string]Entry{}, skipped: map[string]bool{}, ranges: map[string]semver.Range{}}
	for _, e := range c.Entries {
		g.entries[e.Name] = e
		for _, name := range e.Skips {
			g.skipped[name] = true
		}
		if e.SkipRange != "" {
			g.ranges[e.Name], _ = ParseRange(e.SkipRange)
		}
	}
	if heads := c.Heads(); len(heads) > 0 {
		g.Head = slices.MaxFunc(heads, func(a, b string) int { return versions[a].Compare(versions[b]) })
	}
	seen := map[string]bool{}
	for e, ok := g.entries[g.Head]; ok && !g.cyclic; e, ok = g.entries[e.Replaces] {
		if g.cyclic = seen[e.Name]; !g.cyclic && !g.skipped[e.Name] {
			g.order = append(g.order, e)
		}
		seen[e.Name] = true
	}
	return g
}

// Graph returns the graph of one of the catalog's channels.
func (c Catalog) Graph(ch Channel) *Graph {
	versions := map[string]semver.Version{}
	for _, b := range c.Bundles {
		if b.Package == ch.Package {
			versions[b.Name] = b.Version()
		}
	}
	return NewGraph(ch, versions)
}

// Ascending returns the entries by version, lowest first.
func (g *Graph) Ascending() []Entry {
	return slices.SortedStableFunc(slices.Values(g.Entries), func(a, b Entry) int { return g.Versions[a.Name].Compare(g.Versions[b.Name]) })
}

// IsSkipped reports whether an entry skips the named one, so that OLM never upgrades to it.
func (g *Graph) IsSkipped(name string) bool { return g.skipped[name] }

// Next returns the entry that OLM upgrades an installed CSV to, if dependencies allow: of those with an edge from it, the nearest to the head.
func (g *Graph) Next(installed string) (string, bool) {
	version, known := g.Versions[installed]
	for _, e := range g.order {
		if holds := g.ranges[e.Name]; e.Name != installed && (e.Replaces == installed || slices.Contains(e.Skips, installed) || known && holds != nil && holds(version)) {
			return e.Name, true
		}
	}
	return "", false
}

// Stranded returns the entries from which OLM never arrives at the head.
func (g *Graph) Stranded() []string { return g.strandedOf(g.Entries) }

func (g *Graph) strandedOf(installed []Entry) (names []string) {
	arrives := map[string]bool{g.Head: true}
	var follow func(string) bool
	follow = func(name string) bool {
		if _, visited := arrives[name]; !visited {
			arrives[name] = false // as it is, if the path returns here
			next, ok := g.Next(name)
			arrives[name] = ok && follow(next)
		}
		return arrives[name]
	}
	for _, e := range installed {
		if !follow(e.Name) {
			names = append(names, e.Name)
		}
	}
	return names
}
