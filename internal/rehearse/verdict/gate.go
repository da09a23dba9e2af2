package verdict

import (
	"slices"
	"strconv"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// Accepted returns a finding as information, if slipway.yaml accepts it. Nothing is accepted of a plan that could not be read.
func Accepted(p *plan.Plan, f finding.Finding) finding.Finding {
	if p.Settings == nil || f.Severity == finding.Info {
		return f
	}
	accept := p.Newest().Project.Config.Accept
	if i := slices.IndexFunc(accept, func(a project.Acceptance) bool { return a.Covers(f) }); i >= 0 {
		f.Severity, f.Accepted = finding.Info, accept[i].Reason
	}
	return f
}

// AddForeseen reports what the files show, but for what a cluster has since shown with more evidence.
func AddForeseen(r *report.Report, foreseen []finding.Finding) {
	seen := slices.Clone(r.Findings)
	for _, f := range foreseen {
		replaces := func(other finding.Finding) bool {
			// A run has made an error of what the files could only warn of. Each image is a matter of its own.
			isProof := other.Stage != report.StageProject && other.Severity == finding.Error && f.Severity != finding.Error && f.Rule != finding.Image
			return other.Rule == f.Rule && !other.Earlier && (other.Message == f.Message || isProof)
		}
		if !slices.ContainsFunc(seen, replaces) {
			r.Add(report.StageProject, f)
		}
	}
}

// AddUntried keeps a rehearsal from passing if users' upgrade may be another than the one that it tried.
func AddUntried(r *report.Report, p *plan.Plan) {
	if p.Untried == nil {
		return
	}
	r.Add(report.StageProject, *p.Untried)
	if Accepted(p, *p.Untried).Accepted == "" && r.Reason == "" {
		r.Reason, r.Next = p.Untried.Message, p.Untried.Fix
	}
}

// AddIdle says so if the operator was given nothing to act on. One that has CRDs cannot pass like that.
func AddIdle(r *report.Report, p *plan.Plan) {
	if p.Settings == nil || r.Static || len(r.Suite) > 0 {
		return
	}
	if newest := p.Newest(); len(newest.CRDs) > 0 || len(newest.Samples) > 0 {
		return
	}
	r.Skipped = append(r.Skipped, report.Check{
		Check:  "samples",
		Reason: "the operator has no CRDs, so it was given nothing to act on; list objects that it manages under samples.files in slipway.yaml, or run your own tests with `slipway e2e`",
	})
}

// Gate settles what the findings mean for the stages, once no further one can come.
func Gate(r *report.Report, p *plan.Plan) {
	findings := r.Findings
	for i, f := range findings {
		findings[i] = Accepted(p, f)
	}
	for i := range r.Stages {
		s := &r.Stages[i]
		j := slices.IndexFunc(findings, func(f finding.Finding) bool { return f.Stage == s.Name && f.Severity == finding.Error })
		switch {
		case s.Name == report.StageProject && s.Status != report.Failed && j >= 0:
			s.Status, s.Reason = report.Failed, findings[j].Message
		case s.Status == report.Failed && j < 0:
			s.Status, s.Reason = report.Skipped, "it stopped at a finding that slipway.yaml accepts: "+s.Reason
			r.Reason = "stage " + s.Name + " stopped at an accepted finding"
			r.Next = "mend that finding, since nothing after it can be tried"
		}
	}
	if p.Settings == nil || r.Static || r.Reason != "" || finding.Errors(findings) != nil {
		return
	}
	config := p.Newest().Project.Config
	for i, a := range config.Accept {
		if !slices.ContainsFunc(findings, a.Covers) {
			unused := finding.New(finding.Info, finding.Config, "there was no such finding of rule %s to accept", a.Rule)
			r.Add(report.StageProject, unused.Because(finding.UnusedSetting).At(config.Source.At("accept", strconv.Itoa(i))))
		}
	}
}
