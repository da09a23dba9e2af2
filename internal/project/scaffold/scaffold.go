// Package scaffold starts and extends projects with kubebuilder's own plugins, and adds what OLM
// and slipway need. That addition is no plugin in PROJECT, so upstream kubebuilder can carry on.
package scaffold

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/finding/progress"
	"github.com/slipway-dev/slipway/internal/host/gotool"
	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/codegen"
)

// Request is one kubebuilder command.
type Request struct {
	Dir string
	// Command is init, create api, create webhook or edit.
	Command string
	// Flags are kubebuilder's, by name.
	Flags map[string]string
	// Generate has the generators run afterwards.
	Generate bool
}

// DeploysImage reports whether the request is for kubebuilder's deploy-image plugin.
func (r Request) DeploysImage() bool { return strings.Contains(r.Flags["plugins"], "deploy-image") }

func (r Request) args() []string {
	args := strings.Fields(r.Command)
	for _, name := range slices.Sorted(maps.Keys(r.Flags)) {
		args = append(args, "--"+name+"="+r.Flags[name])
	}
	return args
}

// Run carries out a request and returns the files that it wrote. If it fails, it has changed nothing.
func Run(ctx context.Context, r Request, report progress.Reporter) (written []string, err error) {
	if r.Dir, err = filepath.Abs(r.Dir); err != nil {
		return nil, err
	}
	check := checkProject
	if r.Command == "init" {
		check = checkNew
	}
	if err := check(&r); err != nil {
		return nil, err
	}
	scratch, err := workdir.New(ctx, "scaffold")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, scratch.Remove()) }()
	d, err := newDraft(r.Dir, scratch.Path)
	if err != nil {
		return nil, err
	}
	notes, err := d.fill(ctx, r, report)
	if err != nil {
		d.place(finding.From(err))
		return nil, err
	}
	if written, err = d.commit(); err != nil {
		return nil, err
	}
	if manifest.Exists(filepath.Join(r.Dir, "vendor", "modules.txt")) {
		notes = append(notes, finding.New(finding.Warning, finding.Scaffold, "the new code may import packages that vendor/ lacks").WithFix("run `go mod vendor`"))
	}
	report.Note(d.place(notes)...)
	return written, nil
}

func (d *draft) fill(ctx context.Context, r Request, report progress.Reporter) (notes []finding.Finding, err error) {
	if err := report.Do("Scaffolding", func(func(string)) error {
		// kubebuilder insists on a file that many projects delete.
		if _, has := d.before[e2eFile]; !has && r.Command == "create webhook" {
			if err := d.write(e2eFile, []byte("package e2e\n")); err != nil {
				return err
			}
			defer os.Remove(d.path(e2eFile))
		}
		if notes, err = runKubebuilder(ctx, d.dir, r.args()); err != nil {
			return err
		}
		if err := d.restoreComments(); err != nil {
			return err
		}
		more, err := d.complete(r)
		notes = append(notes, more...)
		return err
	}); err != nil {
		return nil, err
	}
	if err := report.Do("Updating go.mod", func(func(string)) error { return d.tidy(ctx, r.Flags["external-api-module"]) }); err != nil {
		return nil, err
	}
	if !r.Generate {
		return notes, nil
	}
	return notes, report.Do("Generating code and manifests", func(func(string)) error {
		more, err := d.generate(ctx)
		notes = append(notes, more...)
		return err
	})
}

func (d *draft) tidy(ctx context.Context, external string) error {
	module, commands := gotool.Module{Dir: d.dir}, [][]string{{"mod", "tidy"}}
	if external != "" {
		commands = slices.Insert(commands, 0, []string{"get", "--", external})
	}
	for _, args := range commands {
		if output, err := module.Plain(ctx, args...).CombinedOutput(); err != nil {
			return module.Explain(ctx, err, string(output))
		}
	}
	return nil
}

// generate writes the code, and the manifests too unless the project has another generator for
// them, or is not ready: a kind's second version, say, needs one of them marked for storage.
func (d *draft) generate(ctx context.Context) ([]finding.Finding, error) {
	p, err := project.Load(d.dir)
	if err != nil {
		return nil, err
	}
	var notes []finding.Finding
	if !codegen.UsesControllerGen(p) {
		result, err := codegen.Generate(ctx, p, codegen.Everything)
		switch {
		case err == nil && !result.LosesRules:
			return result.Warnings, result.Write()
		case err == nil:
			notes = result.Warnings
		case finding.From(err) == nil:
			return nil, err
		}
		notes = append(notes, finding.From(err)...)
		for i := range notes {
			notes[i].Severity = finding.Warning
		}
	}
	notes = append(notes, finding.New(finding.Info, finding.Generate, "the manifests have not been generated").WithFix("run `slipway generate`"))
	result, err := codegen.Generate(ctx, p, codegen.Code)
	if err != nil {
		return nil, err
	}
	return notes, result.Write()
}
