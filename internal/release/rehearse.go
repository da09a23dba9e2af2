package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/bundle/static"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/rehearse"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// Rehearse tries each edge into the release, and each out of it. ended is given each report, and the first that does not pass is the last.
func (r *Release) Rehearse(ctx context.Context, o rehearse.Options, ended func(*report.Report)) (result *report.Matrix, err error) {
	// The user's own catalog names the images that are pulled.
	o.Dir, o.Remote, o.PullsNamed = r.Project.Dir, r.options.Remote, true
	all, err := r.rehearsalsInto(ctx, o)
	if err != nil {
		return nil, err
	}
	if len(r.following) > 0 {
		scratch, failure := workdir.New(ctx, "release")
		if failure != nil {
			return nil, failure
		}
		defer func() { err = errors.Join(err, scratch.Remove()) }()
		outOf, err := r.rehearsalsOutOf(ctx, o, scratch.Path)
		if err != nil {
			return nil, err
		}
		all = append(all, outOf...)
	}
	result = runEach(ctx, all, ended)
	if first := result.Runs[0]; first.Verdict == report.Pass {
		r.report.Note(r.unrelated(first.Simulated)...)
	}
	return result, nil
}

func (r *Release) rehearsalsInto(ctx context.Context, o rehearse.Options) (all []rehearse.Options, err error) {
	o.Project, o.Bundle, o.Version = r.Project, r.Bundle, &r.options.Version
	o.Ways, o.Chart, o.Installer = r.Ways, r.Chart, r.Installer
	o.Builder = image.Builder{Base: o.Remote.Base, Overlay: r.Project.Overlay}
	if o.From != nil {
		return []rehearse.Options{o}, nil
	}
	chart, err := r.previousChart(ctx)
	if err != nil {
		return nil, err
	}
	first := o
	for _, previous := range []string{append(r.previous, "")[0], chart} {
		if previous != "" {
			first.From, first.Remote.Pull = append(first.From, previous), true
		}
	}
	all = append(all, first)
	// Only OLM has further edges.
	o.Ways, o.Remote.Pull = slices.DeleteFunc(slices.Clone(r.Ways), func(way plan.Via) bool { return !way.HasBundle() }), true
	for _, previous := range r.previous[min(1, len(r.previous)):] {
		o.From = []string{previous}
		all = append(all, o)
	}
	return all, nil
}

// rehearsalsOutOf are for a patch, which a higher version now replaces. Its own images are not pushed yet, so they are handed in as files.
func (r *Release) rehearsalsOutOf(ctx context.Context, o rehearse.Options, scratch string) (all []rehearse.Options, err error) {
	dir, archive := filepath.Join(scratch, r.Bundle.CSV.Name), filepath.Join(scratch, "operator.tar")
	files, err := r.Bundle.Files()
	if err != nil {
		return nil, err
	}
	written := map[string][]byte{}
	for name, content := range files {
		written[filepath.Join(dir, name)] = content
	}
	if err := cmp.Or(atomicfile.Apply(written, 0o600), store.Export(ctx, archive, r.Operator.Tags[0], r.Operator.content)); err != nil {
		return nil, err
	}
	o.Archives = append(slices.Clone(o.Archives), archive)
	for _, u := range r.following {
		u.From.Image = dir
		next, err := u.options(o)
		if err != nil {
			return nil, err
		}
		all = append(all, next)
	}
	return all, nil
}

// options returns those that rehearse an edge from its two bundles' images, with no source.
func (u Upgrade) options(o rehearse.Options) (rehearse.Options, error) {
	if u.From.Image == "" || u.To.Image == "" {
		message := fmt.Sprintf("the upgrade from %s to %s cannot be rehearsed, since the catalog does not name both their images", u.From.Name, u.To.Name)
		return o, finding.Reject(finding.Catalog, u.To.Origin.At(), message, "add them with `slipway catalog add IMAGE`, or pass --skip-rehearsal")
	}
	o.BundleSource, o.From, o.IsJoined = u.To.Image, []string{u.From.Image}, true
	o.PullsNamed, o.Builder.Base = true, o.Remote.Base
	return o, nil
}

// RehearseUpgrades is Release.Rehearse for edges between versions that are out.
func RehearseUpgrades(ctx context.Context, upgrades []Upgrade, o rehearse.Options, ended func(*report.Report)) (result *report.Matrix, err error) {
	all := make([]rehearse.Options, len(upgrades))
	for i, u := range upgrades {
		if all[i], err = u.options(o); err != nil {
			return nil, err
		}
	}
	return runEach(ctx, all, ended), nil
}

func runEach(ctx context.Context, all []rehearse.Options, ended func(*report.Report)) *report.Matrix {
	result := report.NewMatrix()
	for _, o := range all {
		one := rehearse.Run(ctx, o)
		ended(one)
		result.Plan, result.Runs = append(result.Plan, one.Name()), append(result.Runs, report.Run{Name: one.Name(), Report: one})
		if one.Verdict != report.Pass {
			break
		}
	}
	result.Conclude(nil)
	return result
}

// unrelated warns of the images that operands have asked for, which a mirror of the catalog would lack. One that a sample names is its user's choice.
func (r *Release) unrelated(images []string) []finding.Finding {
	if r.Bundle == nil {
		return nil
	}
	known := static.Of(r.Bundle, r.String()).Images()
	images = slices.DeleteFunc(slices.Clone(images), func(image string) bool {
		return slices.ContainsFunc(known, func(i static.Image) bool { return i.Name == image }) || strings.Contains(r.Bundle.CSV.Annotations["alm-examples"], bundle.Repository(image))
	})
	if len(images) == 0 {
		return nil
	}
	f := finding.New(finding.Warning, finding.Image, "relatedImages lacks an image that an operand runs, so a disconnected cluster would too: %s", images[0])
	return []finding.Finding{static.WithMore(f, images).WithFix("hand it to the manager in a variable whose name has IMAGE, or list it under relatedImages in the base ClusterServiceVersion")}
}
