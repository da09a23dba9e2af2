package rehearse

import (
	"slices"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// judgeForOLMv1 says what OLM v1 makes of the new release's files. Under OLM v1 those are errors, which a run then shows.
// Under v0 they are warnings, unless the user asks for v1 too where that cannot run.
func (r *rehearsal) judgeForOLMv1() {
	status := func(refusals []finding.Finding) report.Status {
		for _, f := range refusals {
			if slices.Contains(r.OLMVersions, plan.OLMv1) && r.shared() {
				f.Severity = finding.Error
			}
			if r.plan.Via == plan.OLM {
				r.report.Add(report.StageProject, f)
			}
		}
		if len(refusals) > 0 {
			return report.Failed
		}
		return report.Passed
	}
	install, upgrade := check.OLMv1Refusals(r.plan, r.plan.Newest())
	r.report.OLMv1.Install = status(install)
	if !r.plan.SameSource {
		r.report.OLMv1.Upgrade = status(upgrade)
	}
}
