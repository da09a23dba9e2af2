package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"sigs.k8s.io/kustomize/kyaml/kio"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/builtin"
	"github.com/slipway-dev/slipway/internal/fn/krm"
	"github.com/slipway-dev/slipway/internal/fn/pipeline"
)

func newFnSourceCommand(s streams) *cobra.Command {
	var f functionFlags
	var r runnerFlags
	var list krm.List
	cmd := &cobra.Command{
		Use: "source [DIR...] [-- key=value...]", Short: "Print directories, or what a function generates, as a ResourceList",
		Example: "  slipway fn source app\n  slipway fn source --script generate.ts -- name=web | slipway fn sink app",
	}
	output := choiceFlag(cmd, "output", "o", "a ResourceList, or plain YAML as a `stream`", "stdout", "unwrap")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dirs, err := f.settle(cmd, args, &r)
		if err != nil {
			return err
		} else if list.Kind != kio.ResourceListKind && list.Kind != "List" && list.Kind != "" {
			return errors.New("--wrap-kind must be ResourceList, List or empty")
		}
		if len(dirs) == 0 && f.String() == "" {
			dirs = []string{"."}
		}
		return r.run(s, func(run *pipeline.Run) error {
			for _, dir := range dirs {
				in, err := readInput(s, dir, true)
				if err != nil {
					return err
				}
				list.Items = append(list.Items, in.Items...)
			}
			if f.String() != "" {
				list.Items, err = f.apply(cmd.Context(), run, list)
			} else {
				err = f.readConfig()
				list.Config = f.Config
			}
			if err != nil {
				return err
			} else if *output == "unwrap" {
				return s.printBytes(krm.Unwrapped(list.Items))
			}
			return s.printBytes(list.Encode())
		})
	}
	flags := cmd.Flags()
	f.add(flags)
	flags.StringVar(&list.Kind, "wrap-kind", kio.ResourceListKind, "the list's `kind`")
	flags.StringVar(&list.APIVersion, "wrap-version", kio.ResourceListAPIVersion, "the list's API `version`")
	r.add(flags, builtin.Catalog)
	return cmd
}

func newFnSinkCommand(s streams) *cobra.Command {
	var to krm.Sink
	cmd := &cobra.Command{
		Use: "sink [DIR]", Short: "Write the objects of the standard input to their files",
		Long:    "Sink writes each object to the file that its annotation names. The file's other objects stay,\nand no file is deleted. With no DIR it prints plain YAML.",
		Example: "  slipway fn source app | my-function | slipway fn sink app",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			return s.do(func(out *progress) error {
				if len(args) > 0 {
					to.Dir = args[0]
					to.Watch()
				}
				in, err := readInput(s, "-", true)
				switch {
				case err != nil:
					return err
				case in.Kind == "" && len(in.Items) == 0:
					return finding.Reject(finding.Function, finding.Position{File: "stdin"}, "the input is empty", "see why the command before this one wrote nothing")
				case len(args) == 0:
					return s.printBytes(krm.Unwrapped(in.Items))
				}
				return sink(s, out, to, in.Items)
			})
		},
	}
	cmd.Flags().BoolVar(&to.Prune, "prune", false, "remove from each file that is written the objects that the input lacks")
	return cmd
}
