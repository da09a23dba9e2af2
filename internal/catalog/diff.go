package catalog

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Change is one difference between two catalogs.
type Change struct {
	// Action is added, removed, changed, or stranded for an installed version that has lost its way to the head.
	Action  string `json:"action"`
	Package string `json:"package"`
	// Kind is package, channel, entry, bundle, deprecation or object.
	Kind string `json:"kind"`
	// Name is CHANNEL/BUNDLE for an entry.
	Name   string `json:"name"`
	Detail string `json:"detail"`
}

// fact is something that a package has: its detail is shown, and its content only compared.
type fact struct {
	detail  string
	content []byte
}

type factKey struct{ kind, name string }

var kinds = []string{"package", "channel", "entry", "bundle", "deprecation", "object"}

// Diff returns what users of one catalog would meet in another. Files, formats and order do not count.
func Diff(before, after Catalog) []Change {
	_, was := before.ByPackage()
	_, is := after.ByPackage()
	names, _ := Join(before, after).ByPackage()
	changes := []Change{}
	for _, pkg := range names {
		old, now := factsOf(was[pkg]), factsOf(is[pkg])
		all := maps.Clone(old)
		maps.Copy(all, now)
		for _, key := range slices.SortedFunc(maps.Keys(all), compareKeys) {
			change := Change{Action: "changed", Package: pkg, Kind: key.kind, Name: key.name, Detail: all[key].detail}
			switch a, b := old[key], now[key]; {
			case a == nil:
				change.Action = "added"
			case b == nil:
				change.Action = "removed"
			case a.detail != b.detail:
				change.Detail = b.detail + " (was: " + a.detail + ")"
			case !bytes.Equal(a.content, b.content):
				change.Detail += ", with other content"
			default:
				continue
			}
			changes = append(changes, change)
		}
		if was[pkg] != nil && is[pkg] != nil {
			changes = append(changes, newlyStranded(*was[pkg], *is[pkg])...)
		}
	}
	return changes
}

func compareKeys(a, b factKey) int {
	if a.kind != b.kind {
		return slices.Index(kinds, a.kind) - slices.Index(kinds, b.kind)
	}
	return strings.Compare(a.name, b.name)
}

func factsOf(c *Catalog) map[factKey]*fact {
	facts := map[factKey]*fact{}
	if c == nil {
		return facts
	}
	for _, p := range c.Packages {
		facts[factKey{"package", p.Name}] = &fact{"default channel " + p.DefaultChannel, Compact(p)}
	}
	for _, ch := range c.Channels {
		facts[factKey{"channel", ch.Name}] = &fact{"head " + strings.Join(ch.Heads(), ", "), Compact(ch.Properties)}
		for _, e := range ch.Entries {
			facts[factKey{"entry", ch.Name + "/" + e.Name}] = &fact{detail: e.Edges()}
		}
	}
	for _, b := range c.Bundles {
		b = b.Tidy()
		slices.SortFunc(b.Properties, func(x, y Property) int {
			return bytes.Compare(append([]byte(x.Type), x.Value...), append([]byte(y.Type), y.Value...))
		})
		facts[factKey{"bundle", b.Name}] = &fact{"image " + b.Image, Canonical(Compact(b))}
	}
	for _, all := range c.Deprecations {
		for _, d := range all.Entries {
			facts[factKey{"deprecation", strings.TrimSpace(d.Reference.Schema + " " + d.Reference.Name)}] = &fact{detail: fmt.Sprintf("%q", d.Message)}
		}
	}
	others := slices.SortedFunc(slices.Values(c.Others), func(a, b Other) int { return bytes.Compare(a.JSON, b.JSON) })
	for _, o := range others {
		key := factKey{"object", strings.TrimSpace(o.Schema + " " + o.Name)}
		if facts[key] == nil {
			facts[key] = &fact{detail: "of a custom schema"}
		}
		facts[key].content = append(facts[key].content, o.JSON...)
	}
	return facts
}

// Edges describes the edges that lead to the entry.
func (e Entry) Edges() string {
	var edges []string
	for _, edge := range [][2]string{{"replaces", e.Replaces}, {"skips", strings.Join(slices.Sorted(slices.Values(e.Skips)), " ")}, {"skipRange", e.SkipRange}} {
		if edge[1] != "" {
			edges = append(edges, edge[0]+" "+edge[1])
		}
	}
	if edges == nil {
		return "no edges"
	}
	return strings.Join(edges, ", ")
}

func newlyStranded(before, after Catalog) (changes []Change) {
	for _, ch := range before.Channels {
		next, kept := after.Channel(ch.Package, ch.Name)
		old, now := before.Graph(ch), after.Graph(next)
		maps.Copy(now.Versions, old.Versions) // they may be installed, though no longer listed
		already := old.Stranded()
		for _, name := range now.strandedOf(ch.Entries) {
			if kept && !slices.Contains(already, name) {
				changes = append(changes, Change{"stranded", ch.Package, "entry", ch.Name + "/" + name, "no upgrade leads from it to " + now.Head})
			}
		}
	}
	return changes
}
