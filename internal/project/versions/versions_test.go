package versions

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/blang/semver/v4"
	"pgregory.net/rapid"
)

var anyVersion = rapid.Map(rapid.StringMatching(`[0-2]\.[0-2]\.[0-2](-(1|dev|rc\.2|rc\.10))?`), semver.MustParse)

func historyOf(prefix, subdir string, names ...string) Tags {
	tags := map[string]string{}
	for _, name := range names {
		tags[name] = name
	}
	return newTags(tags, prefix, subdir, func(commit string) bool { return commit != "v0.0.1-before" })
}

func TestHistory(t *testing.T) {
	tags := strings.Fields("v0.10.0 0.9.0 v0.10.0-rc1 v0.0.1-before latest v1.2 op/v2.0.0 chart-3.0.0")
	for _, c := range []struct{ name, prefix, subdir, want string }{
		{"at the root", "", ".", "[0.9.0 v0.10.0-rc1 v0.10.0]"},
		{"directory with its own tags", "", "op", "[op/v2.0.0]"},
		{"directory with none", "", "other", "[0.9.0 v0.10.0-rc1 v0.10.0]"},
		{"configured prefix", "chart-", "op", "[chart-3.0.0]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var names []string
			for _, tag := range historyOf(c.prefix, c.subdir, tags...) {
				names = append(names, tag.Name)
			}
			if got := fmt.Sprint(names); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestVersionOfUntaggedSource(t *testing.T) {
	for _, c := range []struct{ name, tags, makefile, csv, want string }{
		{"nothing to go by", "", "0.0.0", "0.0.0", "0.0.1"},
		{"placeholders", "v1.2.0 v2.0.0-rc1", "0.0.1", "0.0.0", "1.2.1"},
		{"raised for the release", "v1.2.0", "1.3.0", "1.2.0", "1.3.0"},
		{"release branch", "v1.1.0 v1.1.1 v1.2.0", "0.0.0", "1.1.0", "1.1.2"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := historyOf("", ".", strings.Fields(c.tags)...).versionOf(Declared{semver.MustParse(c.makefile), semver.MustParse(c.csv)}); got.String() != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestNeighboursOfAVersion(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := anyVersion.Draw(t, "version")
		if !Above(v).GT(v) || len(Above(v).Pre) > 0 || !Below(v).LT(v) && v.String() != "0.0.0" {
			t.Fatalf("%s is not between %s and %s", v, Below(v), Above(v))
		}
	})
}

func TestUntaggedSourceNeverTakesAStableTagsVersion(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := historyOf("", ".", rapid.SliceOf(rapid.Map(anyVersion, semver.Version.String)).Draw(t, "tags")...)
		v := h.versionOf(Declared{anyVersion.Draw(t, "makefile"), anyVersion.Draw(t, "csv")})
		if tag, taken := h.Of(v); taken && tag.Stable() || !slices.IsSortedFunc(h, byVersion) {
			t.Fatalf("got %s with history %v", v, h)
		}
	})
}

func byVersion(a, b Tag) int { return a.Version.Compare(b.Version) }
