package report

import (
	"encoding/json"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/finding/redact"
)

// Redact rewrites every text that may quote the cluster, the operator or the project's files.
func (r *Report) Redact(hide func(string) string) {
	texts := []*string{&r.Reason}
	for i := range r.Stages {
		texts = append(texts, &r.Stages[i].Reason)
	}
	for i := range r.Samples {
		texts = append(texts, &r.Samples[i].Detail, &r.Samples[i].Cause.Quote)
	}
	for i := range r.Skipped {
		texts = append(texts, &r.Skipped[i].Reason, &r.Skipped[i].Cause.Quote)
	}
	for _, upgrade := range r.Upgrades {
		for i := range upgrade.Objects {
			texts = append(texts, &upgrade.Objects[i].Diff)
		}
	}
	for _, log := range r.Details.Logs {
		for i := range log.Lines {
			texts = append(texts, &log.Lines[i])
		}
	}
	if r.Deep != nil {
		for i := range r.Deep.Failures {
			t := &r.Deep.Failures[i]
			texts = append(texts, &t.Message)
			for j := range t.Steps {
				texts = append(texts, &t.Steps[j].Step)
			}
			if hide(string(t.Trial)) != string(t.Trial) { // its file in the cache stays whole
				t.Trial = json.RawMessage("null")
			}
		}
	}
	for _, text := range texts {
		*text = hide(*text)
	}
	for i, f := range r.Findings {
		r.Findings[i] = RedactFinding(f, hide)
	}
	// These are names that programs use, so a Secret that happens to hold one does not hide it.
	r.Cluster = redact.Credentials(r.Cluster)
	for i, release := range r.Releases {
		r.Releases[i].Source = redact.Credentials(release.Source)
	}
}

// Redact is Report.Redact for every run.
func (m *Matrix) Redact(hide func(string) string) {
	m.Reason = hide(m.Reason)
	for _, run := range m.Runs {
		run.Redact(hide)
	}
}

// RedactFinding rewrites what a finding says. Its file stays one that an editor can open.
func RedactFinding(f finding.Finding, hide func(string) string) finding.Finding {
	f.Message = hide(f.Message)
	f.Evidence = hide(f.Evidence)
	f.Fix = hide(f.Fix)
	f.Cause.Quote = hide(f.Cause.Quote)
	f.Position.File = redact.Credentials(f.Position.File)
	return f
}
