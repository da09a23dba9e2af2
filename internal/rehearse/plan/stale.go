package plan

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/bundle/drift"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/pipeline"
	"github.com/slipway-dev/slipway/internal/host/gotool"
	"github.com/slipway-dev/slipway/internal/project/codegen"
	"github.com/slipway-dev/slipway/internal/project/postedit"
)

// CompareWithConfig warns where a committed bundle lags config/. Broken YAML there is an error, as is
// a pipeline that fails, since the next `make bundle` would fail on it.
func (r *Release) CompareWithConfig(ctx context.Context) ([]finding.Finding, error) {
	if !r.HasSource() || r.rendered != nil || !r.Project.Has("config") {
		return nil, nil
	}
	findings, err := r.compareWithConfig(ctx)
	if invalid := finding.From(err); len(invalid) > 0 && !slices.Contains([]finding.Rule{finding.Syntax, finding.Function, finding.Script}, invalid[0].Rule) {
		return []finding.Finding{finding.New(finding.Info, finding.Stale, "the bundle was not compared with config/: %s", invalid[0].Message).At(invalid[0].Position)}, nil
	}
	return findings, err
}

func (r *Release) compareWithConfig(ctx context.Context) (_ []finding.Finding, err error) {
	rendered, err := pipeline.Render(ctx, r.Project)
	if err != nil {
		return nil, err
	}
	r.rendered = rendered
	generated, _, err := bundle.Generate(rendered.Objects, r.bundleOptions(r.shipped.Package()).Like(r.shipped))
	if err != nil {
		return nil, err
	}
	generated, err = generated.WithPostEdits(r.shipped, postedit.After(postedit.OperatorSDK, r.Project.Dir))
	if err != nil {
		return nil, err
	}
	stale, err := drift.FromConfig(r.shipped, generated)
	return append(stale, slices.DeleteFunc(rendered.Notes, func(f finding.Finding) bool { return f.Rule != finding.Function })...), err
}

// CompareWithSource warns where committed CRDs and roles lag the Go source's markers.
func (r *Release) CompareWithSource(ctx context.Context, scratch string) []finding.Finding {
	settings := r.Project.Config.Generators
	if settings.Disabled || !r.HasSource() {
		return nil
	}
	committed := r.shipped.Objects
	if r.rendered != nil {
		committed = drift.AsWritten(r.rendered.Objects)
	}
	paths := settings.Paths
	if len(paths) == 0 {
		paths = r.markerPaths()
	}
	generated, err := codegen.Manifests(ctx, gotool.Module{Dir: r.Project.Dir, Scratch: scratch}, paths...)
	var findings []finding.Finding
	if err == nil {
		generated = drift.WithEdits(committed, generated, postedit.After(postedit.ControllerGen, r.Project.Dir))
		findings, err = drift.FromSource(committed, generated)
	}
	if err != nil && ctx.Err() == nil {
		message, _, _ := strings.Cut(err.Error(), "\n")
		return []finding.Finding{finding.New(finding.Info, finding.Stale, "the manifests were not compared with the Go source: %s", message).
			WithFix("set generators.paths in slipway.yaml, or generators.disabled")}
	}
	return findings
}

// markerPaths are the project's own packages, by import path: "./..." would take in every
// module below it too, such as tools and examples. API modules that it splits off are among them.
func (r *Release) markerPaths() []string {
	prefix := r.Project.Module + filepath.ToSlash(strings.TrimPrefix(r.Project.Dir, r.Project.ModuleDir))
	return []string{prefix + "/..."}
}
