// Package pipeline finds the functions that files declare, and runs them in order: those of Kptfiles,
// of annotations and of slipway.yaml. It changes items in memory, and writes nothing.
package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/finding/progress"
	"github.com/slipway-dev/slipway/internal/fn/krm"
	"github.com/slipway-dev/slipway/internal/fn/runner"
)

// Step is a function with its config.
type Step struct {
	runner.Spec
	Name string
	// Config may be nil.
	Config *yaml.Node
	krm.Selection
	// Validator has what the function changes thrown away.
	Validator bool
	// Home is where its new items go, relative to the package.
	Home string

	// configPath is the file that Config was read from, relative to the file that declares the step, or "".
	configPath string
	// doubts are warnings about the text of that config.
	doubts []finding.Finding
}

// Configure gives the step a config that was read from a file.
func (s *Step) Configure(config krm.Item) {
	s.Config, s.doubts = config.YNode(), config.Source.CurlyQuotes()
}

// Run is one run of any number of steps.
type Run struct {
	Runner   runner.Runner
	Reporter progress.Reporter
	// Log has an entry for each step that has started.
	Log []Outcome
}

// Apply returns what a step makes of items, which it may change.
func (r *Run) Apply(ctx context.Context, s Step, items []krm.Item) (out []krm.Item, err error) {
	r.Reporter.Note(s.doubts...)
	var stderr tail
	call := krm.Call{Config: s.Config, Selection: s.Selection, Dir: s.Home}
	if call.Function, err = r.Runner.Load(s.Spec, s.Config, &stderr); err != nil {
		return nil, err
	}
	given, selected := items, 0
	if s.Validator {
		given = make([]krm.Item, len(items))
	}
	for i, item := range items {
		if s.Has(item) {
			selected++
		}
		if s.Validator {
			given[i] = item.Copy()
		}
	}
	o := Outcome{Image: s.Image, Exec: cmp.Or(s.Script, strings.Join(s.Exec, " ")), step: s}
	err = r.Reporter.Do(fmt.Sprintf("%s on %s", s.title(), count(selected, "object")), func(func(string)) (err error) {
		out, o.Results, err = call.Apply(ctx, given)
		return err
	})
	failure, failed := errors.AsType[krm.Failure](err)
	if o.Stderr, o.ExitCode = strings.TrimSpace(stderr.String()), failure.Code; err != nil && !failed {
		o.ExitCode = 1
	}
	r.Log = append(r.Log, o)
	if err != nil {
		return nil, o.explain(err, items)
	}
	if selected == 0 && len(s.Selectors) > 0 {
		r.Reporter.Note(finding.New(finding.Warning, finding.Function, "the selectors of %s match no object", s.title()).At(s.Pos).
			WithFix("check their spelling: each field must match exactly"))
	}
	if s.Validator {
		out = items
	}
	r.Reporter.Note(o.notes(out)...)
	return out, nil
}

// ApplyBeside is Apply, but keeps the objects of one file from the function. That is for the file of its own config.
func (r *Run) ApplyBeside(ctx context.Context, s Step, items []krm.Item, file string) ([]krm.Item, error) {
	file, _ = filepath.Abs(file)
	i := slices.IndexFunc(items, func(item krm.Item) bool {
		source, _ := filepath.Abs(item.Source.Pos.File)
		return source == file
	})
	if i < 0 {
		return r.Apply(ctx, s, items)
	}
	config := items[i]
	items, err := r.Apply(ctx, s, slices.Delete(slices.Clone(items), i, i+1))
	return slices.Insert(items, min(i, len(items)), config), err
}

// check returns the error of a step that may not run, so that it is found before any has.
func (r *Run) check(s Step) error {
	_, err := r.Runner.Load(s.Spec, s.Config, io.Discard)
	return err
}

func (s Step) title() string { return cmp.Or(s.Name, s.String()) }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// below runs do on the items in a directory of the package, or on all for ".". The others follow its answer.
func below(dir string, items []krm.Item, do func([]krm.Item) ([]krm.Item, error)) ([]krm.Item, error) {
	var inside, outside []krm.Item
	for _, item := range items {
		if isBelow(dir, item.Path) {
			inside = append(inside, item)
		} else {
			outside = append(outside, item)
		}
	}
	inside, err := do(inside)
	return append(inside, outside...), err
}

func isBelow(dir, path string) bool { return dir == "." || strings.HasPrefix(path, dir+"/") }

// tail keeps the end of what a function writes to standard error.
type tail []byte

func (t *tail) Write(more []byte) (int, error) {
	const most = 64 << 10
	if *t = append(*t, more...); len(*t) > most {
		*t = (*t)[len(*t)-most:]
	}
	return len(more), nil
}

func (t tail) String() string { return strings.ToValidUTF8(string(t), "") }
