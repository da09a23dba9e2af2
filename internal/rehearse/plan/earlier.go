package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/bundle/validate"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/finding"
)

// This file decides whether there is an upgrade to try, and says so if there is one that cannot be.

// whyUntried returns the obstacle for a release that may have, or has, an earlier one which was not found.
func (p *Plan) whyUntried(newest *Release) *finding.Finding {
	if !newest.HasSource() || newest.releasing {
		return nil // the user has named all that there is
	}
	if p.history.Repo != nil && p.history.Repo.MayLackTags() {
		f := finding.New(finding.Warning, finding.Version, "the upgrade was not tried: this clone is shallow or has no tags, so it may lack the earlier release")
		return new(f.WithFix("run `git fetch --unshallow --tags`, or give actions/checkout `fetch-depth: 0`; or name the earlier release with --from"))
	}
	if replaces := newest.shipped.CSV.Spec.Replaces; replaces != "" && p.history.Repo != nil && p.Via.HasBundle() {
		f := finding.New(finding.Warning, finding.Version, "the upgrade was not tried: the bundle replaces %s, and no git tag has that version", replaces)
		return new(f.At(newest.shipped.Position("spec", "replaces")).WithFix("fetch or add its tag, or pass its commit, bundle or catalog to --from"))
	}
	return nil
}

// dropUnjoined leaves out the earlier releases if OLM would never take their users to the new one.
func (p *Plan) dropUnjoined(newest *Release) {
	if len(p.Releases) == 0 || !p.Via.HasBundle() || newest.releasing {
		return
	}
	last := p.Releases[len(p.Releases)-1]
	// A bundle that is made from config/ has no channel of its own yet.
	if newest.rendered != nil || last.rendered != nil || len(last.channels()) == 0 {
		return
	}
	csv, edges := last.shipped.CSV, newest.shipped.Edges()
	hasEdges := edges.Replaces != "" || edges.SkipRange != "" || len(edges.Skips) > 0
	sharesChannel := slices.ContainsFunc(newest.shipped.Channels(), func(channel string) bool { return slices.Contains(last.channels(), channel) })
	if sharesChannel || hasEdges && edges.Upgrades(csv.Name, csv.Spec.Version.Version) || newest.catalogJoins(csv) {
		return
	}
	p.Releases = nil
	f := finding.New(finding.Info, finding.Graph, "no edge or channel joins %s to the new release, so there is no upgrade from it to try", csv.Name)
	p.Notes = append(p.Notes, f.At(newest.shipped.AnnotationPosition(bundle.ChannelsKey)).
		WithEvidence(csv.Name+": "+strings.Join(last.channels(), ", "), "the new release: "+strings.Join(newest.shipped.Channels(), ", ")).
		WithFix("if users are to switch channels and upgrade, name it in spec.replaces or olm.skipRange"))
}

// channels are those that a release is published in.
func (r *Release) channels() []string {
	if r.published != nil && r.published.channels != nil {
		return r.published.channels
	}
	return r.shipped.Channels()
}

// catalogJoins reports whether the project's own catalog has an edge from a CSV to the release.
func (r *Release) catalogJoins(csv *v1alpha1.ClusterServiceVersion) bool {
	dir := r.Project.Path(cmp.Or(r.Project.Config.Publish.Catalog, "catalog"))
	content, err := catalog.Load(catalog.Directory(dir))
	if err != nil {
		return false
	}
	return slices.ContainsFunc(content.Channels, func(channel catalog.Channel) bool {
		return slices.ContainsFunc(channel.Entries, func(e catalog.Entry) bool {
			return e.Name == r.shipped.CSV.Name && e.Upgrades(csv.Name, csv.Spec.Version.Version)
		})
	})
}

// Validate returns what `bundle validate` would refuse the release for.
func (r *Release) Validate() []finding.Finding {
	return slices.DeleteFunc(validate.Parsed(r.validated(), r.files), func(f finding.Finding) bool { return f.Severity != finding.Error })
}

// validated is the bundle as it is written. One that is made from config/ has its version and name only once it is prepared.
func (r *Release) validated() *bundle.Bundle {
	if r.files.Files == nil {
		return r.Bundle
	}
	return r.shipped
}
