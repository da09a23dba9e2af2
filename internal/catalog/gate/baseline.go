package gate

import (
	"cmp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// Baseline has the findings in what is published already, which no submission is to fail for.
type Baseline map[acceptance]bool

// acceptance names a finding by what stays when lines move.
type acceptance struct {
	Package string       `json:"package"`
	Bundle  string       `json:"bundle,omitempty"`
	Rule    finding.Rule `json:"rule"`
	Message string       `json:"message"`
}

type baselineFile struct {
	FormatVersion int          `json:"formatVersion"`
	Accepted      []acceptance `json:"accepted"`
}

const formatVersion = 1

// keyOf leaves out the message for a bundle, which never changes, so that a later slipway may word its faults anew.
func keyOf(a acceptance) acceptance {
	if a.Bundle != "" {
		a.Message = ""
	}
	return a
}

func (b Baseline) accepts(pkg string, f finding.Finding) bool {
	return b[keyOf(acceptance{pkg, f.Bundle, f.Rule, f.Message})]
}

// ReadBaseline reads a file that BaselineOf has made.
func ReadBaseline(file string) (Baseline, error) {
	document, err := manifest.ReadOne(file)
	if err != nil {
		return nil, err
	}
	const fix = "write it anew with `slipway catalog check --write-baseline`"
	var saved baselineFile
	if err := document.DecodeStrict(finding.Config, &saved, fix); err != nil {
		return nil, err
	}
	switch {
	case saved.FormatVersion > formatVersion:
		return nil, finding.Reject(finding.Config, document.At("formatVersion"), "a newer slipway has written this baseline", "upgrade slipway")
	case saved.FormatVersion < 1:
		return nil, finding.Reject(finding.Config, document.At(), "this is no baseline: it has no formatVersion", fix)
	}
	baseline := Baseline{}
	for _, a := range saved.Accepted {
		baseline[keyOf(a)] = true
	}
	return baseline, nil
}

// BaselineOf returns the text of a file that accepts each finding which has failed a check, and how many those are.
func BaselineOf(result *report.Matrix) (text []byte, count int, err error) {
	saved := baselineFile{FormatVersion: formatVersion, Accepted: []acceptance{}}
	for _, run := range result.Runs {
		for _, f := range run.Findings {
			if f.Severity == finding.Error || f.Severity == run.FailOn {
				saved.Accepted = append(saved.Accepted, acceptance{run.Package, f.Bundle, f.Rule, f.Message})
			}
		}
	}
	slices.SortFunc(saved.Accepted, func(a, b acceptance) int {
		return cmp.Or(strings.Compare(a.Package, b.Package), strings.Compare(a.Bundle, b.Bundle), cmp.Compare(a.Rule, b.Rule), strings.Compare(a.Message, b.Message))
	})
	saved.Accepted = slices.Compact(saved.Accepted)
	text, err = yaml.Marshal(saved)
	return text, len(saved.Accepted), err
}
