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

// Catalog validates a catalog. If that finds no error, it checks the upgrades into the head of each channel as far as its bundles
// tell: all for those that hold their manifests, install modes for the rest. Those findings are warnings, since opm accepts such a catalog.
func Catalog(tree catalog.Tree) (found []finding.Finding, err error) {
	var mu sync.Mutex
	modes, whole := map[bundleID][]byte{}, map[bundleID]bool{}
	content, err := catalog.Outline(tree, func(b catalog.Bundle, object []byte) {
		list := installModesOf(object)
		holdsManifests := list == nil && bytes.Contains(object, []byte(`"`+catalog.ObjectProperty+`"`))
		mu.Lock()
		defer mu.Unlock()
		modes[bundleID{b.Package, b.Name}], whole[bundleID{b.Package, b.Name}] = list, holdsManifests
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
	paths := pathsIntoHeads(content)
	releases, wanted := map[bundleID]*Release{}, map[bundleID]bool{}
	for _, p := range paths {
		for _, id := range p.ids {
			b := &bundle.Bundle{CSV: &v1alpha1.ClusterServiceVersion{}}
			if whole[id] {
				wanted[id] = true
			} else if releases[id] == nil && json.Unmarshal(modes[id], &b.CSV.Spec.InstallModes) == nil {
				releases[id] = Of(b, id.name)
			}
		}
	}
	if len(wanted) > 0 { // they are read again, so that only these few are ever in memory
		_, err = catalog.Outline(tree, func(b catalog.Bundle, object []byte) {
			if id := (bundleID{b.Package, b.Name}); wanted[id] {
				r := fromManifests(object, id.name)
				mu.Lock()
				defer mu.Unlock()
				releases[id] = r
			}
		})
	}
	told := map[string]bool{}
	for _, p := range paths {
		var chain []*Release
		for _, id := range p.ids {
			chain = append(chain, releases[id])
		}
		if slices.Contains(chain, nil) {
			continue
		}
		for _, f := range chain[len(chain)-1].After(chain[:len(chain)-1]...) {
			if !told[f.Message] {
				told[f.Message], f.Severity = true, finding.Warning
				found = append(found, f.At(p.channel.EntryAt(p.ids[len(p.ids)-1].name)))
			}
		}
	}
	return found, err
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

// path is a chain of bundles that ends in a channel's head.
type path struct {
	channel catalog.Channel
	ids     []bundleID
}

// pathsIntoHeads returns the steps into each head from the highest and the lowest version that upgrade straight to it.
func pathsIntoHeads(content catalog.Catalog) (paths []path) {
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
					paths = append(paths, path{channel, []bundleID{{name, e.Name}, {name, g.Head}}})
				}
			}
		}
	}
	return paths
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
