package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/finding"
	steps "github.com/slipway-dev/slipway/internal/finding/progress"
	"github.com/slipway-dev/slipway/internal/fn/krm"
	"github.com/slipway-dev/slipway/internal/fn/pipeline"
)

// fnInput is what a command's functions start from.
type fnInput struct {
	krm.List
	// pkg is nil for the standard input.
	pkg *krm.Package
}

func readInput(s streams, name string, subpackages bool) (in fnInput, err error) {
	if name == "-" {
		in.List, err = krm.ReadList("stdin", s.In)
	} else if in.pkg, err = krm.Read(name, subpackages); err == nil {
		in.Items = in.pkg.Items
	}
	return in, err
}

// outputFlags say where the functions' items go.
type outputFlags struct {
	output                     string
	dryRun, diff, check, prune bool
}

func (o *outputFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&o.output, "output", "o", "", "stdout for a ResourceList, unwrap for plain YAML, or a new `directory` (default: in place)")
	flags.BoolVar(&o.dryRun, "dry-run", false, "print the objects, each with its path, and write nothing")
	flags.BoolVar(&o.diff, "diff", false, "print how the files would change, and write nothing")
	flags.BoolVar(&o.check, "check", false, "like --diff, and fail if any would")
	flags.BoolVar(&o.prune, "prune", false, "go on even if every file is deleted")
	cmd.MarkFlagsMutuallyExclusive("output", "dry-run", "diff", "check")
}

func (o *outputFlags) settle(input string) error {
	if input == "-" && (o.diff || o.check) {
		return errors.New("--diff and --check compare files, so they need a directory")
	}
	if entries, _ := os.ReadDir(o.output); len(entries) > 0 && o.output != "stdout" && o.output != "unwrap" {
		return fmt.Errorf("--output %s is not empty: name a new directory, or pipe --output stdout into `slipway fn sink`", o.output)
	}
	return nil
}

func (o *outputFlags) write(s streams, run *pipeline.Run, in fnInput, items []krm.Item) error {
	switch {
	case o.output == "stdout":
		list := krm.Wrap(items, nil)
		list.Results = run.Results()
		return s.printBytes(list.Encode())
	case o.output == "unwrap":
		return s.printBytes(krm.Unwrapped(items))
	case o.output != "":
		return sink(s, run.Reporter, krm.Sink{Dir: o.output}, items)
	case in.pkg == nil:
		in.Items, in.Results = items, append(in.Results, run.Results()...)
		return s.printBytes(in.Encode())
	}
	changes, err := in.pkg.Changes(items)
	if err != nil {
		return err
	}
	deleted := slices.DeleteFunc(slices.Sorted(maps.Keys(changes)), func(path string) bool { return changes[path] != nil })
	for _, path := range deleted {
		run.Reporter.Note(finding.New(finding.Warning, finding.Function, "no object is left for this file, so the run deletes it").At(finding.Position{File: path}))
	}
	switch {
	case o.dryRun:
		return s.printBytes(krm.List{Items: items}.Encode())
	case o.diff:
		printDiff(s, changes)
		return nil
	case o.check:
		return checkFiles(s, changes, "run the same command without --check")
	case len(deleted) > 0 && len(deleted) == in.pkg.Files() && !o.prune:
		return finding.Reject(finding.Function, finding.Position{File: in.pkg.Dir}, "the run would delete every file, so nothing was written",
			"have a generator pass its input through, or pass --prune if that is meant")
	}
	return writeFiles(s, changes, false)
}

func sink(s streams, out steps.Reporter, to krm.Sink, items []krm.Item) error {
	changes, kept, err := to.Changes(items)
	if err != nil {
		return err
	}
	for _, item := range kept {
		out.Note(finding.New(finding.Info, finding.Function, "%s is not in the input, and stays", item).At(item.At()).WithFix("pass --prune to remove it"))
	}
	return writeFiles(s, changes, false)
}
