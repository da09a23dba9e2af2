package report

import (
	"encoding/xml"
	"io"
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
func (r *Report) WriteJUnit(w io.Writer) error {
	suite := junitSuite{Name: "slipway rehearse " + r.subject(), Time: r.Seconds}
	for _, s := range r.Stages {
		c := junitCase{Name: s.title(), Class: r.Package, Time: s.Seconds}
		switch s.Status {
		case Failed:
			var errors strings.Builder
			for _, f := range r.Findings {
				if f.Stage == s.Name && f.Severity == finding.Error {
					errors.WriteString(Text(f))
				}
			}
			c.Failure = &junitOutcome{Printable(s.Reason), errors.String()}
			suite.Failures++
		case Skipped:
			c.Skipped = &junitOutcome{Message: Printable(s.Reason)}
			suite.Skipped++
		case Passed:
		}
		suite.Cases = append(suite.Cases, c)
	}
	var text strings.Builder
	if err := r.WriteText(&text); err != nil {
		return err
	}
	verdict := junitCase{Name: "verdict", Class: r.Package, Output: text.String()}
	switch outcome := (&junitOutcome{Message: Printable(r.summary())}); r.Verdict {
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
	data, err := xml.MarshalIndent(struct {
		XMLName xml.Name   `xml:"testsuites"`
		Suite   junitSuite `xml:"testsuite"`
	}{Suite: suite}, "", "  ")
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
	return strings.TrimSpace(title + " " + s.InstallMode)
}
