package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
)

// Way is the result of one way of installing.
type Way struct {
	Via      string    `json:"via"`
	Verdict  Verdict   `json:"verdict"`
	Reason   string    `json:"reason"`
	Releases []Release `json:"releases"`
	// SameSource is as in the report.
	SameSource bool `json:"sameSource"`
	// Title names it for people.
	Title string `json:"-"`
}

// Part is the report of one way, which is concluded.
type Part struct {
	*Report
	// Sameness is equal for findings of two parts that tell of one fault.
	Sameness func(finding.Finding) string
}

// Join makes one report of those of several ways, which is still to be concluded. A fault that several share is one finding.
func Join(parts []Part) *Report {
	whole := parts[0].Clone()
	whole.Findings, whole.Reason, whole.Next = nil, "", ""
	known := map[string]int{}
	for i, part := range parts {
		if i > 0 {
			whole.take(part.Report)
		}
		if part.Verdict == Incomplete && whole.Reason == "" {
			whole.Reason, whole.Next = "through "+part.Ways[0].Title+", "+part.Reason, part.Next
		}
		found := map[string]int{}
		for _, f := range part.Findings {
			key := part.Sameness(f)
			if j, isKnown := known[key]; isKnown {
				whole.Findings[j] = shared(whole.Findings[j], f)
				continue
			}
			found[key] = len(whole.Findings)
			whole.Findings = append(whole.Findings, f)
		}
		maps.Copy(known, found)
	}
	// What one way has no use for, another may have.
	whole.Findings = slices.DeleteFunc(whole.Findings, func(f finding.Finding) bool {
		return f.Cause.Kind == finding.UnusedSetting && len(f.AlsoVia) < len(parts)-1
	})
	whole.Findings = append([]finding.Finding{}, whole.Findings...)
	return whole
}

// shared returns one finding for a fault that two ways have. It is the graver of them, and names the other's place too.
func shared(first, second finding.Finding) finding.Finding {
	if first.Via == second.Via || slices.Contains(first.AlsoVia, second.Via) {
		return first
	}
	if rank(second) < rank(first) {
		first, second = second, first
	}
	first.AlsoVia = slices.Concat(first.AlsoVia, []string{second.Via}, second.AlsoVia)
	if second.Position.File != "" && second.Position.File != first.Position.File {
		first = first.WithEvidence(first.Evidence, "also at "+second.Position.String())
	}
	return first
}

// take adds all of another way's report but its findings.
func (r *Report) take(other *Report) {
	r.Ways = slices.Concat(r.Ways, other.Ways)
	r.Stages = slices.Concat(r.Stages, other.Stages)
	r.Samples = append(r.Samples, other.Samples...)
	r.Upgrades = append(r.Upgrades, other.Upgrades...)
	r.Simulated = append([]string{}, slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Simulated, other.Simulated))))...)
	for _, skipped := range other.Skipped {
		if !slices.ContainsFunc(r.Skipped, func(c Check) bool { return c.Check == skipped.Check }) {
			r.Skipped = append(r.Skipped, skipped)
		}
	}
	for _, c := range other.Controllers {
		r.Count(map[string]int{c.Name: c.Reconciles})
	}
	if len(r.Releases) == 0 {
		r.Releases, r.Package = other.Releases, other.Package
	}
	if other.Ways[0].Via == "olm-v1" {
		r.OLMv1 = other.OLMv1
	}
	r.Isolation = cmp.Or(r.Isolation, other.Isolation)
	r.Details.Requests = slices.Concat(r.Details.Requests, other.Details.Requests)
	r.Details.Logs = slices.Clip(r.Details.Logs)
	for _, log := range other.Details.Logs {
		log.Title = other.Ways[0].Title + ", " + log.Title
		r.Details.Logs = append(r.Details.Logs, log)
	}
}

func (r *Report) hasSeveralWays() bool { return len(r.Ways) > 1 }

// waysOf names those in which a finding was made, if the report has several.
func (r *Report) waysOf(f finding.Finding) string {
	if !r.hasSeveralWays() {
		return ""
	}
	return strings.Join(append([]string{f.Via}, f.AlsoVia...), ", ")
}

// wayLines give each way's verdict, if the report has several.
func (r *Report) wayLines() (lines []string) {
	for _, way := range r.Ways {
		if r.hasSeveralWays() {
			lines = append(lines, strings.TrimSuffix(fmt.Sprintf("through %s: %s: %s", way.Title, way.Verdict, way.Reason), ": "))
		}
	}
	return lines
}

// through ends the sentence that says what a release does. It is empty for OLM alone.
func (r *Report) through() string {
	var titles []string
	for _, way := range r.Ways {
		titles = append(titles, way.Title)
	}
	last := len(titles) - 1
	switch {
	case last < 0 || last == 0 && r.Ways[0].Via == "olm":
		return ""
	case last == 0:
		return " through " + titles[0]
	}
	return " through " + strings.Join(titles[:last], ", ") + " and " + titles[last]
}
