package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/catalog/gate"
	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/rehearse"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

func newCatalogCheckCommand(s streams, remote *remoteFlags) *cobra.Command {
	var o gate.Options
	var forms reportFlags
	var run rehearse.Options
	var shard, baseline, newBaseline string
	var runs bool
	cmd := &cobra.Command{
		Use: "check [DIR]", Short: "Check a community repository: each bundle, each upgrade and each graph", Args: cobra.MaximumNArgs(1),
		Long: `Check reads DIR, which is a checkout with operators/NAME/VERSION or one package's directory. It validates
each bundle, compares it with each one that upgrades to it, and looks for users whom the graph strands.
It pulls no image. With --run, it also takes those upgrades through OLM in a sandbox.

` + exitCodesHelp,
		Example: `  # Accept what is published, once
  slipway catalog check --write-baseline baseline.yaml

  # Gate a pull request
  slipway catalog check --since origin/main --baseline baseline.yaml --run`,
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Since, "since", "", "check only what has changed since the branch left this git `ref`")
	flags.StringVar(&baseline, "baseline", "", "accept the findings in this `file`")
	flags.StringVar(&newBaseline, "write-baseline", "", "write each finding that fails the check to this `file`, and print no report")
	flags.BoolVar(&runs, "run", false, "also take each upgrade through OLM")
	flags.BoolVar(&run.Online, "online", false, "with --run, pull the images that pods ask for, so that the operators really run")
	flags.DurationVar(&run.Timeout, "timeout", rehearse.DefaultTimeout, "with --run, the most time for one upgrade")
	flags.StringVar(&shard, "shard", "", "check only this `part` of the packages, such as 2/3")
	failOn := choiceFlag(cmd, "fail-on", "", "the least `severity` that fails the check", "error", "warning")
	forms.add(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		o.Dir, o.FailOnWarning = argAt(args, 0, "."), *failOn == "warning"
		if flags.Changed("shard") {
			o.Shard, o.Shards, err = parseShard(shard)
		}
		switch err = cmp.Or(err, forms.check(cmd), checkTimeout(run.Timeout), refuseEmpty(flags, "since", "baseline", "write-baseline"), refuseDirectory("write-baseline", newBaseline, "baseline.yaml")); {
		case err != nil:
			return err
		case run.Online && !runs:
			return errors.New("--online needs --run")
		case newBaseline != "" && o.Since+baseline+shard != "":
			return errors.New("--write-baseline is about the whole directory, so it does not go with --since, --baseline or --shard")
		}
		var result *report.Matrix
		if err := s.do(func(out *progress) (err error) {
			if baseline != "" {
				if o.Baseline, err = gate.ReadBaseline(baseline); err != nil {
					return err
				}
			}
			if runs {
				run.Remote, o.Run = remote.noting(out), &run
			}
			result, err = gate.Check(cmd.Context(), o, out)
			if err != nil || newBaseline == "" {
				return err
			}
			return writeBaseline(s, newBaseline, result)
		}); err != nil || newBaseline != "" {
			return err
		}
		return forms.write(s, result, result.Verdict)
	}
	return cmd
}

func writeBaseline(s streams, file string, result *report.Matrix) error {
	text, count, err := gate.BaselineOf(result)
	if err == nil {
		err = atomicfile.Write(file, text, 0o644)
	}
	if err == nil {
		_, err = fmt.Fprintf(s.Out, "findings that %s accepts: %d\n", file, count)
	}
	return err
}
