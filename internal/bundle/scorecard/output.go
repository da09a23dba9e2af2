package scorecard

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/operator-framework/api/pkg/apis/scorecard/v1alpha3"
)

// Text is the report as operator-sdk prints it.
func (r Report) Text() string {
	if len(r.Items) == 0 {
		return "0 tests selected\n"
	}
	var text strings.Builder
	for _, t := range r.Items {
		lines := strings.Split(t.MarshalText(), "\n")
		first := slices.Index(lines, "Labels:") + 1
		slices.Sort(lines[first:][:len(t.Spec.Labels)]) // they come in a map's order
		text.WriteString(strings.Join(lines, "\n") + "\n")
	}
	return text.String()
}

type xunitSuite struct {
	Name       string          `xml:"name,attr"`
	Tests      int             `xml:"tests,attr"`
	Skipped    int             `xml:"skipped,attr"`
	Failures   int             `xml:"failures,attr"`
	Errors     int             `xml:"errors,attr"`
	Properties []xunitProperty `xml:"properties>property"`
	Cases      []xunitCase     `xml:"testcase"`
}

type xunitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type xunitCase struct {
	Name    string        `xml:"name,attr"`
	Time    time.Time     `xml:"time,attr"`
	Log     string        `xml:"system-out"`
	Failure *xunitProblem `xml:"failure"`
	Error   *xunitProblem `xml:"error"`
}

type xunitProblem struct {
	Type string `xml:"type,attr"`
	Text string `xml:",chardata"`
}

// XUnit is the report in operator-sdk's XML, with a suite for each test.
func (r Report) XUnit() (string, error) {
	root := struct {
		XMLName xml.Name     `xml:"testsuites"`
		Name    string       `xml:"name,attr"`
		Suites  []xunitSuite `xml:"testsuite"`
	}{Name: "scorecard"}
	for i, t := range r.Items {
		suite := xunitSuite{Name: cmp.Or(t.Spec.Labels["test"], fmt.Sprintf("testsuite-%03d", i+1)), Tests: len(t.Status.Results)}
		suite.Properties = []xunitProperty{{"spec.image", t.Spec.Image}, {"spec.entrypoint", strings.Join(t.Spec.Entrypoint, " ")}, {"labels.test", suite.Name}}
		if phase, ok := t.Spec.Labels["cluster-phase"]; ok {
			suite.Properties = append(suite.Properties, xunitProperty{"labels.cluster-phase", phase})
		}
		for _, result := range t.Status.Results {
			c := xunitCase{Name: result.Name, Time: result.CreationTimestamp.Time, Log: result.Log}
			switch text := strings.Join(result.Errors, "\n"); result.State {
			case v1alpha3.FailState:
				c.Failure = &xunitProblem{"failure", text}
				suite.Failures++
			case v1alpha3.ErrorState:
				c.Error = &xunitProblem{"error", text}
				suite.Errors++
			}
			suite.Cases = append(suite.Cases, c)
		}
		root.Suites = append(root.Suites, suite)
	}
	text, err := xml.MarshalIndent(root, "", "  ")
	return string(text) + "\n", err
}
