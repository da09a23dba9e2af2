package catalog

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/slipway-dev/slipway/internal/finding"
)

// EntryAt returns the position of a field of the named entry.
func (c Channel) EntryAt(name string, path ...string) finding.Position {
	i := slices.IndexFunc(c.Entries, func(e Entry) bool { return e.Name == name })
	return c.Origin.At(append([]string{"entries", strconv.Itoa(i)}, path...)...)
}

func (v *validator) channel(ch Channel, bundles map[string]Bundle) {
	title, before := fmt.Sprintf("package %q, channel %q", ch.Package, ch.Name), len(v.findings)
	if len(ch.Entries) == 0 {
		v.fail(ch.Origin.At("entries"), "add an entry, or remove the channel", "%s: channel must contain at least one bundle", title)
		return
	}
	versions := map[string]semver.Version{}
	for i, e := range ch.Entries {
		b, exists := bundles[e.Name]
		if _, again := versions[e.Name]; again {
			v.fail(ch.Origin.At("entries", strconv.Itoa(i)), "merge the two", "invalid %s: duplicate entry %q", title, e.Name)
		} else if !exists {
			v.fail(ch.EntryAt(e.Name), "correct the name, or add the bundle with `slipway catalog render IMAGE >> FILE`",
				"no olm.bundle blobs found in package %q for olm.channel entries [%s]", ch.Package, e.Name)
		}
		versions[e.Name] = b.Version()
		if slices.Contains(e.Skips, "") {
			v.fail(ch.EntryAt(e.Name, "skips"), "remove it", "%s: a name in the skips of %s is empty", title, e.Name)
		}
		if _, err := ParseRange(e.SkipRange); err != nil && e.SkipRange != "" {
			v.fail(ch.EntryAt(e.Name, "skipRange"), rangeFix, "%s: invalid skipRange %q: %v", title, e.SkipRange, err)
		}
	}
	g := NewGraph(ch, versions)
	if v.edges(g, title); len(v.findings) > before {
		return
	}
	if stuck := g.Stranded(); len(stuck) > 0 {
		v.findings = append(v.findings, finding.New(finding.Warning, finding.Graph, "%s: OLM will never upgrade %s, since only skipped entries lead on from there", title, strings.Join(stuck, ", ")).
			At(ch.EntryAt(stuck[0])).WithFix("add them to the skips of %s", g.Head))
	}
	if head := bundles[g.Head]; !head.inspected.described {
		v.findings = append(v.findings, finding.New(finding.Warning, finding.Property, "%s: its head %s has no display metadata, so OLM lists it with no name or description", title, g.Head).
			At(head.Origin.At()).WithFix("render the bundle again, which gives it %s or %s", ObjectProperty, MetadataProperty))
	}
}

// edges requires one head, and every entry either on the chain of replaces from it or skipped.
func (v *validator) edges(g *Graph, title string) {
	fail := func(pos finding.Position, fix, format string, args ...any) {
		v.findings = append(v.findings, finding.New(finding.Error, finding.Graph, "%s: %s", title, fmt.Sprintf(format, args...)).At(pos).WithFix("%s", fix))
	}
	switch heads := g.Heads(); {
	case len(heads) == 0:
		fail(g.Origin.At("entries"), "each entry is replaced or skipped by another: remove the edge that leads back from the newest", "no channel head found in graph")
		return
	case len(heads) > 1:
		fail(g.EntryAt(g.Head), g.joinHeads(heads), "multiple channel heads found in graph: %s", strings.Join(slices.Sorted(slices.Values(heads)), ", "))
		return
	}
	var chain []string
	onChain := map[string]bool{}
	for e, ok := g.entries[g.Head]; ok && !g.skipped[e.Name]; e, ok = g.entries[e.Replaces] {
		if onChain[e.Name] {
			last := chain[len(chain)-1]
			fail(g.EntryAt(last, "replaces"), fmt.Sprintf("remove `replaces: %s` from %s", e.Name, last),
				"detected cycle in replaces chain of upgrade graph: %s -> %s", strings.Join(chain[slices.Index(chain, e.Name):], " -> "), e.Name)
			return
		}
		chain, onChain[e.Name] = append(chain, e.Name), true
	}
	var stranded []string
	for _, e := range g.Entries {
		if !onChain[e.Name] && !g.skipped[e.Name] {
			stranded = append(stranded, e.Name)
		}
	}
	if slices.Sort(stranded); stranded != nil {
		fail(g.EntryAt(stranded[0]), "add them to the skips of "+g.Head, "channel contains one or more stranded bundles: %s", strings.Join(stranded, ", "))
	}
}

// joinHeads names the edges that would leave one head: each is to be replaced or skipped by the next higher entry.
func (g *Graph) joinHeads(heads []string) string {
	ascending := g.Ascending()
	var edges []string
	why := ""
	for i, e := range ascending[:len(ascending)-1] {
		if e.Name == g.Head || !slices.Contains(heads, e.Name) {
			continue
		}
		next := ascending[i+1]
		if next.Replaces == "" {
			edges = append(edges, fmt.Sprintf("`replaces: %s` to %s", e.Name, next.Name))
		} else {
			edges = append(edges, fmt.Sprintf("%s to the skips of %s", e.Name, next.Name))
		}
		if slices.ContainsFunc(g.Entries, func(o Entry) bool { return InRange(g.Versions[e.Name], o.SkipRange) }) {
			why = "; a skipRange alone does not join entries"
		}
	}
	if edges == nil {
		return "have the newest of them replace or skip the others"
	}
	return "add " + strings.Join(edges, ", and ") + why
}
