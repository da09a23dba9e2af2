package release

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/slipway-dev/slipway/internal/chart"
	"github.com/slipway-dev/slipway/internal/deploy"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
)

// This file releases the forms other than a bundle: a chart, and an installer.

// chooseWays settles which forms are released. A project that has none yet gets a bundle.
func (r *Release) chooseWays() {
	p, o := r.Project, r.options
	r.Ways, _ = plan.Ways(plan.Options{Project: p})
	if p.Installer() == "" {
		r.Ways = slices.DeleteFunc(r.Ways, func(way plan.Via) bool { return way == plan.Manifests })
	}
	asksForOLM := o.BundleImage != "" || o.CatalogImage != "" || len(o.Channels) > 0 || p.Has(o.Catalog)
	if !r.hasBundle() && (len(r.Ways) == 0 || asksForOLM && len(p.Config.Via) == 0) {
		r.Ways = slices.Insert(r.Ways, 0, plan.OLM)
	}
}

func (r *Release) hasBundle() bool { return slices.ContainsFunc(r.Ways, plan.Via.HasBundle) }

// buildChart gives the chart the release's version and image, and packs it.
func (r *Release) buildChart(ctx context.Context) error {
	p, o := r.Project, r.options
	dir := p.FindCharts().Operator
	if dir == "" {
		return finding.Reject(finding.Project, p.Config.Source.At("via"), "found no chart that installs this project's operator", "name it as manifests.chart, or make one with `slipway generate chart`")
	}
	original, err := chart.Read(dir)
	if err != nil {
		return err
	}
	written, err := r.managerImageIn(ctx, original)
	if err != nil {
		return err
	}
	image := r.Operator.Tags[0]
	edited, err := original.Released(o.Version.String(), written, image)
	if err != nil {
		return err
	}
	rendered, err := r.managerImageIn(ctx, edited)
	if err != nil {
		return err
	}
	if rendered != image.String() {
		return finding.Reject(finding.Release, original.At(chart.ValuesFile), fmt.Sprintf("the chart would run %s, and not the release's %s", rendered, image),
			"give values.yaml the image as a repository with a tag beside it, and let an empty tag stand for the appVersion")
	}
	maps.Copy(r.Changes, edited.Changes(original))
	if r.Chart, err = edited.WithDependencies(ctx, o.Remote); err != nil {
		return err
	}

	repository := path.Join(cmp.Or(strings.TrimPrefix(o.Charts, chart.Scheme), path.Dir(r.Operator.repository)+"/charts"), edited.Name)
	r.ChartImage = &Image{}
	if err := r.ChartImage.named(repository, chart.Tag(edited.Version)); err != nil {
		return err
	}
	return r.ChartImage.set(r.Chart.Artifact())
}

// managerImageIn renders a chart with the project's values.
func (r *Release) managerImageIn(ctx context.Context, c *chart.Chart) (string, error) {
	values, err := plan.ValuesOf(r.Project, nil, nil)
	if err != nil {
		return "", err
	}
	if c, err = c.WithDependencies(ctx, r.options.Remote, values); err != nil {
		return "", err
	}
	rendering, err := c.Render(ctx, chart.Options{Release: "release", Namespace: "default", Values: values})
	if err != nil {
		return "", err
	}
	image := deploy.ManagerImageOf(r.Project, rendering.Manifest)
	if image == "" {
		return "", finding.Reject(finding.Release, finding.Position{File: c.Origin}, "no Deployment of the chart runs the image that the project builds", "set build.name in slipway.yaml to the manager's image, as the chart has it")
	}
	return image, nil
}

// previousChart returns the highest published chart below this one, or "" if there is none.
func (r *Release) previousChart(ctx context.Context) (string, error) {
	if r.ChartImage == nil {
		return "", nil
	}
	tags, err := r.options.Remote.Tags(ctx, r.ChartImage.Tags[0].Context())
	if store.IsAbsent(err) || store.IsRefused(err) { // some registries say so of a repository that does not exist yet
		return "", nil
	}
	var previous string
	var highest semver.Version
	for _, tag := range tags {
		if v, err := project.ParseVersion(strings.ReplaceAll(tag, "_", "+")); err == nil && len(v.Pre) == 0 && v.LT(r.options.Version) && v.GTE(highest) {
			previous, highest = chart.Scheme+r.ChartImage.repository+":"+tag, v
		}
	}
	return previous, err
}

// buildInstaller writes dist/install.yaml anew from config/. An installer that the project keeps elsewhere only gets the release's image.
func (r *Release) buildInstaller(ctx context.Context) (err error) {
	p, image := r.Project, r.Operator.Pinned().String()
	file := p.Installer()
	saved, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if file == p.Path(project.InstallerFile) && p.IsKustomization("config/default") {
		r.Installer, err = deploy.Installer(ctx, p, image)
	} else if written := deploy.ManagerImageIn(p, file); written != "" {
		r.Installer = bytes.ReplaceAll(saved, []byte(written), []byte(image))
	} else {
		err = finding.Reject(finding.Release, finding.Position{File: file}, "no Deployment here runs the image that the project builds", "set build.name in slipway.yaml to the manager's image, as this file has it")
	}
	if err == nil && !bytes.Equal(saved, r.Installer) {
		r.Changes[file] = r.Installer
	}
	return err
}
