// Package release releases one version of an operator: its image, and whichever it has of a bundle with its catalog, a chart and an installer.
//
// All is made in memory, and then checked, before anything is pushed or written. Each step gives
// the same bytes again, so a release that failed is completed by running it once more.
package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/blang/semver/v4"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/bundle/generate"
	"github.com/slipway-dev/slipway/internal/bundle/validate"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/edit"
	"github.com/slipway-dev/slipway/internal/catalog/oci"
	"github.com/slipway-dev/slipway/internal/catalog/render"
	"github.com/slipway-dev/slipway/internal/chart"
	"github.com/slipway-dev/slipway/internal/deploy"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/finding/progress"
	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/build"
	"github.com/slipway-dev/slipway/internal/project/codegen"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
)

// Options say what to release, and where to. What is empty comes from slipway.yaml.
type Options struct {
	Version semver.Version
	project.Publish
	render.Placement
	Remote store.Remote
	// IsDryRun goes on from the catalog's files if the published one cannot be read.
	IsDryRun bool
}

// Release is one that is ready to be rehearsed and pushed.
type Release struct {
	Project *project.Project
	// Ways are those in which it ships. Of Bundle, Chart and Installer, it has those that they need.
	Ways      []plan.Via
	Bundle    *bundle.Bundle
	Chart     *chart.Chart
	Installer []byte
	// Changes holds the files that differ from those on disk, by absolute path.
	Changes                             map[string][]byte
	Operator, BundleImage, CatalogImage Image
	// ChartImage is nil without a chart.
	ChartImage *Image

	options Options
	// previous are the releases that upgrade to it, as images or directories. following are the upgrades from it, which a patch has.
	previous  []string
	following []Upgrade
	editor    *edit.Editor
	platforms []v1.Platform
	content   catalog.Catalog
	report    progress.Reporter
	// before holds the files of Changes as they were read.
	before map[string]string
	// isOut is set once the published catalog is seen to have the release.
	isOut bool
}

// Prepare generates, builds and validates a release. It writes nothing, and asks no registry but for a base image and the published catalog.
func Prepare(ctx context.Context, p *project.Project, o Options, report progress.Reporter) (*Release, error) {
	configured := p.Config.Publish // a tag there could not be this version's
	o.Image, o.Catalog = cmp.Or(o.Image, bundle.Repository(cmp.Or(configured.Image, p.Config.Build.Name))), p.Path(cmp.Or(o.Catalog, p.CatalogDir()))
	o.BundleImage, o.CatalogImage = cmp.Or(o.BundleImage, bundle.Repository(configured.BundleImage)), cmp.Or(o.CatalogImage, configured.CatalogImage)
	if o.Platforms == nil {
		o.Platforms = configured.Platforms
	}
	o.Charts = cmp.Or(o.Charts, configured.Charts)
	r := &Release{Project: p, options: o, report: report, Changes: map[string][]byte{}}
	r.chooseWays()
	if err := r.nameImages(); err != nil {
		return nil, err
	}
	if r.hasBundle() { // before the compiling
		if err := r.openCatalog(ctx); err != nil {
			return nil, err
		}
	}
	if err := report.Do("Generating the code and the manifests", func(func(string)) error {
		notes, err := generate.Regenerate(ctx, p, codegen.Everything)
		report.Note(notes...)
		return err
	}); err != nil {
		return nil, err
	}
	if err := report.Do("Building "+r.Operator.Tags[0].String(), func(detail func(string)) error { return r.buildOperator(ctx, detail) }); err != nil {
		return nil, err
	}
	for _, step := range []struct {
		isDue bool
		title string
		run   func(detail func(string)) error
	}{
		{r.hasBundle(), "Building " + r.BundleImage.Tags[0].String(), func(func(string)) error { return r.buildBundle(ctx) }},
		{r.hasBundle(), "Building " + r.CatalogImage.Tags[0].String(), func(detail func(string)) error { return r.buildCatalog(ctx, detail) }},
		{slices.Contains(r.Ways, plan.Helm), "Packing the chart", func(func(string)) error { return r.buildChart(ctx) }},
		{slices.Contains(r.Ways, plan.Manifests), "Making the installer", func(func(string)) error { return r.buildInstaller(ctx) }},
	} {
		if !step.isDue {
			continue
		}
		if err := report.Do(step.title, step.run); err != nil {
			return nil, err
		}
	}
	if !r.hasBundle() { // which has taken in the generated files
		maps.Copy(r.Changes, p.Overlay)
	}
	r.before = onDisk(r.Changes)
	return r, nil
}

