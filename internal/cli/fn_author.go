package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/author"
	"github.com/slipway-dev/slipway/internal/fn/builtin"
	"github.com/slipway-dev/slipway/internal/fn/pipeline"
	"github.com/slipway-dev/slipway/internal/fn/runner"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

func newFnInitCommand(s streams) *cobra.Command {
	cmd := &cobra.Command{
		Use: "init DIR", Short: "Scaffold a function in TypeScript, with a test",
		Example: "  slipway fn init functions/replicas\n  slipway fn init functions/policy --type validator",
		Args:    cobra.ExactArgs(1),
	}
	kind := choiceFlag(cmd, "type", "t", "the `kind` of function", author.Kinds...)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return s.do(func(*progress) error {
			files, err := author.Init(args[0], *kind)
			if err == nil {
				err = writeFiles(s, files, false)
			}
			if err == nil {
				fmt.Fprintln(s.Err, "Try: slipway fn test", report.ShellQuote(args[0]))
			}
			return err
		})
	}
	return cmd
}

func newFnTestCommand(s streams) *cobra.Command {
	var f functionFlags
	var r runnerFlags
	var update bool
	cmd := &cobra.Command{
		Use: "test [DIR...]", Short: "Check functions against input and expected directories",
		Long: `Test runs DIR/function.ts, or the function that the flags name, on the input/ of each directory in
DIR/testdata, with its config.yaml. The files must come out as expected/ has them; or else the function
must fail, and say each line of error.txt. With no function, the input's Kptfile is rendered.`,
		Example: "  slipway fn test functions/*\n  slipway fn test functions/replicas --update",
		RunE: func(cmd *cobra.Command, args []string) error {
			dirs, err := f.settle(cmd, args, &r)
			if err = cmp.Or(err, r.settle()); err != nil {
				return err
			} else if len(dirs) == 0 {
				dirs = []string{"."}
			}
			return s.do(func(out *progress) error {
				if err := f.readConfig(); err != nil {
					return err
				}
				return testFunctions(cmd.Context(), s, out, dirs, f.Step, r.Runner, update)
			})
		},
	}
	cmd.Flags().BoolVar(&update, "update", false, "make what happens the expectation")
	f.add(cmd.Flags())
	r.add(cmd.Flags(), builtin.Catalog)
	hide(cmd.Flags(), "results-dir")
	return cmd
}

// testFunctions goes on after a case that fails, and stops at one that cannot run.
func testFunctions(ctx context.Context, s streams, out *progress, dirs []string, function pipeline.Step, r runner.Runner, update bool) error {
	passed, failed := 0, 0
	for _, dir := range dirs {
		cases, err := author.Cases(dir, function)
		if err != nil {
			return err
		}
		for _, c := range cases {
			err := out.Do(filepath.Clean(c.Dir), func(func(string)) error {
				changes, err := c.Check(ctx, r)
				if update && changes != nil {
					return writeFiles(s, changes, false)
				}
				return err
			})
			switch findings := finding.From(err); {
			case findings != nil:
				out.Note(findings...)
				failed++
			case err != nil:
				return err
			default:
				passed++
			}
		}
	}
	fmt.Fprintf(s.Out, "%d passed, %d failed\n", passed, failed)
	if failed > 0 {
		return exitCode(exitFindings)
	}
	return nil
}

func newFnBuildCommand(s streams) *cobra.Command {
	var given, output string
	var include, names []string
	var push bool
	var remote remoteFlags
	cmd := &cobra.Command{
		Use: "build SCRIPT --image REF", Short: "Build an image that runs a script, into the local store",
		Long:    "Build packs a script and its imports with a small runtime, for slipway, kpt and kustomize.\nThe same files give the same digest, which it prints as REF@DIGEST.",
		Example: "  slipway fn build function.ts --image quay.io/acme/replicas:v1 --push",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if given == "" {
				return errors.New("name the image with --image")
			}
			ref, err := s.tagOr(given, nil, push)
			if err != nil {
				return err
			}
			platforms, err := image.ParsePlatforms(names)
			if err != nil {
				return err
			}
			return s.do(func(out *progress) error {
				var built store.Artifact
				if err := out.Do("Building "+ref.String(), func(detail func(string)) (err error) {
					built, err = author.Build(cmd.Context(), args[0], include, platforms, detail)
					return err
				}); err != nil {
					return err
				}
				if output != "" {
					if err := store.Export(cmd.Context(), output, ref, built); err != nil {
						return err
					}
				}
				return keepImage(cmd.Context(), s, out, remote.get(), ref, built, push)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&given, "image", "", "the image's `reference`")
	flags.BoolVar(&push, "push", false, "push it too")
	flags.StringVar(&output, "output", "", "write it to a tar `file` too, for docker load")
	flags.StringSliceVar(&include, "include", nil, "the `files` and directories beside the script that it reads")
	flags.StringSliceVar(&names, "platform", nil, "the `platforms`, with commas (default: Linux on this processor)")
	remote.add(flags)
	hide(flags, "pull")
	return cmd
}
