package release

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/codegen"
	"github.com/slipway-dev/slipway/internal/drift"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/gotool"
)

// CompareWithConfig warns where a committed bundle lags config/. Broken YAML there is an error,
// since the next `make bundle` would fail on it.
func (r *Release) CompareWithConfig() ([]finding.Finding, error) {
	if !r.HasSource() || r.rendered != nil || !r.Project.Has("config") {
		return nil, nil
	}
	findings, err := r.compareWithConfig()
	if invalid := finding.From(err); len(invalid) > 0 && invalid[0].Rule != finding.Syntax {
		return []finding.Finding{finding.New(finding.Info, finding.Stale, "the bundle was not compared with config/: %s", invalid[0].Message).At(invalid[0].Position)}, nil
	}
	return findings, err
}

func (r *Release) compareWithConfig() (_ []finding.Finding, err error) {
	rendered, err := r.Project.Render()
	if err != nil {
		return nil, err
	}
	r.rendered = rendered
	generated, _, err := bundle.Generate(rendered.Objects, r.bundleOptions(r.shipped.Package()).Like(r.shipped))
	if err != nil {
		return nil, err
	}
	return drift.FromConfig(r.shipped, generated)
}

// CompareWithSource warns where committed CRDs and roles lag the Go source's markers.
func (r *Release) CompareWithSource(ctx context.Context, scratch string) []finding.Finding {
	settings := r.Project.Config.Generators
	if settings.Disabled || !r.HasSource() {
		return nil
	}
	committed := r.shipped.Objects
	if r.rendered != nil {
		committed = r.rendered.Objects
	}
	paths := settings.Paths
	if len(paths) == 0 {
		paths = r.markerPaths()
	}
	generated, err := codegen.Manifests(ctx, gotool.Module{Dir: r.Project.Dir, Scratch: scratch}, paths...)
	var findings []finding.Finding
	if err == nil {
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
