package report

import (
	"encoding/xml"
	"io"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
)

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Time     float64     `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    float64       `xml:"time,attr"`
	Failure *junitOutcome `xml:"failure"`
	Error   *junitOutcome `xml:"error"`
	Skipped *junitOutcome `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitOutcome struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes a test case for each stage, and one for the verdict. That is an error if it is Incomplete, so that no CI shows it as green.
func (r *Report) WriteJUnit(w io.Writer) error { return writeSuites(w, r.suite(r.subject())) }

// WriteJUnit writes a suite for each run, and one for the verdict of them all.
func (m *Matrix) WriteJUnit(w io.Writer) error {
	var suites []junitSuite
	for _, run := range m.Runs {
		suites = append(suites, run.suite(run.Name))
	}
	whole := junitSuite{Name: "slipway rehearse"}
	whole.conclude(junitCase{Name: "verdict", Class: "matrix"}, m.Verdict, m.summary())
	return writeSuites(w, append(suites, whole)...)
}

func (r *Report) suite(name string) junitSuite {
	suite := junitSuite{Name: "slipway rehearse " + name, Time: r.Seconds}
	for _, s := range r.Stages {
		c := junitCase{Name: s.title(), Class: r.Package, Time: s.Seconds}
		switch s.Status {
		case Failed:
			var text strings.Builder
			for _, f := range r.Findings {
				if f.Stage == s.Name && (f.Via == s.Via || slices.Contains(f.AlsoVia, s.Via)) && f.Severity == finding.Error {
					text.WriteString(Text(f))
				}
			}
			c.Failure = &junitOutcome{Printable(s.Reason), text.String()}
			suite.Failures++
		case Skipped:
			c.Skipped = &junitOutcome{Message: Printable(s.Reason)}
			suite.Skipped++
		case Passed:
		}
		suite.Cases = append(suite.Cases, c)
	}
	suite.conclude(junitCase{Name: "verdict", Class: r.Package, Output: r.text()}, r.Verdict, r.summary())
	return suite
}

func (suite *junitSuite) conclude(verdict junitCase, v Verdict, summary string) {
	switch outcome := (&junitOutcome{Message: Printable(summary)}); v {
	case Fail:
		verdict.Failure = outcome
		suite.Failures++
	case Incomplete:
		verdict.Error = outcome
		suite.Errors++
	case Pass:
	}
	suite.Cases = append(suite.Cases, verdict)
	suite.Tests = len(suite.Cases)
}

func writeSuites(w io.Writer, suites ...junitSuite) error {
	data, err := xml.MarshalIndent(struct {
		XMLName xml.Name     `xml:"testsuites"`
		Suites  []junitSuite `xml:"testsuite"`
	}{Suites: suites}, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+string(data)+"\n")
	}
	return err
}

// title tells the runs of one stage apart.
func (s Stage) title() string {
	title := s.Name
	if s.Version != "" {
		title += " v" + s.Version
	}
	if s.From != "" {
		title += " from v" + s.From
	}
	title = strings.TrimSpace(title + " " + s.InstallMode + s.Values)
	if s.Via != "" && s.Via != "olm" {
		title += " (" + s.Via + ")"
	}
	return title
}
