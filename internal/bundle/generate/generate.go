// Package generate does what `make bundle` does, in memory: from a project's source to the files of bundle/.
package generate

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/blang/semver/v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/bundle/base"
	"github.com/slipway-dev/slipway/internal/bundle/validate"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/pipeline"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/codegen"
)

// Options are the choices that a project's files do not hold.
type Options struct {
	Package              string
	Version              *semver.Version
	Channels             []string
	DefaultChannel       string
	ExtraServiceAccounts []string
	// Image is the manager's.
	Image string
	// Edges are those that the user asks for, and Catalog is the directory that the others are derived from.
	Edges   catalog.Entry
	Catalog string
	// Content, if set, takes the place of that directory's.
	Content *catalog.Catalog
	// RelatesOperands lists the operands' images under relatedImages, as far as the manifests and slipway.yaml name them.
	RelatesOperands bool
	// Pin, if set, has every image named by its digest.
	Pin func(image string) (string, error)

	// Dir is where the bundle goes, and KustomizeDir where its base is.
	Dir, KustomizeDir string
	// SkipManifests and SkipMetadata leave those files alone. KeepMetadata does so only for files that exist.
	SkipManifests, SkipMetadata, KeepMetadata bool
	// DiscardEdits lets generating undo edits to the bundle's files.
	DiscardEdits bool
	// Preview says that nothing will be written, so that no edit is a reason to stop.
	Preview bool
}

// Result is a bundle that has not been written.
type Result struct {
	// Source is the bundle's directory as it will be, with the files that people added to it.
	Source bundle.Source
	// Generated is the part of it that came from the input.
	Generated *bundle.Bundle
	// Changes holds the files that differ from those on disk, by absolute path. One to delete is nil.
	Changes map[string][]byte
	Notes   []finding.Finding
}

type job struct {
	Options
	Result
	project *project.Project
	// fromProject keeps the annotations and labels that people added, which operator-sdk drops, and
	// deletes the files that an earlier run generated and this one does not.
	fromProject bool
	// committed is the bundle that is on disk, if it can be read.
	committed *bundle.Bundle
	// published are its entries in the project's catalog.
	published []catalog.Entry
	// earlier holds what generateAt gave for each commit.
	earlier map[string]map[string]fields
}

func start(p *project.Project, o Options) (j *job, err error) {
	j = &job{Options: o, project: p, Result: Result{Changes: map[string][]byte{}}, earlier: map[string]map[string]fields{}}
	if j.Source, err = bundle.Read(p.Path(cmp.Or(o.Dir, "bundle"))); err != nil {
		return nil, err
	}
	j.committed, _ = j.Source.Parse() // its faults are about to be overwritten, or validation names them
	return j, nil
}

func (j *job) note(findings ...finding.Finding) { j.Notes = append(j.Notes, findings...) }

// FromObjects makes the bundle of objects that were rendered elsewhere, as operator-sdk does. It
// takes nothing from the bundle on disk, since Makefiles append to that after each run.
func FromObjects(ctx context.Context, p *project.Project, objects []manifest.Object, from string, o Options) (*Result, error) {
	j, err := start(p, o)
	if err != nil {
		return nil, err
	}
	if j.Package = cmp.Or(j.Package, p.Name); j.Package == "" {
		return nil, finding.Reject(finding.Project, finding.Position{File: p.Dir}, "there is no PROJECT file to name the package", "name it with --package")
	}
	if file := base.File(cmp.Or(o.KustomizeDir, base.Dir), j.Package); p.Has(file) && len(manifest.OfKind(objects, "ClusterServiceVersion")) == 0 {
		csv, err := manifest.ReadObjects(p.Path(file))
		if err != nil {
			return nil, err
		}
		objects = append(objects, csv...)
	}
	if objects, j.Notes, err = pipeline.Shape(ctx, p, objects); err != nil {
		return nil, err
	}
	if err := j.generate(objects, j.bundleOptions(from)); err != nil {
		return nil, err
	}
	if err := j.refuseIgnoredBehindPipe(ctx); err != nil {
		return nil, err
	}
	if err := j.finish(ctx); err != nil {
		return nil, err
	}
	return &j.Result, validate.CSV(j.Generated)
}

