package community_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/community"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestDerivedGraphsAreThePublishedOnes(t *testing.T) {
	dirs, err := community.Packages(testenv.Community(t))
	testenv.Must(t, err)
	compared := 0
	for _, dir := range dirs {
		if !manifest.Exists(filepath.Join(dir, "catalog-templates")) {
			continue
		}
		p, err := community.Open(dir)
		testenv.Must(t, err)
		graphs, err := p.Graphs()
		if err != nil {
			t.Logf("%s: %v", p.Name, err)
		}
		for _, g := range graphs {
			for _, name := range g.Catalogs {
				published, err := p.Published(name)
				if err != nil || len(published.Channels) == 0 || g.IsFromBundles {
					continue
				}
				// The pipeline renders a template some time after it has changed.
				isRendered := func(name string) bool {
					return slices.ContainsFunc(published.Bundles, func(b catalog.Bundle) bool { return b.Name == name })
				}
				if i := slices.IndexFunc(g.Bundles, func(b catalog.Bundle) bool { return !isRendered(b.Name) }); i >= 0 {
					t.Logf("%s in %s: not compared, since the catalog does not yet have %s", p.Name, name, g.Bundles[i].Name)
					continue
				}
				compared++
				changes := slices.DeleteFunc(catalog.Diff(catalog.Catalog{Channels: published.Channels}, catalog.Catalog{Channels: g.Channels}), func(c catalog.Change) bool {
					return c.Kind != "entry" || c.Action == "stranded"
				})
				if len(changes) > 0 {
					t.Errorf("%s in %s: %d differences, such as %+v", p.Name, name, len(changes), changes[0])
				}
			}
		}
	}
	if t.Logf("compared %d graphs", compared); compared == 0 {
		t.Error("no package has a published catalog")
	}
}
