package catalog_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/blang/semver/v4"
	"pgregory.net/rapid"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/edit"
	"github.com/slipway-dev/slipway/internal/finding"
)

// In these graphs, entry "3" has version 3.0.0.
func versionOf(name string) semver.Version { return semver.MustParse(name + ".0.0") }

func withChannel(entries []catalog.Entry) (c catalog.Catalog) {
	for _, e := range entries {
		c = c.WithBundle(catalog.Bundle{Schema: catalog.BundleSchema, Package: "a", Name: e.Name, Image: "example.com/a:1", Properties: []catalog.Property{
			catalog.NewProperty(catalog.PackageProperty, catalog.PackageVersion{PackageName: "a", Version: versionOf(e.Name).String()}),
		}}, "s", "")
		c.Channels[0].Entries = entries
	}
	return c
}

// walks returns every sequence of upgrades from a version that visits no entry twice, over any edge to an entry that OLM would install.
func walks(order []catalog.Entry, from string, visited []string) (all [][]string) {
	for _, e := range order {
		if e.Upgrades(from, versionOf(from)) && !slices.Contains(visited, e.Name) {
			all = append(all, walks(order, e.Name, append(slices.Clone(visited), e.Name))...)
		}
	}
	return append(all, visited)
}

// path returns the entries that an installed CSV passes through, and whether it arrives at the head.
func path(g *catalog.Graph, installed string) (steps []string, arrives bool) {
	for at := installed; at != g.Head; {
		next, ok := g.Next(at)
		if !ok || len(steps) > len(g.Entries) {
			return steps, false
		}
		steps, at = append(steps, next), next
	}
	return steps, true
}

func TestPathsAgainstEveryWalk(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, 7).Draw(t, "entries")
		name := rapid.Map(rapid.IntRange(0, n), func(i int) string { return fmt.Sprint(i) }) // 0 is not in the channel
		entries := make([]catalog.Entry, n)
		for i := range entries {
			entries[i] = catalog.Entry{Name: fmt.Sprint(i + 1), Replaces: rapid.OneOf(rapid.Just(fmt.Sprint(i)), name).Draw(t, "replaces"), Skips: rapid.SliceOfN(name, 0, 1).Draw(t, "skips")}
			if rapid.Bool().Draw(t, "has a range") {
				entries[i].SkipRange = fmt.Sprintf(">=%s.0.0 <%s.0.0", name.Draw(t, "from"), name.Draw(t, "below"))
			}
		}
		c := withChannel(rapid.Permutation(entries).Draw(t, "order"))
		g := c.Graph(c.Channels[0])
		order, err := g.Order()
		if err != nil {
			if finding.Errors(c.Validate()) == nil && len(g.Heads()) != 1 {
				t.Fatalf("valid, but %v", err)
			}
			return
		}
		for _, e := range entries {
			// OLM takes the walk that is nearest to the head at each step, and goes on for as long as it can.
			best := walks(order, e.Name, []string{e.Name})[0][1:]
			if at := slices.Index(best, g.Head); at >= 0 || e.Name == g.Head {
				best = best[:at+1]
			}
			reachable := slices.ContainsFunc(walks(order, e.Name, []string{e.Name}), func(walk []string) bool { return slices.Contains(walk, g.Head) })
			got, arrives := path(g, e.Name)
			if arrives && (!reachable || !slices.Equal(got, best)) || arrives == slices.Contains(g.Stranded(), e.Name) {
				t.Fatalf("from %s: got %v, %t; want %v; stranded %v", e.Name, got, arrives, best, g.Stranded())
			}
			if !arrives && slices.Contains(best, g.Head) && len(slices.Compact(slices.Sorted(slices.Values(got)))) == len(got) {
				t.Fatalf("from %s: got %v, want %v", e.Name, got, best)
			}
		}
	})
}

func TestJoinedReleasesAlwaysValidateAndArrive(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var entries []catalog.Entry
		for i := range rapid.IntRange(1, 8).Draw(t, "releases") {
			name, given := fmt.Sprint(i+1), catalog.Entry{}
			if i > 0 && rapid.Bool().Draw(t, "skips the head") {
				given.Skips = []string{fmt.Sprint(i)}
			}
			if rapid.Bool().Draw(t, "has a range") {
				given.SkipRange = "<" + name + ".0.0"
			}
			e, err := edit.Join(withChannel(entries), "a", "s", versionOf(name), given, catalog.Entry{Name: name})
			entries = append(entries, e)
			c := withChannel(entries)
			if g := c.Graph(c.Channels[0]); err != nil || finding.Errors(c.Validate()) != nil || g.Head != name || g.Stranded() != nil {
				t.Fatalf("%+v: %v, %v, stranded %v", entries, err, c.Validate(), g.Stranded())
			}
		}
	})
}
