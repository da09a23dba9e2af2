package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/finding/redact"
	"github.com/slipway-dev/slipway/internal/fn/krm"
)

// Outcome is how one step ended, as kpt records it.
type Outcome struct {
	Image    string       `yaml:"image,omitempty"`
	Exec     string       `yaml:"exec,omitempty"`
	Stderr   string       `yaml:"stderr,omitempty"`
	ExitCode int          `yaml:"exitCode"`
	Results  []krm.Result `yaml:"results,omitempty"`

	step Step
}

// ResultList returns the log as kpt's results.yaml.
func (r *Run) ResultList() ([]byte, error) {
	list := struct {
		yaml.ResourceMeta `yaml:",inline"`
		ExitCode          int       `yaml:"exitCode"`
		Items             []Outcome `yaml:"items,omitempty"`
	}{}
	list.APIVersion, list.Kind, list.Name = "kpt.dev/v1", "FunctionResultList", "fnresults"
	for _, o := range r.Log {
		list.ExitCode = max(list.ExitCode, min(o.ExitCode, 1))
		list.Items = append(list.Items, o.redacted())
	}
	return yaml.MarshalWithOptions(list, &yaml.EncoderOptions{SeqIndent: yaml.WideSequenceStyle})
}

// redacted returns a copy that quotes no secret.
func (o Outcome) redacted() Outcome {
	o.Stderr = redact.Text(o.Stderr)
	o.Results = slices.Clone(o.Results)
	for i := range o.Results {
		r := &o.Results[i]
		r.Message = redact.Text(r.Message)
		if r.Field != nil {
			r.Field = &krm.ResultField{Path: r.Field.Path, Current: redactValue(r.Field.Current), Proposed: redactValue(r.Field.Proposed)}
		}
	}
	return o
}

// redactValue returns a field's value as it is, or as text with masks if it holds a secret.
func redactValue(value any) any {
	text := fmt.Sprint(value)
	if hidden := redact.Text(text); hidden != text {
		return hidden
	}
	return value
}

// Results returns what all the functions have said.
func (r *Run) Results() (all []krm.Result) {
	for _, o := range r.Log {
		all = append(all, o.Results...)
	}
	return all
}

// The most results of one function that are shown, of those at error level and of the others.
const maxErrors, maxNotes = 200, 20

// notes returns what a function that has passed has to say. Only its exit code decides, so nothing here is an error.
func (o Outcome) notes(items []krm.Item) []finding.Finding {
	notes := o.findings(items, finding.Info)
	for i, f := range notes {
		if f.Severity == finding.Error {
			notes[i].Severity = finding.Warning
		}
	}
	if o.Stderr != "" {
		notes = append(notes, finding.New(finding.Info, finding.Function, "%s wrote to standard error", o.step.title()).WithEvidence(lastLines(o.Stderr)))
	}
	return notes
}

// explain returns the error of a step that has failed, with its results.
func (o Outcome) explain(err error, items []krm.Item) error {
	findings := finding.Invalid(o.findings(items, finding.Error))
	summary := finding.New(finding.Error, finding.Function, "%s failed with %v", o.step.title(), err).At(o.step.Pos).WithEvidence(lastLines(o.Stderr))
	switch own := finding.From(err); {
	case errors.As(err, &krm.Failure{}):
		return append(findings, summary.WithFix("correct what it reports, or its config"))
	case own == nil:
		return errors.Join(fmt.Errorf("running %s: %w", o.step.title(), err), errorOf(lastLines(o.Stderr)))
	default:
		for _, f := range own {
			if f.Position.File == krm.OutputName {
				f.Message = fmt.Sprintf("its output cannot be used: %s", f.Message)
				if f.Position.Line > 0 {
					f.Message += fmt.Sprintf(" (line %d)", f.Position.Line)
				}
				f.Fix, f.Position = "have it write only a ResourceList to standard output, and anything else to standard error", finding.Position{}
			}
			if f.Position.File == "" || f.Position == o.step.Pos {
				f.Message, f.Position = o.step.title()+": "+f.Message, o.step.Pos
			}
			findings = append(findings, f.WithEvidence(f.Evidence, summary.Evidence))
		}
		return findings
	}
}

func errorOf(text string) error {
	if text == "" {
		return nil
	}
	return errors.New(text)
}

func lastLines(text string) string {
	lines := strings.Split(text, "\n")
	return strings.Join(lines[max(0, len(lines)-40):], "\n")
}

// findings returns the results that are shown. fallback is the severity of one that has none.
func (o Outcome) findings(items []krm.Item, fallback finding.Severity) (findings []finding.Finding) {
	errorRoom, noteRoom, left := maxErrors, maxNotes, 0
	for _, r := range o.Results {
		if !slices.Contains([]finding.Severity{finding.Error, finding.Warning, finding.Info}, r.Severity) {
			r.Severity = fallback
		}
		room := &noteRoom
		if r.Severity == finding.Error {
			room = &errorRoom
		}
		if *room == 0 {
			left++
			continue
		}
		*room--
		findings = append(findings, findingOf(r, items))
	}
	if left > 0 {
		findings = append(findings, finding.New(finding.Info, finding.Function, "%s has %d more results, which --results-dir saves", o.step.title(), left))
	}
	return findings
}

// findingOf places a result at the line that it is about.
func findingOf(r krm.Result, items []krm.Item) finding.Finding {
	f, field := finding.New(r.Severity, finding.Function, "%s", r.Message), cmp.Or(r.Field, &krm.ResultField{})
	var about []string
	if r.Ref != nil {
		about = append(about, strings.TrimSpace(r.Ref.Kind+" "+r.Ref.Name))
	}
	if field.Path != "" {
		about = append(about, field.Path)
	}
	if about != nil {
		f.Message = strings.Join(about, ", ") + ": " + f.Message
	}
	if field.Proposed != nil {
		f = f.WithFix("set it to %v", field.Proposed)
	}
	if i := slices.IndexFunc(items, func(item krm.Item) bool { return isAbout(r, item) }); i >= 0 {
		f.Position = items[i].Source.AtField(field.Path)
	}
	return f.At(cmp.Or(r.Pos, f.Position))
}

func isAbout(r krm.Result, item krm.Item) bool {
	if r.File != nil && r.File.Path != "" && item.Path != "" {
		return r.File.Path == item.Path && (r.Ref == nil && r.File.Index == item.Index || r.Ref != nil && r.Ref.Kind == item.GetKind() && r.Ref.Name == item.GetName())
	}
	return r.Ref != nil && r.Ref.Kind == item.GetKind() && r.Ref.Name == item.GetName() && (r.Ref.Namespace == "" || r.Ref.Namespace == item.GetNamespace())
}
