package edit_test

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

// TestNoHistoryStrandsAnyone releases, patches, promotes, withdraws and removes at random. After a last release in each
// channel, whoever has had any version from that channel must reach its head, and never by way of one that is withdrawn.
func TestNoHistoryStrandsAnyone(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		e, err := edit.Open(dir)
		if err != nil {
			t.Fatal(err)
		}
		versions, had, withdrawn := map[string]semver.Version{}, map[string][]string{}, map[string]bool{}
		// try keeps a change only if it is allowed.
		try := func(change func() error) bool {
			before := catalog.Files{}
			for name, data := range e.Files {
				before[name] = data
			}
			err := change()
			if err == nil {
				_, err = e.Changes()
			}
			if err != nil && finding.From(err) == nil {
				t.Fatal(err)
			}
			if err != nil {
				_ = e.Replace(before)
			}
			for _, ch := range e.Catalog.Channels {
				for _, entry := range ch.Entries {
					had[ch.Name] = append(had[ch.Name], entry.Name)
				}
			}
			return err == nil
		}
		release := func(version semver.Version, channel string) bool {
			b := catalog.Stub("a", "a.v"+version.String(), version)
			if _, isTaken := versions[b.Name]; isTaken {
				return false
			}
			b.Image, versions[b.Name] = "registry.invalid/a:"+version.String(), version
			return try(func() error {
				if err := e.AddPackage(catalog.Package{Schema: catalog.PackageSchema, Name: "a", DefaultChannel: channel}); err != nil {
					return err
				}
				if _, err := e.Place("a", channel, version, catalog.Entry{}, catalog.Entry{Name: b.Name}); err != nil {
					return err
				}
				return e.AddBundle(b)
			})
		}
		channels := rapid.SampledFrom([]string{"fast", "stable"})
		for range rapid.IntRange(1, 9).Draw(t, "steps") {
			action := rapid.SampledFrom([]string{"release", "release", "promote", "withdraw", "remove"}).Draw(t, "action")
			if action == "release" || len(e.Catalog.Bundles) == 0 {
				release(semver.Version{Major: 1, Minor: rapid.Uint64Range(0, 2).Draw(t, "minor"), Patch: rapid.Uint64Range(0, 2).Draw(t, "patch")}, channels.Draw(t, "channel"))
				continue
			}
			b := e.Catalog.Bundles[rapid.IntRange(0, len(e.Catalog.Bundles)-1).Draw(t, "bundle")]
			switch action {
			case "promote":
				try(func() error { _, err := e.Promote(b, channels.Draw(t, "channel"), catalog.Entry{}); return err })
			case "withdraw":
				withdrawn[b.Name] = try(func() error { return e.Withdraw(b, nil, "Faulty.") }) || withdrawn[b.Name]
			case "remove":
				try(func() error { return e.Remove(b, nil) })
			}
		}
		for i, channel := range []string{"fast", "stable"} {
			if !release(semver.Version{Major: uint64(2 + i)}, channel) {
				t.Fatalf("channel %s takes no further release:\n%s", channel, e.Files["a/catalog.yaml"])
			}
			ch, _ := e.Catalog.Channel("a", channel)
			g := catalog.NewGraph(ch, versions)
			for _, installed := range slices.Compact(had[channel]) {
				path := []string{installed}
				for at := installed; at != g.Head; path = append(path, at) {
					next, upgrades := g.Next(at)
					if !upgrades || withdrawn[next] || versions[next].LTE(versions[at]) {
						t.Fatalf("in %s, the way %s goes on to %q:\n%s", channel, fmt.Sprint(path), next, e.Files["a/catalog.yaml"])
					}
					at = next
				}
			}
		}
	})
}
