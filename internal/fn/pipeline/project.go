package pipeline

import (
	"context"
	"slices"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/krm"
	"github.com/slipway-dev/slipway/internal/fn/runner"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
)

type runnerKey struct{}

// WithRunner returns a context in which Shape has what the user allows. In any other, no executable runs.
func WithRunner(ctx context.Context, r runner.Runner) context.Context {
	return context.WithValue(ctx, runnerKey{}, r)
}

// AllowsExec reports whether the user lets slipway.yaml run executables.
func AllowsExec(ctx context.Context) bool {
	r, _ := ctx.Value(runnerKey{}).(runner.Runner)
	return r.AllowExec
}

// Shape returns a project's manifests as the pipeline of its slipway.yaml leaves them, and the functions' warnings.
func Shape(ctx context.Context, p *project.Project, objects []manifest.Object) ([]manifest.Object, []finding.Finding, error) {
	steps, err := projectSteps(p.Config.Pipeline)
	if err != nil || steps == nil {
		return objects, nil, err
	}
	var notes Notes
	r := Run{Reporter: &notes}
	r.Runner, _ = ctx.Value(runnerKey{}).(runner.Runner)
	items := make([]krm.Item, len(objects))
	for i, o := range objects {
		if items[i], err = krm.FromObject(o); err != nil {
			return nil, nil, err
		}
	}
	for _, s := range steps {
		if items, err = r.Apply(ctx, s, items); err != nil {
			return nil, nil, err
		}
		for i := range items {
			if items[i].Path = ""; items[i].Source.Pos.File == "" { // findings about it point at what made it
				items[i].Source.Pos = s.Pos
			}
		}
	}
	objects = nil
	for _, item := range slices.DeleteFunc(items, krm.Item.IsLocal) {
		o, err := item.Object()
		if err != nil {
			return nil, nil, err
		}
		objects = append(objects, o)
	}
	return objects, slices.DeleteFunc(notes, func(f finding.Finding) bool { return f.Severity == finding.Info }), nil
}

func projectSteps(p project.Pipeline) (steps []Step, err error) {
	if len(p.Mutators)+len(p.Validators) == 0 {
		return nil, nil
	}
	root, err := krm.Parse(string(p.Source.Text()))
	if err != nil {
		return nil, finding.Reject(finding.Function, p.Source.At("pipeline"), "the file cannot be used: "+err.Error(), "correct the YAML")
	}
	err = entries(p.Source, root, p.Pipeline, func(f project.Function, d declared) error {
		d.Entry, d.script = f.Entry, f.Script
		s, err := d.step()
		if err != nil {
			return err
		}
		if s.Config, err = WithFiles(s.Config, s.Dir, f.Files); err != nil {
			return d.reject("files", err.Error(), "name text files, relative to the project")
		}
		steps = append(steps, s)
		return nil
	})
	return steps, err
}

// Notes is a reporter that shows no steps, and keeps the findings.
type Notes []finding.Finding

func (n *Notes) Do(_ string, run func(func(string)) error) error { return run(func(string) {}) }
func (n *Notes) Note(findings ...finding.Finding)                { *n = append(*n, findings...) }

// Render is the project's own Render, followed by Shape.
func Render(ctx context.Context, p *project.Project) (*project.Rendered, error) {
	r, err := p.Render(ctx)
	if err != nil {
		return nil, err
	}
	var notes []finding.Finding
	r.Objects, notes, err = Shape(ctx, p, r.Objects)
	r.Notes = append(r.Notes, notes...)
	return r, err
}
