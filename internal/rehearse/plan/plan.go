package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/blang/semver/v4"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/chart"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/versions"
)

// Options say which releases to plan.
type Options struct {
	Dir string
	// Via is OLM if empty.
	Via Via
	// Version is the new release's, if the user gave one.
	Version *semver.Version
	// VersionOfOtherWays is the version that the new release has been given in another plan.
	VersionOfOtherWays *semver.Version
	// From are the earlier releases, oldest first: git refs, projects, or bundles, catalogs and charts as directories or in registries.
	From []string
	// OnlyNamed does without an earlier release if From names none.
	OnlyNamed bool
	// Picks, if set, has for each of From the bundle to take from a catalog, or "" for the one that users have.
	Picks []string
	// Remote gets their images. Unless Online, it asks only loopback and the registries that From names.
	Remote store.Remote
	Online bool
	// PullsNamed lets it ask any registry for the images that the releases' own files name.
	PullsNamed bool
	// IsJoined is set if a catalog is known to have an edge from the last of From, whatever the bundles say.
	IsJoined bool
	// These, if set, are the new release's, in place of those in Dir. Installer is that file's text.
	Project   *project.Project
	Bundle    *bundle.Bundle
	Chart     *chart.Chart
	Installer []byte
	// ChartSource, if set, is the new release's chart: a directory, an archive or an OCI reference. With Archives, no source is read.
	ChartSource string
	// ManifestsSource, if set, is the new release as a file of plain manifests. Of Dir, only slipway.yaml is then read.
	ManifestsSource string
	// Values are files of values for the chart, and Set assignments over those.
	Values, Set []string
	// Kubernetes is the version that a chart is rendered for.
	Kubernetes string
	// BundleSource, if set, is the new release as a bundle's directory or image. Of Dir, only slipway.yaml is then read.
	BundleSource string
	// Archives are files that hold images: of managers that have no source, or further ones.
	Archives []string
	// Pulls are further images, to be had from the store or from their registries.
	Pulls []string
	// Dependencies are bundles and catalogs of the operators that the releases depend on.
	Dependencies []string
	Destination  Destination
	// Scratch is a private directory, for old trees and the compiler's output.
	Scratch string
}

// Plan is a chain of releases, oldest first. The last is the one under test.
type Plan struct {
	Releases []*Release
	Via      Via
	// Settings are nil until ReadSettings has succeeded.
	Settings *Settings
	// SameSource is set when there is no earlier release, and the new one's source stands in for it.
	SameSource bool
	// Untried is set if there may be an earlier release all the same, so that the verdict can be no pass.
	Untried *finding.Finding
	// Notes say what was assumed or dropped.
	Notes        []finding.Finding
	Dependencies []Dependency

	charts   *chartSettings
	archives []*archive
	pulls    []string
	remote   store.Remote
	scratch  string
	history  versions.History
	// exported holds the ref behind each exported project directory.
	exported map[string]string
}

// Newest is the release under test.
func (p *Plan) Newest() *Release { return p.Releases[len(p.Releases)-1] }

// Release returns the one of a version, or nil.
func (p *Plan) Release(version string) *Release {
	if i := slices.IndexFunc(p.Releases, func(r *Release) bool { return r.Version.String() == version }); i >= 0 {
		return p.Releases[i]
	}
	return nil
}

// Before returns the release that one upgrades from. The oldest has none.
func (p *Plan) Before(r *Release) *Release {
	if i := slices.Index(p.Releases, r); i > 0 {
		return p.Releases[i-1]
	}
	return nil
}

// IsEarlier reports whether a release is not the one under test, so that its faults do not decide the verdict.
func (p *Plan) IsEarlier(r *Release) bool { return r != p.Newest() && !p.SameSource }

// Bundles are those of the releases and of their dependencies.
func (p *Plan) Bundles() (all []*bundle.Bundle) {
	for _, r := range p.Releases {
		all = append(all, r.Bundle)
	}
	for _, d := range p.Dependencies {
		all = append(all, d.Bundle)
	}
	return all
}

