package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
)

// Order returns the channel's entries as OLM prefers them: the head first, then along replaces,
// without those that any entry skips. Versions are never compared.
func (c Channel) Order() ([]Entry, error) {
	byName, superseded, skipped := map[string]Entry{}, map[string]bool{}, map[string]bool{}
	for _, e := range c.Entries {
		byName[e.Name], superseded[e.Replaces] = e, true
		for _, name := range e.Skips {
			superseded[name], skipped[name] = true, true
		}
	}
	var heads []string
	for _, e := range c.Entries {
		if !superseded[e.Name] {
			heads = append(heads, e.Name)
		}
	}
	switch len(heads) {
	case 0:
		return nil, fmt.Errorf("no channel heads (entries not replaced by another entry) found in channel %q of package %q", c.Name, c.Package)
	case 1:
	default:
		return nil, fmt.Errorf("a unique replacement chain within a channel is required to determine the relative order between channel entries, "+
			"but %d heads were found in channel %q of package %q: %s", len(heads), c.Name, c.Package, strings.Join(heads, ", "))
	}

	var order []Entry
	seen := map[string]bool{}
	for e, ok := byName[heads[0]]; ok; e, ok = byName[e.Replaces] {
		if seen[e.Name] {
			return nil, fmt.Errorf("a cycle exists in the chain of replacement beginning with %q in channel %q of package %q", heads[0], c.Name, c.Package)
		}
		if seen[e.Name] = true; !skipped[e.Name] {
			order = append(order, e)
		}
	}
	return order, nil
}

// Upgrades reports whether an installed CSV can move to this entry in one step.
func (e Entry) Upgrades(installed string, version semver.Version) bool {
	return installed != "" && e.Name != installed && (e.Replaces == installed || slices.Contains(e.Skips, installed) || InRange(version, e.SkipRange))
}

// InRange reports whether a version is in a range. A range that does not parse holds none.
func InRange(version semver.Version, versions string) (in bool) {
	// The library accepts an empty alternative, or one of a single character such as *, and then panics on it.
	for alternative := range strings.SplitSeq(versions, "||") {
		holds, err := semver.ParseRange(strings.TrimSpace(alternative))
		if err != nil || holds == nil {
			return false
		}
		in = in || holds(version)
	}
	return in
}
