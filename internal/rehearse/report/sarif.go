package report

import (
	"cmp"
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/finding/explain"
)

// The part of SARIF 2.1.0 that code-scanning services read.
type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver struct {
				Name  string      `json:"name"`
				Rules []sarifRule `json:"rules"`
			} `json:"driver"`
		} `json:"tool"`
		Invocations []sarifInvocation `json:"invocations"`
		Results     []sarifResult     `json:"results"`
	}
	sarifText struct {
		Text     string `json:"text"`
		Markdown string `json:"markdown,omitempty"`
	}
	sarifRule struct {
		ID    string    `json:"id"`
		Short sarifText `json:"shortDescription"`
		Help  sarifText `json:"help"`
	}
	sarifInvocation struct {
		Successful  bool   `json:"executionSuccessful"`
		Description string `json:"exitCodeDescription"`
	}
	sarifResult struct {
		Rule         string             `json:"ruleId"`
		Level        string             `json:"level"`
		Message      sarifText          `json:"message"`
		Locations    []sarifLocation    `json:"locations"`
		Suppressions []sarifSuppression `json:"suppressions,omitempty"`
	}
	sarifLocation struct {
		Physical struct {
			Artifact struct {
				URI string `json:"uri"`
			} `json:"artifactLocation"`
			Region struct {
				Line   int `json:"startLine"`
				Column int `json:"startColumn,omitempty"`
			} `json:"region,omitzero"`
		} `json:"physicalLocation"`
	}
	sarifSuppression struct {
		Kind          string `json:"kind"`
		Justification string `json:"justification"`
	}
)

var sarifLevels = map[finding.Severity]string{finding.Error: "error", finding.Warning: "warning", finding.Info: "note"}

// WriteSARIF writes the errors, the warnings and the accepted findings.
func (r *Report) WriteSARIF(w io.Writer) error {
	return writeSARIF(w, r.Findings, r.Verdict, r.summary())
}

// WriteSARIF writes those of all runs, each once, since GitHub takes one run of a tool in an upload.
func (m *Matrix) WriteSARIF(w io.Writer) error {
	all := New()
	for _, run := range m.Runs {
		if m.Unit == UnitPackage { // which share none
			all.Findings = append(all.Findings, run.Findings...)
		} else {
			all.Add("", run.Findings...)
		}
	}
	return writeSARIF(w, all.Findings, m.Verdict, m.summary())
}

func writeSARIF(w io.Writer, findings []finding.Finding, verdict Verdict, summary string) error {
	run := sarifRun{Invocations: []sarifInvocation{{verdict != Incomplete, summary}}, Results: []sarifResult{}}
	driver := &run.Tool.Driver
	driver.Name, driver.Rules = "slipway", []sarifRule{}
	for _, f := range findings {
		if f.Severity == finding.Info && f.Accepted == "" {
			continue
		}
		if e, known := explain.Rule(string(f.Rule)); known && !slices.ContainsFunc(driver.Rules, func(rule sarifRule) bool { return rule.ID == e.Rule }) {
			driver.Rules = append(driver.Rules, sarifRule{e.Rule, sarifText{Text: e.Summary}, sarifText{e.String(), e.Markdown()}})
		}
		text := strings.TrimSpace(f.Message + "\n" + f.Evidence)
		if f.Fix != "" {
			text += "\n" + finding.FixLine(f.Fix)
		}
		// Brackets would make a link of a log line.
		text = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`).Replace(Printable(text))
		result := sarifResult{Rule: string(f.Rule), Level: sarifLevels[f.Severity], Message: sarifText{Text: text}, Locations: []sarifLocation{locate(f.Position)}}
		if f.Accepted != "" {
			result.Suppressions = []sarifSuppression{{"external", f.Accepted}}
		}
		run.Results = append(run.Results, result)
	}
	return writeJSON(w, sarifLog{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}})
}

// locate puts a finding with no file at the working directory, since GitHub refuses a result that is nowhere.
func locate(pos finding.Position) (l sarifLocation) {
	uri := url.URL{Path: filepath.ToSlash(cmp.Or(pos.File, "."))}
	if filepath.IsAbs(pos.File) {
		uri.Scheme = "file"
	}
	l.Physical.Artifact.URI = uri.String()
	if pos.Line > 0 {
		l.Physical.Region.Line, l.Physical.Region.Column = pos.Line, pos.Column
	}
	return l
}
