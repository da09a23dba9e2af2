package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/krm"
	"github.com/slipway-dev/slipway/internal/fn/pipeline"
)

// starlarkFlags are those with which kpt once named a Starlark program.
var starlarkFlags = []string{"star-path", "star-url", "star-name"}

type fnRunOptions struct {
	functionFlags
	paths               []string
	global, subpackages bool
	execPath            string
}

func newFnRunCommand(s streams) *cobra.Command {
	var f fnRunOptions
	var r runnerFlags
	var o outputFlags
	cmd := &cobra.Command{
		Use: "run [DIR] [-- key=value...]", Short: "Run the functions that annotations declare, on a directory or the standard input",
		Long: `Run finds the objects that have the annotation config.kubernetes.io/function, and runs each
function on the objects in its directory and below, with that object as its config.`,
		Example: "  slipway fn run . --dry-run\n  slipway fn run app --fn-path functions\n  slipway fn run app --image set-labels -- tier=web",
		RunE: func(cmd *cobra.Command, args []string) error {
			args, err := f.settle(cmd, args, &r)
			if err != nil {
				return err
			}
			dir, err := oneDir(args, "-")
			switch {
			case err != nil:
				return err
			case slices.ContainsFunc(starlarkFlags, cmd.Flags().Changed):
				return errors.New("there is no Starlark runtime: run the catalog's starlark image, or write the function as a script")
			case dir == "-" && term.IsTerminal(int(s.In.Fd())):
				return errors.New("name a directory, such as ., or pipe objects in")
			case f.execPath != "" && f.String() != "":
				return errors.New("give only one of --image, --script and --exec-path")
			case f.execPath != "":
				f.Exec = []string{f.execPath}
			case f.String() == "" && (f.Config != nil || f.configFile != "" || f.files != nil):
				return errors.New("a config needs --image, --script or --exec")
			}
			if err := o.settle(dir); err != nil {
				return err
			}
			return r.run(s, func(run *pipeline.Run) error {
				in, err := readInput(s, dir, f.subpackages)
				if err != nil {
					return err
				}
				steps, err := f.steps(run, dir, in)
				if err != nil {
					return err
				}
				items, err := run.RunAll(cmd.Context(), steps, in.Items)
				if err == nil && f.String() != "" {
					items, err = f.apply(cmd.Context(), run, krm.List{Items: items, Config: in.Config})
				}
				if err != nil {
					return err
				}
				return o.write(s, run, in, items)
			})
		},
	}
	flags := cmd.Flags()
	f.add(flags)
	flags.StringVar(&f.execPath, "exec-path", "", "the function as an executable `file`, with --allow-exec")
	flags.StringSliceVar(&f.paths, "fn-path", nil, "take the functions from these `directories`, and run them on all objects")
	flags.BoolVar(&f.global, "global-scope", false, "run each function on all objects")
	flags.BoolVar(&f.subpackages, "include-subpackages", true, "read the directories that have a Kptfile too")
	acceptBools(flags, "enable-star")
	acceptStrings(flags, starlarkFlags...)
	o.add(cmd)
	r.add(flags, "")
	return cmd
}

// steps returns the functions that files declare. One that the flags name turns the search in the input off.
func (f *fnRunOptions) steps(run *pipeline.Run, dir string, in fnInput) (steps []pipeline.Annotated, err error) {
	const fix = "annotate the function's config with config.kubernetes.io/function, or name the function with --image or --script"
	for _, path := range f.paths {
		p, err := krm.Read(path, true)
		if err != nil {
			return nil, err
		}
		found, err := pipeline.Discover(p.Dir, p.Items)
		if err != nil {
			return nil, err
		} else if found == nil {
			return nil, finding.Reject(finding.Function, finding.Position{File: path}, "no object here declares a function", fix)
		}
		for _, s := range found {
			s.Scope, s.Home = ".", ""
			steps = append(steps, s)
		}
	}
	if f.paths == nil && f.String() == "" {
		base, pos := "", finding.Position{File: "stdin"}
		if in.pkg != nil {
			base, pos.File = in.pkg.Dir, dir
		}
		if steps, err = pipeline.Discover(base, in.Items); err != nil {
			return nil, err
		}
		if kptfile, ok := pipeline.Unrendered(in.Items); ok && steps == nil {
			return nil, finding.Reject(finding.Function, kptfile.At("pipeline"), "this pipeline did not run", "use `slipway fn render`")
		} else if ok {
			run.Reporter.Note(finding.New(finding.Warning, finding.Function, "this pipeline does not run with the annotated functions").At(kptfile.At("pipeline")).WithFix("run `slipway fn render` too"))
		} else if steps == nil {
			return nil, finding.Reject(finding.Function, pos, "no object here declares a function", fix)
		}
	}
	for i := range steps {
		s := &steps[i]
		s.Env, s.Mounts = append(s.Env, f.Env...), append(s.Mounts, f.Mounts...)
		if f.global {
			s.Scope = "."
		}
	}
	return steps, nil
}
