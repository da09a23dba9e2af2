package generate

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/bundle/base"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/codegen"
	"github.com/slipway-dev/slipway/internal/project/gitrepo"
)

// RefuseIgnored returns an error for each file of a bundle's image that git ignores, unless the project
// names it as meant. What is kept out of git is mostly a secret, and a bundle is published.
func RefuseIgnored(p *project.Project, source bundle.Source) error {
	// A pattern that takes in these says only that the project does not commit its bundle.
	always := []string{source.Path(bundle.AnnotationsFile), source.Path(bundle.ScorecardFile)}
	var files []string
	for _, name := range slices.Sorted(maps.Keys(source.Files)) {
		if strings.HasSuffix(name, ".clusterserviceversion.yaml") {
			always = append(always, source.Path(name))
		}
		if bundle.IsContent(name) || strings.HasPrefix(name, "tests/") {
			files = append(files, source.Path(name))
		}
	}
	return finding.Errors(ignoredAmong(p, files, always...))
}

// refuseIgnoredInputs is RefuseIgnored for the files that a bundle is made from.
func (j *job) refuseIgnoredInputs(ctx context.Context, rendered *project.Rendered) error {
	p := j.project
	files := slices.Clone(rendered.Files)
	for _, o := range rendered.Objects {
		files = append(files, o.Source.Pos.File)
	}
	for _, function := range p.Config.Pipeline.Mutators {
		for _, name := range append([]string{function.ConfigPath}, function.Files...) {
			files = append(files, p.Path(name))
		}
	}
	slices.Sort(files)
	files = slices.DeleteFunc(slices.Compact(files), func(file string) bool {
		info, err := os.Stat(file)
		return err != nil || info.IsDir()
	})
	refusals := ignoredAmong(p, files)
	if len(refusals) == 0 {
		return nil
	}
	// A project need not commit what is generated.
	generated := []string{p.Path(base.File(base.Dir, j.Package))}
	if !p.Config.Generators.Disabled && p.ModuleDir != "" {
		if result, err := codegen.Generate(ctx, p, codegen.ManifestsOnly); err == nil {
			generated = append(generated, result.Outputs...)
		}
	}
	return finding.Errors(slices.DeleteFunc(refusals, func(f finding.Finding) bool {
		return slices.ContainsFunc(generated, func(file string) bool { return gitrepo.Real(file) == f.Position.File })
	}))
}

// refuseIgnoredBehindPipe looks into config/ if the given manifests hold a Secret or a ConfigMap that
// config/ gives too, since a pipe does not say which files kustomize read.
func (j *job) refuseIgnoredBehindPipe(ctx context.Context) error {
	objects := slices.Concat(manifest.OfKind(j.Generated.Objects, "Secret"), manifest.OfKind(j.Generated.Objects, "ConfigMap"))
	if len(objects) == 0 {
		return nil
	}
	rendered, err := j.project.Render(ctx)
	if err != nil {
		return ctx.Err() // the manifests came from elsewhere
	}
	for _, o := range rendered.Objects {
		isGiven := slices.ContainsFunc(objects, func(given manifest.Object) bool { return given.String() == o.String() })
		if isGiven {
			return j.refuseIgnoredInputs(ctx, rendered)
		}
	}
	return nil
}

// ignoredAmong passes over the patterns that match one of the files in despite.
func ignoredAmong(p *project.Project, files []string, despite ...string) []finding.Finding {
	root := filepath.Dir(gitrepo.Real(p.Path(project.ConfigFile)))
	var allowed gitrepo.Patterns
	for _, text := range p.Config.Manifests.AllowIgnored {
		allowed = append(allowed, gitrepo.Pattern{Text: strings.TrimPrefix(text, "./"), Dir: root})
	}
	var ignores gitrepo.Ignores
	var refusals []finding.Finding
	for _, file := range files {
		file = gitrepo.Real(file)
		pattern, ignored := ignores.Why(file, despite...)
		if target, err := filepath.EvalSymlinks(file); !ignored && err == nil && target != file {
			pattern, ignored = ignores.Why(target, despite...)
		}
		name := relative(root, file)
		_, isAllowed := allowed.Match(file)
		// No pattern reaches above the project, so a file there is named by its path.
		if !ignored || isAllowed || slices.Contains(p.Config.Manifests.AllowIgnored, name) {
			continue
		}
		refusal := finding.New(finding.Error, finding.Bundle, "git ignores this file, but it would be published in the bundle").
			At(finding.Position{File: file}).
			WithEvidence(finding.Relative(pattern.At.String())+": "+pattern.Text).
			WithFix("keep it out of the bundle; or, if it is meant for all to read, list %s under manifests.allowIgnored in slipway.yaml", name)
		if !slices.ContainsFunc(refusals, func(f finding.Finding) bool { return f.Position == refusal.Position }) {
			refusals = append(refusals, refusal)
		}
	}
	return refusals
}
