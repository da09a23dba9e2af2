package static

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

type bundleID struct{ pkg, name string }

// glimpse is what is kept of a bundle while its catalog is read.
type glimpse struct {
	installModes   []byte
	holdsManifests bool
}

// Catalog validates a catalog. If that finds no error, it checks the upgrades into the head of each channel as far as its bundles
// tell: all for those that hold their manifests, install modes for the rest. Those findings are warnings, since opm accepts such a catalog.
func Catalog(tree catalog.Tree) (found []finding.Finding, err error) {
	var mu sync.Mutex
	glimpses := map[bundleID]glimpse{}
	content, err := catalog.Outline(tree, func(b catalog.Bundle, object []byte) {
		modes := installModesOf(object)
		holdsManifests := modes == nil && bytes.Contains(object, []byte(`"`+catalog.ObjectProperty+`"`))
		mu.Lock()
		defer mu.Unlock()
		glimpses[bundleID{b.Package, b.Name}] = glimpse{modes, holdsManifests}
	})
	if found = append(finding.From(err), content.Validate()...); err != nil || finding.Errors(found) != nil {
		return found, err
	}
	for _, o := range content.Others {
		if strings.ContainsAny(o.Schema, "“”‘’") {
			found = append(found, finding.New(finding.Warning, finding.Syntax, "OLM passes over an object of the unknown schema %q", o.Schema).
				At(finding.Position{File: tree.Name}).WithFix("replace the quotes with plain ones"))
		}
	}
	for _, cut := range content.CutOffs() {
		found = append(found, cut.Finding())
	}
	upgrades := upgradesIntoHeads(content)
	releases, err := releasesOf(upgrades, tree, glimpses)
	return append(found, checkUpgrades(upgrades, releases)...), err
}

// releasesOf returns the bundles at either end of the upgrades, where they can be read.
// Those that hold their manifests are read again, so that only these few are ever in memory.
func releasesOf(upgrades []upgrade, tree catalog.Tree, glimpses map[bundleID]glimpse) (map[bundleID]*Release, error) {
	releases, wanted := map[bundleID]*Release{}, map[bundleID]bool{}
	for _, u := range upgrades {
		for _, id := range []bundleID{u.from, u.to} {
			if glimpses[id].holdsManifests {
				wanted[id] = true
			} else if releases[id] == nil {
				releases[id] = fromInstallModes(glimpses[id].installModes, id.name)
			}
		}
	}
	if len(wanted) == 0 {
		return releases, nil
	}
	var mu sync.Mutex
	_, err := catalog.Outline(tree, func(b catalog.Bundle, object []byte) {
		if id := (bundleID{b.Package, b.Name}); wanted[id] {
			r := fromManifests(object, id.name)
			mu.Lock()
			defer mu.Unlock()
			releases[id] = r
		}
	})
	return releases, err
}

// checkUpgrades warns of each fault once, though several channels may have the same upgrade.
func checkUpgrades(upgrades []upgrade, releases map[bundleID]*Release) (found []finding.Finding) {
	told := map[string]bool{}
	for _, u := range upgrades {
		from, to := releases[u.from], releases[u.to]
		if from == nil || to == nil {
			continue
		}
		for _, f := range to.After(from) {
			if !told[f.Message] {
				told[f.Message], f.Severity = true, finding.Warning
				found = append(found, f.At(u.channel.EntryAt(u.to.name)))
			}
		}
	}
	return found
}

// installModesOf cuts the list out of a bundle's olm.csv.metadata. Decoding all of that would take longer than the rest of validation.
func installModesOf(object []byte) []byte {
	_, rest, _ := bytes.Cut(object, []byte(`"installModes"`))
	if start, end := bytes.IndexByte(rest, '['), bytes.IndexByte(rest, ']'); 0 <= start && start < end {
		var list bytes.Buffer
		if json.Compact(&list, rest[start:end+1]) == nil {
			return bytes.Clone(list.Bytes())
		}
	}
	return nil
}

// upgrade is one step in a channel.
type upgrade struct {
	channel  catalog.Channel
	from, to bundleID
}

// upgradesIntoHeads returns the steps into each head from the highest and the lowest version that upgrade straight to it.
func upgradesIntoHeads(content catalog.Catalog) (upgrades []upgrade) {
	names, packages := content.ByPackage()
	for _, name := range names {
		for _, channel := range packages[name].Channels {
			g := packages[name].Graph(channel)
			direct := slices.DeleteFunc(g.Ascending(), func(e catalog.Entry) bool {
				next, _ := g.Next(e.Name)
				return next != g.Head || e.Name == g.Head
			})
			for i, e := range direct {
				if i == 0 || i == len(direct)-1 {
					upgrades = append(upgrades, upgrade{channel, bundleID{name, e.Name}, bundleID{name, g.Head}})
				}
			}
		}
	}
	return upgrades
}

// fromInstallModes returns a release that has nothing else, or nil if there is no such list.
func fromInstallModes(list []byte, name string) *Release {
	b := &bundle.Bundle{CSV: &v1alpha1.ClusterServiceVersion{}}
	if json.Unmarshal(list, &b.CSV.Spec.InstallModes) != nil {
		return nil
	}
	return Of(b, name)
}

// fromManifests returns nil if they have no CSV that can be read, which validation reports.
func fromManifests(object []byte, name string) *Release {
	content, err := catalog.Decode(object)
	if err != nil || len(content.Bundles) == 0 {
		return nil
	}
	all, csv := content.Bundles[0].Manifests()
	b := &bundle.Bundle{CSV: &v1alpha1.ClusterServiceVersion{}}
	if json.Unmarshal(csv, b.CSV) != nil {
		return nil
	}
	for _, data := range all {
		if o, err := (manifest.Document{JSON: data}).Object(); err == nil {
			b.Objects = append(b.Objects, o)
		}
	}
	return Of(b, name)
}
