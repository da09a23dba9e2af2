// Package scorecard runs the default tests of operator-sdk's scorecard. They only read the bundle, so they need no pod.
package scorecard

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/apis/scorecard/v1alpha3"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
)

const (
	program    = "scorecard-test"
	repository = "quay.io/operator-framework/" + program
	// defaultImage is the release whose tests the built-in ones follow.
	defaultImage = repository + ":v1.42.3"
)

// Report holds the tests in the order of their configuration.
type Report struct {
	v1alpha3.TestList
	// Failed says whether a test that ran did not pass.
	Failed bool `json:"-"`
	// NotRun has a warning for each test of another image. Its state is error.
	NotRun []finding.Finding `json:"-"`
}

// List returns the tests with no results.
func (c Config) List() Report {
	r := Report{TestList: v1alpha3.NewTestList()}
	r.Items = make([]v1alpha3.Test, len(c))
	for i, t := range c {
		r.Items[i] = v1alpha3.NewTest()
		r.Items[i].Spec = t.TestConfiguration
	}
	return r
}

// Run runs the tests on a bundle. Files that are no bundle are an error.
func (c Config) Run(s bundle.Source) (Report, error) {
	b, faults := s.Parse()
	if b == nil {
		return Report{}, finding.Invalid(faults)
	}
	r := c.List()
	for i, t := range c {
		var result v1alpha3.TestResult
		if bundle.Repository(t.Image) == repository {
			result = t.run(subject{b, s}, faults)
			r.Failed = r.Failed || result.State != v1alpha3.PassState
		} else {
			why := finding.New(finding.Warning, finding.Config, "the test of image %s was not run: slipway runs only the tests of %s", t.Image, repository).
				At(t.Position).WithFix("run it with operator-sdk, and leave it out here with --selector")
			result = v1alpha3.TestResult{Name: t.Labels["test"], State: v1alpha3.ErrorState, Errors: []string{why.Message}, Suggestions: []string{why.Fix}}
			r.NotRun = append(r.NotRun, why)
		}
		r.Items[i].Status.Results = []v1alpha3.TestResult{result}
	}
	return r, nil
}

func (t Test) run(s subject, faults []finding.Finding) v1alpha3.TestResult {
	i := slices.IndexFunc(builtins, func(b builtin) bool {
		return len(t.Entrypoint) > 1 && path.Base(t.Entrypoint[0]) == program && t.Entrypoint[1] == b.name
	})
	if i < 0 {
		var names []string
		for _, b := range builtins {
			names = append(names, b.name)
		}
		return resultOf("", []finding.Finding{problem(finding.Error, t.Position,
			fmt.Sprintf("write [%s, NAME], with one of %s", program, strings.Join(names, ", ")), "the entrypoint %q is no test of this image", strings.Join(t.Entrypoint, " "))})
	}
	// Upstream's tests all fail on a bundle that they cannot load.
	if len(faults) > 0 {
		return resultOf(builtins[i].name, faults)
	}
	findings, err := builtins[i].run(s)
	result := resultOf(builtins[i].name, append(findings, finding.From(err)...))
	if err != nil {
		result.State = v1alpha3.ErrorState
	}
	return result
}

// resultOf makes errors of the findings that are errors, and suggestions of their fixes and of the rest.
func resultOf(name string, findings []finding.Finding) v1alpha3.TestResult {
	r := v1alpha3.TestResult{Name: name, State: v1alpha3.PassState}
	add := func(list *[]string, text string) {
		if text != "" && !slices.Contains(*list, text) {
			*list = append(*list, text)
		}
	}
	for _, f := range findings {
		text := f.Message
		if f.Position.File != "" {
			text = fmt.Sprintf("%s: %s", f.Position, text)
		}
		if f.Severity == finding.Error {
			r.State = v1alpha3.FailState
			add(&r.Errors, text)
			add(&r.Suggestions, f.Fix)
		} else {
			add(&r.Suggestions, strings.TrimSuffix(text+": "+f.Fix, ": "))
		}
	}
	return r
}
