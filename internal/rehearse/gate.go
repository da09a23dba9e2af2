package rehearse

import (
	"slices"
	"strconv"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// accepted returns a finding as information, if slipway.yaml accepts it.
func (r *rehearsal) accepted(f finding.Finding) finding.Finding {
	if r.setup == nil || f.Severity == finding.Info {
		return f
	}
	accept := r.plan.Newest().Project.Config.Accept
	if i := slices.IndexFunc(accept, func(a project.Acceptance) bool { return a.Covers(f) }); i >= 0 {
		f.Severity, f.Accepted = finding.Info, accept[i].Reason
	}
	return f
}

// charge reports faults that do not keep the rehearsal from going on. An error among them fails the stage when it ends.
func (d *driver) charge(faults ...finding.Finding) {
	for _, f := range faults {
		switch f = d.accepted(f); {
		case d.step.earlier && f.Severity != finding.Error:
		case d.step.earlier:
			d.note(d.step.excuse(f))
		default:
			known := slices.ContainsFunc(d.report.Findings, func(o finding.Finding) bool { return o.Message == f.Message })
			if d.note(f); f.Severity == finding.Error && !known {
				d.charged = f.Message
			}
		}
	}
}

// applyGate settles what the findings mean for the stages, once no further one can come.
func (r *rehearsal) applyGate() {
	findings := r.report.Findings
	for i, f := range findings {
		findings[i] = r.accepted(f)
	}
	for i := range r.report.Stages {
		s := &r.report.Stages[i]
		j := slices.IndexFunc(findings, func(f finding.Finding) bool { return f.Stage == s.Name && f.Severity == finding.Error })
		switch {
		case s.Name == stageProject && s.Status == report.Passed && j >= 0:
			s.Status, s.Reason = report.Failed, findings[j].Message
		case s.Status == report.Failed && j < 0:
			s.Status, s.Reason = report.Skipped, "it stopped at a finding that slipway.yaml accepts: "+s.Reason
			r.report.Reason = "stage " + s.Name + " stopped at an accepted finding"
			r.report.Next = "mend that finding, since nothing after it can be tried"
		}
	}
	if r.setup == nil || r.Static || r.report.Reason != "" || finding.Errors(findings) != nil {
		return
	}
	config := r.plan.Newest().Project.Config
	for i, a := range config.Accept {
		if !slices.ContainsFunc(findings, a.Covers) {
			r.report.Add(stageProject, finding.New(finding.Info, finding.Config, "there was no such finding of rule %s to accept", a.Rule).At(config.Source.At("accept", strconv.Itoa(i))))
		}
	}
}
