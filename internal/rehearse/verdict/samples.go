package verdict

import (
	"slices"

	"github.com/slipway-dev/slipway/internal/bundle/static"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
)

// noteHeldUp keeps one warning for each cause, however many samples and stages it holds up.
func (j *Judge) noteHeldUp(stage string, h check.HeldUp) {
	all := j.heldUp[h.Cause]
	if len(all) > 0 {
		outdated := warningFor(all)
		j.Report.Findings = slices.DeleteFunc(j.Report.Findings, func(f finding.Finding) bool {
			return f.String() == outdated.String()
		})
	}
	if i := slices.IndexFunc(all, func(other check.HeldUp) bool { return plan.SampleID(other.Sample) == plan.SampleID(h.Sample) }); i >= 0 {
		all[i] = h // the newer release's file is the one to change
	} else {
		all = append(all, h)
	}
	j.heldUp[h.Cause] = all
	j.Report.Add(stage, warningFor(all))
}

// warningFor returns the first sample's warning, with the names of the others.
func warningFor(all []check.HeldUp) finding.Finding {
	names := make([]string, len(all))
	for i, h := range all {
		names[i] = h.Sample.String()
	}
	return static.WithMore(all[0].Warning, names)
}
