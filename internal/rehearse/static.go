package rehearse

import (
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/bundle/static"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
)

// foresee returns what the files show to be wrong with a release, and with the upgrades that lead to it.
func (r *rehearsal) foresee(rel *plan.Release) []finding.Finding {
	var chain []*static.Release
	for _, each := range r.plan.Releases[:slices.Index(r.plan.Releases, rel)+1] {
		s := static.Of(each.Bundle, each.String())
		if s.Samples = r.setup.samples[each]; each.HasSource() {
			s.InSource, s.Field = each.Project.FindInSource, each.Project.FindField
		}
		chain = append(chain, s)
	}
	last := len(chain) - 1
	found := slices.DeleteFunc(chain[last].Alone(), func(f finding.Finding) bool {
		return f.Rule == finding.WebhookCert && slices.ContainsFunc(manifest.OfKind(r.setup.prerequisites, "Secret"), func(o manifest.Object) bool {
			return strings.Contains(f.Message, "Secret "+o.GetName()+" ")
		})
	})
	// The operator may install a CRD itself, or keep its controller off, so only a run makes an error of this.
	for _, crd := range rel.UnshippedCRDs() {
		if slices.Contains(rel.Project.ControlledKinds, crd.Kind) && !mayCreateCRDs(rel) {
			found = append(found, crd.Finding)
		}
	}
	if last > 0 && !r.plan.SameSource {
		previous := r.plan.Releases[last-1]
		found = slices.Concat(found, chain[last].After(chain[:last]...), static.Of(rel.Shipped(), rel.String()).OldImages(static.Of(previous.Shipped(), previous.String())))
	}
	return found
}

// addForeseen reports what the files show, but for what the cluster has since shown with more evidence.
func (r *rehearsal) addForeseen() {
	seen := slices.Clone(r.report.Findings)
	for _, f := range r.foreseen {
		if !slices.ContainsFunc(seen, func(o finding.Finding) bool {
			return o.Rule == f.Rule && !o.Earlier && (o.Message == f.Message || o.Stage != stageProject && o.Severity == finding.Error && f.Severity != finding.Error && f.Rule != finding.Image)
		}) {
			r.report.Add(stageProject, f)
		}
	}
}

// refusalRules tell the kind of a fault by the words in which OLM or the API server refuses a release.
var refusalRules = []struct {
	rule  finding.Rule
	words []string
}{
	{finding.Selector, []string{"spec.selector"}},
	{finding.Schema, []string{"validation is too restrictive", "error validating existing CRs"}},
	{finding.StoredVersion, []string{"risk of data loss", "status.storedVersions"}},
	{finding.InstallMode, []string{"InstallModeType not supported", "UnsupportedOperatorGroup", "AllNamespaces"}},
	{finding.CEL, []string{"exceeds budget", "cost limit"}},
	{finding.Size, []string{"too large", "Too long: m", "larger than max"}},
	{finding.RemovedAPI, []string{"api-server resource not found installing", "no matches for kind"}},
}

// explainRefusal returns the faults behind a status of OLM's, or nil if it is of no known kind.
func (d *driver) explainRefusal(status string) (faults []finding.Finding) {
	for _, kind := range refusalRules {
		if !slices.ContainsFunc(kind.words, func(words string) bool { return strings.Contains(status, words) }) {
			continue
		}
		r, evidence := d.step.release, "OLM: "+status
		if kind.rule == finding.Selector {
			evidence = "OLM: InstallComponentFailed: spec.selector: field is immutable" // the status holds the whole selector, as Go prints it
		}
		refusal := finding.New(finding.Error, kind.rule, "OLM cannot install %s: %s", r, status).At(r.Bundle.Position()).WithFix("`slipway explain %s` has the cure", kind.rule)
		for _, f := range d.foresee(r) {
			if f.Rule == kind.rule && f.Severity == finding.Error {
				faults = append(faults, f.WithEvidence(f.Evidence, evidence))
			} else if words := strings.Fields(f.Message); f.Rule == kind.rule && strings.Contains(status, words[1]) { // the CRD's name
				refusal = refusal.At(f.Position).WithEvidence(f.Message).WithFix("%s", f.Fix)
			}
		}
		if faults == nil && kind.rule != finding.RemovedAPI && kind.rule != finding.Selector {
			faults = append(faults, refusal)
		}
		return faults
	}
	return nil
}