func (r *Release) buildOperator(ctx context.Context, detail func(string)) (err error) {
	if r.platforms, err = image.ParsePlatforms(r.options.Platforms); err != nil {
		return finding.Reject(finding.Config, r.Project.Config.Source.At("publish", "platforms"), err.Error(), "correct it")
	}
	w, err := build.OpenVersion(r.Project, &r.options.Version, deploy.ManagerCommand(ctx, r.Project))
	if err != nil {
		return err
	}
	r.report.Note(w.Shortcomings(w.Manager.Base)...)
	for _, extra := range r.Project.Config.Images {
		r.report.Note(finding.New(finding.Info, finding.Release, "%s is not part of a release", extra.Name).
			WithFix("never push a stub, which has the real operand's name; push an image of your own when it changes, with slipway image build --push --image NAME"))
	}
	scratch, err := workdir.New(ctx, "release")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, scratch.Remove()) }()
	builder := image.Builder{Scratch: scratch.Path, Release: true, Base: r.options.Remote.Base, Overlay: r.Project.Overlay}
	return r.Operator.set(builder.BuildFor(ctx, w.Manager, r.platforms, detail))
}

func (r *Release) buildBundle(ctx context.Context) error {
	o := r.options
	result, err := generate.FromProject(ctx, r.Project, generate.Options{
		Version: &o.Version, Image: r.Operator.Pinned().String(), Channels: o.Channels, DefaultChannel: o.DefaultChannel, Edges: o.Edges,
		Content: &r.editor.Catalog, RelatesOperands: true,
	})
	if err != nil {
		return err
	}
	found := validate.Bundle(result.Source, validate.Options{})
	if err := finding.Errors(found); err != nil {
		return err
	}
	r.report.Note(slices.Concat(result.Notes, found)...)
	r.Bundle, _ = result.Source.Parse() // it is valid
	r.Changes = result.Changes
	return r.BundleImage.set(result.Source.Image(generate.ExtraLabels(r.Project.Dir, result.Source.Name)))
}

func (r *Release) buildCatalog(ctx context.Context, detail func(string)) error {
	editor, before, at := r.editor, r.editor.Catalog, r.options.Placement
	at.IsDerived = true
	if holders, err := editor.Of(r.Bundle.Package()); err != nil || holders[0].IsTemplate() {
		return cmp.Or(err, finding.Reject(finding.Release, finding.Position{File: editor.Dir}, "the package is kept as a template here, and a release publishes these files as they are",
			"render it into a directory of its own with `slipway catalog render-template`, and name that with --catalog"))
	}
	entries, err := render.Add(editor, r.Bundle, r.BundleImage.Pinned().String(), at, r.report.Note)
	if err != nil {
		return err
	}
	found := editor.Catalog.Validate()
	if err := finding.Errors(found); err != nil {
		return err
	}
	r.report.Note(found...)
	changes, err := editor.Changes()
	if err != nil {
		return err
	}
	maps.Copy(r.Changes, changes)
	r.content = editor.Catalog
	for _, channel := range slices.Sorted(maps.Keys(entries)) {
		ch, _ := r.content.Channel(r.Bundle.Package(), channel)
		if ch.Heads()[0] != r.Bundle.CSV.Name && before.Lists(r.Bundle.CSV.Name) {
			return finding.Reject(finding.Release, ch.EntryAt(r.Bundle.CSV.Name), fmt.Sprintf("%s is not the head of channel %s: %s is", r.Bundle.CSV.Name, channel, ch.Heads()[0]), "release a higher version")
		}
		r.addPrevious(entries[channel])
	}
	r.following = slices.DeleteFunc(newUpgrades(before, r.content), func(u Upgrade) bool { return u.From.Name != r.Bundle.CSV.Name })
	noteCutOffs(before, r.content, r.report.Note)
	return r.CatalogImage.set(oci.Build(ctx, editor.Files, oci.Options{Platforms: r.platforms}, detail))
}

// openCatalog reads the catalog's files, or those that are published if these are behind.
func (r *Release) openCatalog(ctx context.Context) (err error) {
	if r.editor, err = edit.Open(r.options.Catalog); err != nil {
		return err
	}
	err = catchUp(ctx, r.options.Remote, r.published(), r.editor, r.report.Note)
	if err != nil && r.options.IsDryRun && ctx.Err() == nil {
		r.report.Note(finding.New(finding.Info, finding.Catalog, "the published catalog was not read, so the files may be behind it").WithEvidence(err.Error()))
		return nil
	}
	return err
}

// addPrevious adds each release that has an edge to this one: the one that it replaces, and then the others from the highest down.
func (r *Release) addPrevious(e catalog.Entry) {
	earlier := slices.DeleteFunc(slices.Clone(r.content.Bundles), func(b catalog.Bundle) bool {
		return b.Package != r.Bundle.Package() || !e.Upgrades(b.Name, b.Version()) || b.Version().GT(r.options.Version)
	})
	slices.SortFunc(earlier, func(a, b catalog.Bundle) int { return b.Version().Compare(a.Version()) })
	if i := slices.IndexFunc(earlier, func(b catalog.Bundle) bool { return b.Name == e.Replaces }); i > 0 {
		earlier = slices.Concat(earlier[i:i+1], earlier[:i], earlier[i+1:])
	}
	for _, b := range earlier {
		if source := cmp.Or(b.Image, r.options.Catalog); !slices.Contains(r.previous, source) {
			r.previous = append(r.previous, source)
		}
	}
}

func (r *Release) String() string {
	name := r.Project.Name
	if r.Bundle != nil {
		name = r.Bundle.Package()
	}
	return fmt.Sprintf("%s %s", name, r.options.Version)
}
