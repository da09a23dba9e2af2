package check

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/rehearse/supply"
	"github.com/slipway-dev/slipway/internal/rehearse/words"
)

// MissingAPI names an API that the operator's log says the cluster lacks, and since when it has needed it: since
// it could not start without it. That time is zero for an API that it may only have probed for.
func MissingAPI(op record.Operator) (api words.API, neededSince time.Time) {
	for _, run := range op.Runs {
		for i, line := range run.Log {
			named, found := words.UnmatchedAPI(line.Text)
			if !found {
				continue
			}
			api = named
			lastWords := run.Exit != nil && !run.Ordered && !slices.ContainsFunc(run.Log[i+1:], func(l record.Line) bool { return l.At.Sub(line.At) > changeLag })
			if lastWords && run.Ended.Sub(line.At) < time.Second || words.WatchCannotStart(line.Text) {
				return api, line.At
			}
		}
	}
	return api, neededSince
}

// neededAPI returns an API that the operator cannot start without, and that the cluster still lacks.
func (in Input) neededAPI() (words.API, bool) {
	api, since := MissingAPI(in.Operator)
	if since.IsZero() {
		return api, false
	}
	if in.Release.MayCreateCRDs() || !in.Plan.Via.HasBundle() && in.serves(api) { // it may be about to install it, or have done so since
		return api, in.Window.At.Sub(since) > in.Settings.Grace && !in.serves(api)
	}
	return api, true
}

// serves reports whether the cluster has an API by now. What is not known of the API matches anything.
func (in Input) serves(api words.API) bool {
	return slices.ContainsFunc(in.Window.Served, func(served schema.GroupVersionKind) bool {
		if api.Kind == "" {
			return served.Group == api.Group
		}
		return served.GroupKind() == api.GroupKind() && (api.Version == "" || served.Version == api.Version)
	})
}

// missingAPI decides whose fault it is that the operator stops for want of an API. said is the error that shows it.
func (in Input) missingAPI(api words.API, said string) error {
	r := in.Release
	if f, removed := Removed(in.Subject, api); removed {
		return fault(f.WithEvidence(said))
	}
	if f, own := in.missingChartCRD(api, said); own {
		return fault(f)
	}
	if f, own := UnshippedCRD(r, api); own {
		f.Severity = finding.Error
		return fault(f.WithEvidence(f.Evidence, said))
	}
	if in.isNewNeed() {
		at := r.InSource(`"` + api.Kind + `"`)
		if shipped := manifest.OfKind(r.Objects, api.Kind); len(shipped) > 0 {
			at = shipped[0].Source.At("kind")
		}
		fix := "use the API only where the cluster serves it"
		if in.Plan.Via == plan.OLM {
			fix += ", or list it in metadata/dependencies.yaml so that OLM installs it first"
		}
		f := finding.New(finding.Error, finding.OptionalAPI, "%s needs %s, which %s did not, so it stops on a cluster where that release works", r, api, in.Past.Told.Ran)
		return fault(f.At(at).Needing(finding.MissingAPI, api.Object()).WithEvidence(said).WithFix("%s", fix))
	}
	fix := "list its CRD under prerequisites in slipway.yaml"
	if standIn, known := supply.OfGroup(api.Group); known && in.Cluster.Sandbox {
		fix = in.Cluster.Supplied.OrStandIn(standIn, fix)
	}
	f := finding.New(finding.Warning, finding.OptionalAPI, "the operator needs %s, which the cluster does not serve", api)
	return Blocked(f.Needing(finding.MissingAPI, api.Object()).WithEvidence(said).WithFix("%s", fix))
}

// isNewNeed reports whether another release has worked on such a cluster, in this install mode.
func (in Input) isNewNeed() bool {
	ran := in.Past.Told.Ran
	return ran != nil && ran != in.Release && !in.Plan.SameSource && !in.is(report.StageInstallMode) && !in.is(report.StageValues)
}

// UnshippedCRD returns the warning for a kind that the project defines and does not ship.
func UnshippedCRD(r *plan.Release, api words.API) (finding.Finding, bool) {
	for _, crd := range r.UnshippedCRDs() {
		if crd.Group == api.Group && (api.Kind == "" || api.Kind == crd.Kind) {
			return crd.Finding, true
		}
	}
	return finding.Finding{}, false
}
