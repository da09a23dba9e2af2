package release

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/edit"
	"github.com/slipway-dev/slipway/internal/catalog/oci"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/finding/progress"
	"github.com/slipway-dev/slipway/internal/image/store"
)

// Amendment is a change to the places of versions that are out, such as a promotion. It builds no operator.
type Amendment struct {
	Editor *edit.Editor
	Remote store.Remote
	// Image, if set, is where the catalog is published, and Platforms what it is built for.
	Image     *name.Tag
	Platforms []v1.Platform
	Report    progress.Reporter
}

// Make changes the editor's files, and returns the upgrades that users get by that. It refuses to strand anyone.
func (a *Amendment) Make(ctx context.Context, change func(*edit.Editor) error) ([]Upgrade, error) {
	if a.Image != nil {
		if err := catchUp(ctx, a.Remote, *a.Image, a.Editor, a.Report.Note); err != nil {
			return nil, err
		}
	}
	before := a.Editor.Catalog
	if err := change(a.Editor); err != nil {
		return nil, err
	}
	after := a.Editor.Catalog
	if _, err := a.Editor.Changes(); err != nil {
		return nil, err
	}
	for _, c := range catalog.Diff(before, after) {
		switch isMeant := isRetirement(c, after); {
		case c.Action == "stranded" && !isMeant:
			return nil, finding.Reject(finding.Graph, finding.Position{File: a.Editor.Dir}, fmt.Sprintf("this would strand the users of %s: %s", c.Name, c.Detail), "make the change by hand, and read `slipway catalog graph`")
		case c.Action == "stranded":
			a.Report.Note(finding.New(finding.Warning, finding.Graph, "users of %s stay on it until the next release in that channel, which will skip it", c.Name))
		case c.Kind == "entry" && c.Action != "removed":
			a.Report.Note(finding.New(finding.Info, finding.Graph, "%s: %s", c.Name, c.Detail))
		}
	}
	noteCutOffs(before, after, a.Report.Note)
	return newUpgrades(before, after), nil
}

// Push builds the catalog's image and moves its tag, unless another catalog has been published meanwhile.
func (a *Amendment) Push(ctx context.Context) (built store.Artifact, err error) {
	if err := a.Report.Do("Building "+a.Image.String(), func(detail func(string)) error {
		built, err = oci.Build(ctx, a.Editor.Files, oci.Options{Platforms: a.Platforms}, detail)
		return err
	}); err != nil {
		return nil, err
	}
	return built, a.Report.Do("Pushing to "+a.Image.RegistryStr(), func(func(string)) error {
		if err := checkCatalog(ctx, a.Remote, *a.Image, built); err != nil {
			return err
		}
		return a.Remote.Push(ctx, *a.Image, built)
	})
}

// noteCutOffs warns of the patches that a change has cut off from a newer channel.
func noteCutOffs(before, after catalog.Catalog, note func(...finding.Finding)) {
	known := before.CutOffs()
	for _, cut := range after.CutOffs() {
		if !slices.ContainsFunc(known, func(o catalog.CutOff) bool { return o.Patch == cut.Patch && o.Newer == cut.Newer }) {
			note(cut.Finding())
		}
	}
}

// Upgrade is an edge between two bundles of a catalog.
type Upgrade struct{ From, To catalog.Bundle }

// newUpgrades returns the edges that one catalog has, and an earlier one lacks.
func newUpgrades(before, after catalog.Catalog) (all []Upgrade) {
	_, was := before.ByPackage()
	names, is := after.ByPackage()
	for _, pkg := range names {
		var known []catalog.Edge
		if was[pkg] != nil {
			known = was[pkg].Edges()
		}
		for _, e := range is[pkg].Edges() {
			from, _ := is[pkg].Bundle(pkg, e.From)
			to, _ := is[pkg].Bundle(pkg, e.To)
			if !slices.Contains(known, e) {
				all = append(all, Upgrade{from, to})
			}
		}
	}
	return all
}
