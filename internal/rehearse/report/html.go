package report

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/finding/explain"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

//go:embed page.html
var pageSource string

// document is what page.html shows. Matrix is nil for a single rehearsal.
type document struct {
	Title, Summary string
	Matrix         *Matrix
	Pages          []page
}

// page is one rehearsal's part of it.
type page struct {
	*Report
	Subject, Summary, OLM string
	Reach, Basis          []string
	Grave, Notes          []shownFinding
	Bars                  []bar
	Columns               []column
	Calls                 []call
	Steps                 []upgradeStep
}

// shownFinding has the deep trial that has shown it, if one has.
type shownFinding struct {
	finding.Finding
	Timeline *record.FailedTrial
}

// bar is a stage on the timeline, in percent of the rehearsal.
type bar struct {
	Stage
	Title       string
	Left, Width float64
}

// column is the requests in one slice of the timeline. Heights are in percent of the tallest.
type column struct {
	Title                  string
	Reads, Writes, Refused float64
}

// call is all requests of one kind.
type call struct {
	Verb, Resource string
	Code, Count    int
	Refused        bool
}

// upgradeStep is a release, and how the upgrade to it ended.
type upgradeStep struct {
	Release
	Status Status
}

// WriteHTML writes one page that needs no other file and runs no script.
func (r *Report) WriteHTML(w io.Writer) error {
	return document{Title: string(r.Verdict) + ": " + r.subject(), Pages: []page{r.page()}}.write(w)
}

// WriteHTML writes a table of the runs, and below it the page of each.
func (m *Matrix) WriteHTML(w io.Writer) error {
	d := document{Title: m.summary(), Summary: m.summary(), Matrix: m}
	for _, run := range m.Runs {
		d.Pages = append(d.Pages, run.page())
	}
	return d.write(w)
}

func (d document) write(w io.Writer) error {
	t, err := template.New("page").Funcs(template.FuncMap{
		"printable": Printable,
		"logLine":   func(line string) string { return Printable(strings.TrimSuffix(line, "\r")) },
		"rule":      func(rule finding.Rule) explain.Entry { e, _ := explain.Rule(string(rule)); return e },
		"effect": func(line string) string {
			return map[byte]string{'+': "passed", '-': "failed", '!': "skipped", ' ': "plain"}[line[0]]
		},
		"bySample": Upgrade.bySample,
		"hunks":    hunks,
		"join":     strings.Join,
		"tone": func(c Change) string {
			return map[Change]string{Created: "passed", Changed: "info", Replaced: "warning", Deleted: "error"}[c]
		},
		"spans": func(text string) []string { return strings.Split(Printable(text), "`") },
		"odd":   func(i int) bool { return i%2 == 1 },
	}).Parse(pageSource)
	if err != nil {
		return err
	}
	return t.Execute(w, d)
}

func (r *Report) page() page {
	p := page{Report: r, Subject: r.subject(), Summary: r.summary(), Reach: r.reach(), Basis: append(r.basis(), r.Deep.lines()...), Columns: r.columns(), Calls: r.calls()}
	var olm strings.Builder
	r.writeOLMv1(&olm)
	p.OLM = olm.String()
	for _, f := range r.Findings {
		if shown := (shownFinding{f, r.Deep.timeline(f)}); f.Severity == finding.Info {
			p.Notes = append(p.Notes, shown)
		} else {
			p.Grave = append(p.Grave, shown)
		}
	}
	for _, s := range r.Stages {
		p.Bars = append(p.Bars, bar{s, s.title(), 100 * r.share(s.Began), 100 * r.share(s.Seconds)})
	}
	for _, release := range r.Releases {
		step := upgradeStep{release, Skipped}
		if i := slices.IndexFunc(r.Stages, func(s Stage) bool { return s.Name == "upgrade" && s.Version == release.Version }); i >= 0 {
			step.Status = r.Stages[i].Status
		}
		p.Steps = append(p.Steps, step)
	}
	return p
}

// share returns a time as a part of the whole rehearsal.
func (r *Report) share(seconds float64) float64 {
	return min(1, max(0, seconds/max(r.Seconds, 0.01)))
}

// refused leaves out the answers that every controller lives with.
func (q Request) refused() bool {
	return q.Code >= http.StatusBadRequest && q.Code != http.StatusNotFound && q.Code != http.StatusConflict
}

func (r *Report) columns() []column {
	const count = 80
	if len(r.Details.Requests) == 0 {
		return nil
	}
	columns, tallest := make([]column, count), 0.0
	for _, q := range r.Details.Requests {
		c := &columns[min(count-1, int(count*r.share(q.At.Seconds())))]
		switch {
		case q.refused():
			c.Refused++
		case slices.Contains([]string{"get", "list", "watch"}, q.Verb):
			c.Reads++
		default:
			c.Writes++
		}
		tallest = max(tallest, c.Reads+c.Writes+c.Refused)
	}
	for i, c := range columns {
		title := fmt.Sprintf("at %.1f s: %.0f reads, %.0f writes, %.0f refused", r.Seconds*float64(i)/count, c.Reads, c.Writes, c.Refused)
		columns[i] = column{title, 100 * c.Reads / tallest, 100 * c.Writes / tallest, 100 * c.Refused / tallest}
	}
	return columns
}

func (r *Report) calls() (all []call) {
	counts := map[Request]int{}
	for _, q := range r.Details.Requests {
		q.At = 0
		counts[q]++
	}
	for _, q := range slices.SortedFunc(maps.Keys(counts), func(a, b Request) int {
		return cmp.Or(strings.Compare(a.Resource, b.Resource), strings.Compare(a.Verb, b.Verb), a.Code-b.Code)
	}) {
		all = append(all, call{q.Verb, q.Resource, q.Code, counts[q], q.refused()})
	}
	return all
}
