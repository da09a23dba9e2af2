package resolve_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/resolve"
)

// sound reports whether releases can share a namespace: no package or API twice, and every dependency met.
func sound(set []release) bool {
	var all []catalog.Property
	for _, r := range set {
		all = append(all, r.installed().Properties...)
	}
	apis, versions := catalog.Values[catalog.GVK](all, catalog.GVKProperty), map[string]resolve.Installed{}
	for _, r := range set {
		versions[r.name[:1]] = r.installed()
	}
	for i, api := range apis {
		if slices.Index(apis, api) != i {
			return false
		}
	}
	return len(versions) == len(set) &&
		!slices.ContainsFunc(catalog.Values[catalog.GVK](all, catalog.RequiredGVKProperty), func(api catalog.GVK) bool { return !slices.Contains(apis, api) }) &&
		!slices.ContainsFunc(catalog.Values[catalog.RequiredPackage](all, catalog.RequiredPackageProperty), func(p catalog.RequiredPackage) bool {
			have, ok := versions[p.PackageName]
			return !ok || !catalog.InRange(have.Version, p.VersionRange)
		})
}

func TestAgainstEverySubset(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		packages, kind := []string{"a", "b", "c"}, rapid.SampledFrom([]string{"X", "Y"})
		var releases []release
		for _, pkg := range packages {
			for n := range rapid.IntRange(1, 3).Draw(t, "versions") {
				r := rel(fmt.Sprint(pkg, n+1))
				for i, p := range []catalog.Property{
					provides(kind.Draw(t, "provides")), needsAPI(kind.Draw(t, "needs")),
					needs(rapid.SampledFrom(packages).Draw(t, "package"), rapid.SampledFrom([]string{"<2.0.0", ">=2.0.0", ">0.0.0"}).Draw(t, "range")),
				} {
					if rapid.Bool().Draw(t, fmt.Sprint("has ", i)) {
						r.extra = append(r.extra, p)
					}
				}
				releases = append(releases, r)
			}
		}
		subscribed := packages[:rapid.IntRange(1, 2).Draw(t, "subscriptions")]
		// The best set has the highest version of the first package, and then of the second.
		score := func(set []release) (versions string) {
			for _, pkg := range subscribed {
				i := slices.IndexFunc(set, func(r release) bool { return r.name[:1] == pkg })
				if i < 0 {
					return ""
				}
				versions += set[i].name
			}
			return versions
		}
		best := ""
		for mask := range 1 << len(releases) {
			var set []release
			for i, r := range releases {
				if mask>>i&1 == 1 {
					set = append(set, r)
				}
			}
			if len(set) <= len(packages) && sound(set) {
				best = max(best, score(set))
			}
		}

		ns := resolve.Namespace{Name: "ns", Sources: []resolve.Source{source("main", releases...)}}
		for _, pkg := range rapid.Permutation(subscribed).Draw(t, "order") {
			ns.Subscriptions = append(ns.Subscriptions, sub(pkg, ""))
		}
		choices, err := resolve.Resolve(ns)
		if again, _ := resolve.Resolve(ns); !reflect.DeepEqual(again, choices) {
			t.Fatalf("got %v, and then %v", choices, again)
		}
		if clash, _ := errors.AsType[resolve.Unsatisfiable](err); (len(clash) > 0) != (best == "") {
			t.Fatalf("got %v, and the best set is %q", err, best)
		}
		chosen := slices.DeleteFunc(slices.Clone(releases), func(r release) bool {
			return !slices.ContainsFunc(choices, func(c resolve.Choice) bool { return c.Name == r.name })
		})
		if !sound(chosen) || score(chosen) != best {
			t.Fatalf("got %v, and the best set is %q", chosen, best)
		}
	})
}

// What catalog graph draws is what a Subscription does.
func TestUpgradesFollowTheGraph(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var releases []release
		for n := range rapid.IntRange(1, 7).Draw(t, "entries") {
			releases = append(releases, rel(fmt.Sprint("a", n+1)))
		}
		c := catalogOf(releases...)
		for i := 1; i < len(releases); i++ {
			e := &c.Channels[0].Entries[i]
			e.Skips = rapid.SliceOfN(rapid.Map(rapid.SampledFrom(releases[:i]), func(r release) string { return r.name }), 0, 1).Draw(t, "skips")
			if rapid.Bool().Draw(t, "has a range") {
				e.SkipRange = fmt.Sprintf(">=%d.0.0 <%d.0.0", rapid.IntRange(1, i).Draw(t, "from"), i+1)
			}
		}
		main := resolve.Source{Key: sub("a", "").Source, Content: resolve.NewIndex(c)}
		for _, r := range releases {
			choices, err := resolve.Resolve(resolve.Namespace{Name: "ns", Sources: []resolve.Source{main}, Installed: []resolve.Installed{r.installed()}, Subscriptions: []resolve.Subscription{sub("a", r.name)}})
			next, moves := c.Graph(c.Channels[0]).Next(r.name)
			if err != nil || moves != (len(choices) == 1) || moves && (choices[0].Name != next || choices[0].Replaces != r.name) {
				t.Fatalf("from %s: got %v, %v; the graph has %q", r.name, choices, err, next)
			}
		}
	})
}
