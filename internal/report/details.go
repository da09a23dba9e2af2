package report

import (
	"time"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/permission"
)

// Details are what the HTML page and `slipway rbac` show, and the JSON leaves out.
type Details struct {
	Permissions Permissions
	Changes     []Changes
	Requests    []Request
	Logs        []Log
}

// Permissions are the new release's. Only a survey fills in Used, Missing and Markers.
type Permissions struct {
	Granted, Used, Missing []permission.Need
	// Manager is the ServiceAccount that RBAC markers are for, and Markers where the source has its first.
	Manager string
	Markers finding.Position
}

// Changes are the differences from one release to the next. Each line starts with +, -, or ! for a tightening.
type Changes struct {
	From, To   string
	CRDs, RBAC []string
}

// Request is one of the operator's, at a time since the rehearsal began.
type Request struct {
	At             time.Duration
	Verb, Resource string
	Code           int
}

// Log is the end of what one run of a container wrote.
type Log struct {
	Title   string
	Omitted int
	Lines   []string
}

// Redact rewrites every text that may quote the cluster or the operator.
func (r *Report) Redact(hide func(string) string) {
	texts := []*string{&r.Reason}
	for i := range r.Stages {
		texts = append(texts, &r.Stages[i].Reason)
	}
	for i := range r.Findings {
		texts = append(texts, &r.Findings[i].Message, &r.Findings[i].Evidence, &r.Findings[i].Fix)
	}
	for i := range r.Samples {
		texts = append(texts, &r.Samples[i].Detail)
	}
	for i := range r.Skipped {
		texts = append(texts, &r.Skipped[i].Reason)
	}
	for _, log := range r.Details.Logs {
		for i := range log.Lines {
			texts = append(texts, &log.Lines[i])
		}
	}
	for _, text := range texts {
		*text = hide(*text)
	}
}
