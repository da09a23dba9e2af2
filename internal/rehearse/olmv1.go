package rehearse

import (
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/sim/olmv1"
)

// judgeForOLMv1 says what OLM v1 would make of the new release. Nothing else depends on that, so the rehearsal goes on.
func (r *rehearsal) judgeForOLMv1() {
	status := func(refusals []finding.Finding) report.Status {
		for _, f := range refusals {
			if r.OLMv1 {
				f.Severity = finding.Error
			}
			r.report.Add(report.StageProject, f)
		}
		if len(refusals) > 0 {
			return report.Failed
		}
		return report.Passed
	}
	releases := r.plan.Releases
	r.report.OLMv1.Install = status(olmv1.Bundle(r.plan.Newest().Bundle))
	if !r.plan.SameSource {
		r.report.OLMv1.Upgrade = status(olmv1.Upgrade(releases[len(releases)-2].Bundle, r.plan.Newest().Bundle))
	}
}
