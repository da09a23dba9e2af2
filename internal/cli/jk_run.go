package cli

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/slipway-dev/slipway/internal/fn/script"
	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/manifest"
)

const stdinScript = "<stdin>"

// dependency is an entry of --emit-dependencies.
type dependency struct {
	Kind      string `json:"kind"`
	Path      string `json:"path"`
	Specifier string `json:"specifier,omitempty"`
}

func (o *jkOptions) run(ctx context.Context, s streams, source script.Source) error {
	if err := checkTimeout(o.Timeout); err != nil {
		return err
	}
	return s.do(func(out *progress) (err error) {
		if o.Params, err = script.Params(o.parameters); err != nil {
			return err
		}
		if source.Libraries, err = o.unpackLibraries(ctx, out); err != nil {
			return err
		}
		if source.Name == stdinScript {
			text, err := manifest.ReadAll(stdinScript, s.In)
			if err != nil {
				return err
			}
			source.Text = string(text)
		}
		program, imports, err := source.Compile()
		if err != nil {
			return err
		}
		o.Stdin, o.Stdout, o.Stderr = s.In, s.Out, s.Err
		o.ScriptDir, o.Libraries = source.Dir, source.Libraries
		o.InputDir, o.OutputDir = cmp.Or(o.InputDir, source.Dir), cmp.Or(o.OutputDir, ".")
		if o.DryRun {
			return o.printDependencies(ctx, s, program, imports)
		}
		return script.Run(ctx, program, o.Options)
	})
}

func (o *jkOptions) unpackLibraries(ctx context.Context, out *progress) (dirs []string, err error) {
	for _, ref := range o.libraries {
		if o.cache == "" {
			if o.cache, err = workdir.Cache("jk"); err != nil {
				return nil, err
			}
		}
		dir, err := script.Library(ctx, o.remote.noting(out), ref, o.cache)
		if err != nil {
			return nil, err
		}
		dirs = append(dirs, dir)
	}
	return dirs, nil
}

func (o *jkOptions) printDependencies(ctx context.Context, s streams, program script.Program, imports []script.Import) error {
	all := []dependency{}
	for _, p := range o.parameters {
		if file, err := filepath.Abs(p.File); err == nil && p.File != "" {
			all = append(all, dependency{Kind: "parameter-file", Path: file})
		}
	}
	for _, i := range imports {
		all = append(all, dependency{"import-file", i.Path, i.Specifier})
	}
	o.OnRead = func(file string) { all = append(all, dependency{Kind: "read-file", Path: file}) }
	if err := script.Run(ctx, program, o.Options); err != nil {
		return err
	}
	return s.printJSON(all)
}
