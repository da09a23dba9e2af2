package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/krm"
	"github.com/slipway-dev/slipway/internal/fn/pipeline"
	"github.com/slipway-dev/slipway/internal/fn/runner"
)

// functionFlags name one function on the command line.
type functionFlags struct {
	pipeline.Step
	exec, tag, configFile string
	mounts, files         []string
}

func (f *functionFlags) add(flags *pflag.FlagSet) {
	flags.StringVarP(&f.Image, "image", "i", "", "the function's `image`, or the name of a built-in one")
	flags.StringVar(&f.tag, "tag", "", "another `tag` for that image")
	flags.StringVar(&f.Script, "script", "", "the function as a JavaScript or TypeScript `file`")
	flags.StringVar(&f.exec, "exec", "", "the function as a `command`")
	flags.StringVar(&f.configFile, "fn-config", "", "the `file` with its config, in place of key=value after --")
	flags.StringArrayVar(&f.files, "from-file", nil, "put a file's text in its config's data, as `[KEY=]PATH`")
	flags.StringArrayVarP(&f.Env, "env", "e", nil, "a `variable` for it, as NAME=VALUE, or NAME for yours")
	flags.StringArrayVar(&f.mounts, "mount", nil, "what it may read, as type=bind,src=PATH,dst=`PATH`; rw=true lets a container write")
}

// settle checks the flags, and returns the arguments that come before --.
func (f *functionFlags) settle(cmd *cobra.Command, args []string, r *runnerFlags) (_ []string, err error) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		if f.Config, err = pipeline.FromArguments(args[dash:]); err != nil {
			return nil, err
		}
		args = args[:dash]
	}
	switch {
	case len(slices.DeleteFunc([]string{f.Image, f.Script, f.exec}, func(text string) bool { return text == "" })) > 1:
		return nil, errors.New("give only one of --image, --script and --exec")
	case f.Config != nil && f.configFile != "":
		return nil, errors.New("give the config either with --fn-config or after --")
	case f.tag != "" && f.Image == "":
		return nil, errors.New("--tag needs --image")
	case f.tag != "":
		f.Image = pipeline.WithTag(f.Image, f.tag)
	case f.exec != "":
		if f.Exec, err = pipeline.SplitCommand(f.exec); err != nil {
			return nil, err
		}
		r.AllowExec = true // naming it is allowing it, as with kpt
	}
	f.Network = r.AllowNetwork && f.Image != ""
	for _, text := range f.mounts {
		m, err := runner.ParseMount(text)
		if err != nil {
			return nil, fmt.Errorf("--mount %s: %w", text, err)
		}
		f.Mounts = append(f.Mounts, m)
	}
	return args, refuseEmpty(cmd.Flags(), "image", "script", "exec", "fn-config")
}

func (f *functionFlags) readConfig() (err error) {
	if f.configFile != "" {
		item, err := krm.ReadOne(f.configFile)
		if err != nil {
			return err
		}
		f.Configure(item)
	}
	if f.Config, err = pipeline.WithFiles(f.Config, "", f.files); err != nil {
		return finding.Reject(finding.Function, finding.Position{}, "--from-file: "+err.Error(), "name a text file")
	}
	return nil
}

// apply runs the function on a list, whose config it takes if it has none.
func (f *functionFlags) apply(ctx context.Context, run *pipeline.Run, list krm.List) ([]krm.Item, error) {
	if f.Config == nil && f.configFile == "" {
		f.Config = list.Config
	}
	if err := f.readConfig(); err != nil {
		return nil, err
	}
	if f.configFile != "" {
		return run.ApplyBeside(ctx, f.Step, list.Items, f.configFile)
	}
	return run.Apply(ctx, f.Step, list.Items)
}

// oneDir returns the one argument, or else fallback.
func oneDir(args []string, fallback string) (string, error) {
	if len(args) > 1 {
		return "", fmt.Errorf("%q is one argument too many: a function's key=value goes after --", args[1])
	}
	return argAt(args, 0, fallback), nil
}
