package catalog_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/blang/semver/v4"
	"pgregory.net/rapid"

	"github.com/slipway-dev/slipway/internal/catalog"
)

func order(entries []catalog.Entry) (names []string, err error) {
	ordered, err := catalog.Channel{Entries: entries}.Order()
	for _, e := range ordered {
		names = append(names, e.Name)
	}
	return names, err
}

func TestOrder(t *testing.T) {
	for _, c := range []struct {
		name    string
		entries []catalog.Entry
		want    string
	}{
		{"versions do not count", []catalog.Entry{{Name: "v2"}, {Name: "v1", Replaces: "v2"}}, "[v1 v2] <nil>"},
		{"dangling edge", []catalog.Entry{{Name: "v2", Replaces: "v1"}}, "[v2] <nil>"},
		{"empty", nil, "no channel heads"},
		{"a range makes no head", []catalog.Entry{{Name: "v1"}, {Name: "v2", SkipRange: "<2.0.0"}}, "2 heads"},
		{"cycle below the head", []catalog.Entry{{Name: "c", Replaces: "b"}, {Name: "b", Replaces: "a"}, {Name: "a", Replaces: "b"}}, "a cycle exists"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := fmt.Sprintln(order(c.entries)); !strings.Contains(got, c.want) {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestOrderOfAChainIsTheChainWithoutWhatIsSkipped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		chain := rapid.SliceOfNDistinct(rapid.StringMatching(`[a-z]`), 1, 8, rapid.ID).Draw(t, "head first")
		entries, want := make([]catalog.Entry, len(chain)), slices.Clone(chain)
		for i, name := range chain {
			entries[i].Name = name
			if older := chain[i+1:]; len(older) > 0 {
				entries[i].Replaces, entries[i].Skips = older[0], rapid.SliceOfN(rapid.SampledFrom(older), 0, 1).Draw(t, "skips")
				want = slices.DeleteFunc(want, func(name string) bool { return slices.Contains(entries[i].Skips, name) })
			}
		}
		if got, err := order(rapid.Permutation(entries).Draw(t, "entries")); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %s, %v; want %s", got, err, want)
		}
	})
}

func TestOrderOfAnyGraphIsAnErrorOrHasNoRepeats(t *testing.T) {
	name := rapid.StringMatching(`[a-d]`)
	entry := rapid.Custom(func(t *rapid.T) catalog.Entry {
		return catalog.Entry{Name: name.Draw(t, "name"), Replaces: name.Draw(t, "replaces"), Skips: rapid.SliceOfN(name, 0, 1).Draw(t, "skips")}
	})
	rapid.Check(t, func(t *rapid.T) {
		got, err := order(rapid.SliceOfDistinct(entry, func(e catalog.Entry) string { return e.Name }).Draw(t, "entries"))
		if (err == nil) == (len(got) == 0) || len(slices.Compact(slices.Sorted(slices.Values(got)))) != len(got) {
			t.Fatalf("got %s, %v", got, err)
		}
	})
}

func TestUpgrades(t *testing.T) {
	version := semver.MustParse("1.2.0")
	for _, c := range []struct {
		entry catalog.Entry
		want  bool
	}{
		{catalog.Entry{Replaces: "old"}, true},
		{catalog.Entry{Skips: []string{"a", "old"}}, true},
		{catalog.Entry{SkipRange: ">=1.0.0 <2.0.0"}, true},
		{catalog.Entry{SkipRange: "<1.0.0 || 1.x"}, true},
		{catalog.Entry{SkipRange: "<1.2.0"}, false},
		{catalog.Entry{Name: "old", SkipRange: "<2.0.0"}, false},
		{catalog.Entry{SkipRange: "^1.0.0"}, false},
		{catalog.Entry{SkipRange: "*"}, false},
		{catalog.Entry{SkipRange: "<1.0.0 || || <2.0.0"}, false},
		{catalog.Entry{}, false},
	} {
		if got := c.entry.Upgrades("old", version); got != c.want {
			t.Errorf("%+v: got %t", c.entry, got)
		}
	}
}