// FromProject generates the manifests and the base, and makes the bundle of them. What the options
// leave open is as the committed bundle has it. It leaves the files that would change in p.Overlay.
func FromProject(ctx context.Context, p *project.Project, o Options) (*Result, error) {
	o.Dir = cmp.Or(o.Dir, p.BundleDir())
	j, err := start(p, o)
	if err != nil {
		return nil, err
	}
	j.fromProject = true
	j.inherit()
	if err := j.updateConfig(ctx); err != nil {
		return nil, err
	}
	rendered, err := pipeline.Render(ctx, p)
	if err != nil {
		return nil, err
	}
	j.note(rendered.Notes...)
	if err := j.refuseIgnoredInputs(ctx, rendered); err != nil {
		return nil, err
	}
	if err := j.generate(rendered.Objects, j.optionsLikeCommitted(rendered.Dir)); err != nil {
		return nil, err
	}
	j.chooseVersion()
	if err := j.setImage(); err != nil {
		return nil, err
	}
	j.relateOperands()
	if err := j.keepPostEdits(); err != nil {
		return nil, err
	}
	if err := j.deriveEdges(); err != nil {
		return nil, err
	}
	return &j.Result, j.finish(ctx)
}

// Regenerate runs the project's generators into p.Overlay, unless that has been done.
func Regenerate(ctx context.Context, p *project.Project, part codegen.Part) ([]finding.Finding, error) {
	if p.Overlay != nil {
		return nil, nil
	}
	if p.Overlay = map[string][]byte{}; p.Config.Generators.Disabled || p.ModuleDir == "" {
		return nil, nil
	}
	generated, err := codegen.Generate(ctx, p, part)
	if err != nil {
		return nil, err
	}
	changed, err := generated.Defer()
	if err != nil {
		return nil, err
	}
	maps.Copy(p.Overlay, changed)
	return generated.Warnings, nil
}

func (j *job) updateConfig(ctx context.Context) error {
	p := j.project
	notes, err := Regenerate(ctx, p, codegen.ManifestsOnly)
	if j.note(notes...); err != nil {
		return err
	}
	if j.KustomizeDir != "" {
		p.Config.Manifests.Kustomize = j.KustomizeDir
	}
	// A project that keeps its base elsewhere is left to keep it.
	if p.Has(base.File(base.Dir, j.Package)) || p.Config.Manifests.Kustomize == "" && p.WantsBase(j.Package) {
		changes, notes, err := base.Update(p, base.Options{Package: j.Package})
		if j.note(notes...); err != nil {
			return err
		}
		maps.Copy(p.Overlay, changes)
	}
	maps.Copy(j.Changes, p.Overlay)
	return nil
}

func (j *job) bundleOptions(from string) bundle.Options {
	return bundle.Options{
		Package: j.Package, Channels: j.Channels, DefaultChannel: j.DefaultChannel, Layout: j.project.Layout, Source: finding.Position{File: from},
		ExtraServiceAccounts: slices.Concat(j.ExtraServiceAccounts, j.project.Config.Manifests.ExtraServiceAccounts),
	}
}

// optionsLikeCommitted also places service accounts as the committed bundle has them.
func (j *job) optionsLikeCommitted(from string) bundle.Options {
	if j.committed == nil {
		return j.bundleOptions(from)
	}
	return j.bundleOptions(from).Like(j.committed)
}

func (j *job) generate(objects []manifest.Object, o bundle.Options) error {
	b, notes, err := bundle.Generate(objects, o)
	if j.note(notes...); err != nil {
		return err
	}
	if j.Generated = b; j.Version != nil {
		j.Generated = b.Named(*j.Version)
	}
	return nil
}

func (j *job) manager(b *bundle.Bundle) *corev1.Container {
	declared := b.CSV.Annotations[bundle.ImageKey]
	return cmp.Or(project.FindManager(b.Containers(), j.project.Config.Build.Name, declared, b.Package()), project.FindManager(b.Containers(), "", declared, b.Package()))
}

func (j *job) finish(ctx context.Context) (err error) {
	if j.Pin != nil {
		if j.Generated, err = j.Generated.WithDigests(j.Pin); err != nil {
			return err
		}
	}
	// The clock would make every run differ.
	if created, set, err := image.SourceDate(); err != nil {
		return err
	} else if set {
		metav1.SetMetaDataAnnotation(&j.Generated.CSV.ObjectMeta, createdKey, created.Format(time.RFC3339))
	}
	if err := j.planFiles(ctx); err != nil {
		return err
	}
	return RefuseIgnored(j.project, j.Source)
}