// Load reads the project and its earlier releases, and compiles nothing.
func (p *Plan) Load(ctx context.Context, o Options) error {
	p.scratch, p.exported, p.pulls, p.remote = o.Scratch, map[string]string{}, o.Pulls, o.Remote
	newest, err := p.loadNewest(ctx, o)
	if err != nil {
		return err
	}
	from := o.From
	if len(from) == 0 && newest.HasSource() && !o.OnlyNamed {
		from = p.defaultFrom(newest)
	}
	for i, source := range from {
		pick := ""
		if i < len(o.Picks) {
			pick = o.Picks[i]
		}
		old, err := p.loadPublished(ctx, source, pick, newest, o)
		if old == nil && err == nil {
			old, err = p.loadOld(ctx, source, newest)
		}
		if errors.Is(err, errNotShipped) {
			p.note("%s did not ship through %s, so there is no upgrade from it to try", source, p.Via.Title())
			continue
		}
		if err != nil {
			return err
		}
		p.Releases = append(p.Releases, old)
		p.Notes = append(p.Notes, old.faults...)
	}
	if len(from) == 0 && !o.OnlyNamed {
		p.Untried = p.whyUntried(newest)
	}
	if !o.IsJoined {
		p.dropUnjoined(newest)
	}
	p.SameSource = len(p.Releases) == 0 && !o.OnlyNamed
	if p.SameSource {
		p.addStandIn(newest, len(from) == 0 && p.Untried == nil)
	}
	p.Releases = append(p.Releases, newest)
	if err := p.makeAscending(o.Version != nil || newest.Project.Config.Version != ""); err != nil {
		return err
	}

	if p.Via == Helm {
		if err := p.linkCharts(ctx); err != nil {
			return err
		}
	}
	replaces := ""
	for _, r := range p.Releases {
		r.destination = o.Destination
		if err := r.prepare(replaces, newest.Project.Config.Install); err != nil {
			if r != newest { // if the new release has the same fault, that is the one to mend
				return cmp.Or(newest.prepare("", newest.Project.Config.Install), r.unusable(err))
			}
			return r.unusable(err)
		}
		replaces = r.Bundle.CSV.Name
	}
	p.Notes = append(p.Notes, newest.notes...)
	if p.Via.HasBundle() && len(p.Releases) > 1 && !o.IsJoined {
		p.checkEdges()
	}
	if err := p.loadArchives(o.Archives); err != nil {
		return err
	}
	return p.loadDependencies(ctx, o)
}

// addStandIn makes an earlier release of the new one, at a lower version. isFirst is set if nothing else explains that.
func (p *Plan) addStandIn(newest *Release, isFirst bool) {
	old := *newest
	old.Version, old.notes = versions.Below(newest.Version), nil
	if newest.Chart != nil {
		old.Chart = new(*newest.Chart)
	}
	p.Releases = append(p.Releases, &old)
	if !isFirst {
		return
	}
	what, fix := "source", "to upgrade from other code, tag a release or pass --from"
	if !newest.HasSource() {
		what, fix = "bundle", "pass an earlier bundle or a catalog to --from"
	}
	if !newest.HasSource() && p.Via == Helm {
		what, fix = "chart", "pass an earlier chart to --from"
	}
	if !newest.HasSource() && p.Via == Manifests {
		what, fix = "manifests", "pass the earlier file to --from"
	}
	p.Notes = append(p.Notes, finding.New(finding.Info, finding.Version, "found no earlier release, so the upgrade starts from the same %s as %s", what, &old).WithFix("%s", fix))
}

// checkEdges says so if the new bundle's own edges would not make the upgrade that is rehearsed.
func (p *Plan) checkEdges() {
	newest, before := p.Newest(), p.Releases[len(p.Releases)-2]
	edges, previous, version := newest.shipped.Edges(), before.shipped.CSV, newest.shipped.CSV.Spec.Version.Version
	if p.SameSource || edges.Upgrades(previous.Name, previous.Spec.Version.Version) || edges.Upgrades(before.Bundle.CSV.Name, before.Version) {
		return
	}
	// Edges count only if they were written for this release, and not left over from the one before.
	if declared := edges.Replaces != "" || edges.SkipRange != "" || len(edges.Skips) > 0; declared && version.EQ(newest.Version) {
		p.Notes = append(p.Notes, finding.New(finding.Warning, finding.Graph, "the bundle declares upgrades, but none from %s, whose users would be stranded", before.Bundle.CSV.Name).
			At(newest.shipped.Position("spec", "replaces")).WithEvidence(fmt.Sprintf("replaces: %q, skips: %q, skipRange: %q", edges.Replaces, edges.Skips, edges.SkipRange)).
			WithFix("name it in spec.replaces or spec.skips, or widen olm.skipRange; if the catalog has that edge, accept this finding"))
	} else if !newest.HasSource() {
		p.Notes = append(p.Notes, finding.New(finding.Info, finding.Graph, "the bundle declares no upgrade from %s, so the rehearsal's catalog adds that edge", previous.Name).
			At(newest.shipped.Position("spec", "replaces")).WithFix("see that the published catalog has it too"))
	}
}

func (p *Plan) note(format string, args ...any) {
	p.Notes = append(p.Notes, finding.New(finding.Info, finding.Version, format, args...))
}

// makeAscending raises each version that does not exceed the one before it.
func (p *Plan) makeAscending(newestIsFixed bool) error {
	for i, r := range p.Releases[1:] {
		before := p.Releases[i]
		if r.Version.GT(before.Version) {
			continue
		}
		if _, isTag := p.history.Named(r.Source); r.Version.LT(before.Version) && (isTag || r.published != nil || r == p.Newest() && newestIsFixed) {
			return finding.Reject(finding.Version, finding.Position{},
				fmt.Sprintf("%s is %s, which is lower than %s of %s", cmp.Or(r.Source, "the new release"), r, before, before.Source),
				"give --from oldest first, and a --version above the last of them")
		}
		r.Version = versions.Above(before.Version)
		p.note("%s is rehearsed as %s, to be higher than %s", cmp.Or(r.Source, "the new release"), r, before)
	}
	return nil
}
