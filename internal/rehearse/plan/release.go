// Package plan turns a project and its history into the chain of releases to rehearse,
// each with its images, bundle and catalog.
package plan

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"github.com/google/go-containerregistry/pkg/name"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/pipeline"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/build"
	"github.com/slipway-dev/slipway/internal/project/recipe"
	"github.com/slipway-dev/slipway/internal/project/versions"
)

// Release is one version of the operator.
type Release struct {
	// Source is the git ref, directory or image that it came from; empty for the project itself.
	Source  string
	Version semver.Version
	// Bundle has this release's version, image and upgrade edge. Only OLM installs it.
	Bundle *bundle.Bundle
	build.Working
	// Operator is read with the plan's Settings.
	Operator
	// Chart is set if Helm installs it.
	Chart *Chart
	// ManagerImage is the name of the manager's image in Bundle.
	ManagerImage name.Tag
	// Images are the manager's and those of slipway.yaml, once built.
	Images []build.Image
	// NoImage says why a bundle's manager has no image among them. Bundle then names the one that it came with.
	NoImage string
	// Aliases are the names under which the project publishes the manager's image.
	Aliases []name.Tag
	// SkipsWrapper is set when the manager starts without a script that may prepare things for it.
	SkipsWrapper bool

	commit      string
	destination Destination
	// shipped is the bundle as the project has or generates it.
	shipped *bundle.Bundle
	// files are those of shipped, if it was read from any.
	files bundle.Source
	// isEarlier is set for a release that --from names. faults are what is wrong with its files, as warnings.
	isEarlier bool
	faults    []finding.Finding
	// rendered is config/, where that is what the bundle came from.
	rendered *project.Rendered
	notes    []finding.Finding
	// manifests is set if the release is installed from those or from a chart, and deployments are then theirs, as they will be applied and as they are written.
	manifests            *plainManifests
	deployments, written []appsv1.Deployment
	// writtenImage is the manager's, as the release's own files name it.
	writtenImage string
	// published is set where there is no source.
	published *published
	// releasing is set when the image that is built is also the one to be published, so that it must work as it is.
	releasing bool
}

func (r *Release) String() string { return "v" + r.Version.String() }

// loadShipped reads what a release's project would ship in the plan's way.
func (p *Plan) loadShipped(ctx context.Context, r *Release) error {
	switch p.Via {
	case Manifests:
		return r.loadManifests(ctx, nil)
	case Helm:
		return p.loadChart(ctx, r, nil)
	default:
		return r.loadBundle(ctx)
	}
}

func (r *Release) loadBundle(ctx context.Context) (err error) {
	if dir := r.Project.BundleDir(); dir != "" {
		files, err := bundle.Read(dir)
		if err != nil {
			return err
		}
		return r.parse(files)
	}
	if r.rendered, err = pipeline.Render(ctx, r.Project); err != nil {
		return err
	}
	r.shipped, r.notes, err = bundle.Generate(r.rendered.Objects, r.bundleOptions(r.Project.Name))
	r.notes = append(r.rendered.Notes, r.notes...)
	return err
}

// parse reads the release's bundle. An earlier release is not on trial, so it makes do with what can be read of that.
func (r *Release) parse(files bundle.Source) error {
	b, faults := files.Parse()
	if len(faults) > 0 && (b == nil || !r.isEarlier) {
		return finding.Invalid(faults)
	}
	r.shipped, r.files = b, files
	for _, f := range faults {
		f.Severity, f.Earlier = finding.Warning, true
		f.Message = "in the earlier release " + r.Source + ", " + f.Message
		r.faults = append(r.faults, f.WithFix("none for the new release: the upgrade is tried without it"))
	}
	return nil
}

func (r *Release) bundleOptions(pkg string) bundle.Options {
	return bundle.Options{Package: pkg, Source: finding.Position{File: r.rendered.Dir}, ExtraServiceAccounts: r.Project.Config.Manifests.ExtraServiceAccounts}
}

// csvVersion is the version that the project's own bundle states, or zero.
func (r *Release) csvVersion() semver.Version {
	if r.shipped == nil {
		return semver.Version{}
	}
	return r.shipped.CSV.Spec.Version.Version
}

// declaredVersion is the highest version that the project's own files state.
func (r *Release) declaredVersion() semver.Version {
	return versions.DeclaredBy(r.Project, r.csvVersion()).Highest()
}

// prepare works out the release's recipes and its bundle. settings is the newest release's.
func (r *Release) prepare(replaces string, settings project.Install) (err error) {
	if r.ManagerImage, err = r.reference("", ""); err != nil {
		return err
	}
	r.Bundle = r.shipped.WithVersion(r.Version, replaces)
	if r.manifests != nil {
		if r.written, err = manifest.DecodeKind[appsv1.Deployment](r.manifests.ownDeployments(), deploymentKind); err != nil {
			return err
		}
		for _, d := range r.written {
			r.deployments = append(r.deployments, *d.DeepCopy())
		}
	}
	var command []string
	if manager := r.findManager(); manager != nil {
		command, r.writtenImage = manager.Command, manager.Image
		if r.published != nil {
			r.published.manager = manager.Image
		}
		if r.published == nil {
			r.Aliases = r.publishedNames(manager.Image)
		}
		manager.Args = append(manager.Args, settings.Args...)
		for _, variable := range slices.Sorted(maps.Keys(settings.Env)) {
			setEnv(manager, variable, settings.Env[variable])
		}
		r.replaceImage(manager.Image, r.ManagerImage.String())
	}
	if r.published != nil {
		return nil
	}
	if err := r.ReadRecipes(recipe.Release{Version: r.Version.String(), Commit: r.commit}, command); err != nil {
		return err
	}
	r.notes = append(r.notes, r.Notes...)
	if r.Manager.Base == "" && !r.releasing {
		r.unwrap()
	}
	return nil
}

// findManager returns the container that runs the operator's own image, or nil.
func (r *Release) findManager() *corev1.Container {
	all, declared := r.Containers(), r.Bundle.CSV.Annotations[bundle.ImageKey]
	manager := project.FindManager(all, r.Project.Config.Build.Name, declared, r.Bundle.Package())
	if manager == nil && (r.published != nil || strings.Contains(declared, "@")) { // it was published under another name
		manager = project.FindManager(all, "", declared, r.Bundle.Package())
	}
	if manager == nil && r.Chart != nil && r.Project.Config.Build.Name == "" {
		manager = project.FindManager(all, "", declared, r.Chart.Name)
	}
	if manager == nil && r.published != nil && r.published.optional && len(all) > 0 {
		manager = all[0]
	}
	return manager
}

// WrittenImage is the manager's image as the release's own files name it.
func (r *Release) WrittenImage() string { return r.writtenImage }

// Shipped is the bundle as the project has or generates it, with its own version, images and edges.
func (r *Release) Shipped() *bundle.Bundle { return r.shipped }

// HasSource reports whether the release is built from a project.
func (r *Release) HasSource() bool { return r.published == nil }

// Origin names the directory or the file that the release's objects come from, and says whether that is a bundle.
func (r *Release) Origin() (path string, isBundle bool) {
	switch {
	case !r.HasSource():
		return "", r.manifests == nil
	case r.manifests != nil:
		return r.manifests.path, false
	case r.releasing:
		return cmp.Or(r.Project.BundleDir(), r.Project.Path("bundle")), true
	case r.Project.BundleDir() != "":
		return r.Project.BundleDir(), true
	}
	return r.rendered.Dir, false
}
