package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/bundle/scorecard"
	"github.com/slipway-dev/slipway/internal/finding"
)

func newScorecardCommand(s streams) *cobra.Command {
	cmd := &cobra.Command{
		Use: "scorecard [DIR|IMAGE]", Short: "Run the scorecard's default tests on a bundle, with no cluster", Args: cobra.MaximumNArgs(1),
		Long: `Scorecard runs the tests that the bundle's tests/scorecard/config.yaml lists, or else the six default ones.
A test with an image of its own is not run: its state is error, and the exit code is at best 3.
operator-sdk's flags for the tests' pods, such as --namespace and --wait-time, are accepted to no effect.`,
		Example: `  slipway scorecard bundle
  slipway scorecard quay.io/acme/operator-bundle:v1.2.0 --selector suite=olm -o xunit`,
	}
	flags, remote := cmd.Flags(), new(remoteFlags)
	file := flags.StringP("config", "c", "", "the configuration's `file` (default: the bundle's)")
	selection := flags.StringP("selector", "l", "", "a label `selector` for the tests, such as suite=olm")
	list := flags.BoolP("list", "L", false, "list the tests, and run none")
	output := choiceFlag(cmd, "output", "o", "the result's `form`", "text", "json", "xunit")
	remote.add(flags)
	remote.addLocal(cmd)
	sdkFlags(cmd)
	podFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		selector, err := labels.Parse(*selection)
		if err != nil {
			return fmt.Errorf("--selector %q is not a label selector, such as suite=olm: %w", *selection, err)
		}
		return s.do(func(out *progress) error {
			source, err := remote.readBundle(cmd.Context(), out, args)
			if err != nil {
				return err
			}
			config, notes, err := scorecardConfig(source, *file)
			out.Note(notes...)
			if err != nil {
				return err
			}
			config = config.Select(selector)
			result := config.List()
			if !*list {
				if result, err = config.Run(source); err != nil {
					return err
				}
			}
			if err := printScorecard(s, *output, result); err != nil {
				return err
			}
			out.Note(result.NotRun...)
			switch {
			case result.Failed:
				return exitCode(exitFindings)
			case result.NotRun != nil:
				return exitCode(exitIncomplete)
			}
			return nil
		})
	}
	return cmd
}

// podFlags accepts the flags with which operator-sdk sets up the tests' pods.
func podFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.DurationP("wait-time", "w", 30*time.Second, "")
	flags.BoolP("skip-cleanup", "x", false, "")
	hide(flags, "wait-time", "skip-cleanup")
	for name, short := range map[string]string{
		"kubeconfig": "", "namespace": "n", "service-account": "s", "pod-security": "", "storage-image": "b", "untar-image": "u", "test-output": "t",
	} {
		flags.StringP(name, short, "", "")
		hide(flags, name)
	}
}

func scorecardConfig(source bundle.Source, file string) (scorecard.Config, []finding.Finding, error) {
	if file == "" {
		return scorecard.ConfigOf(source)
	}
	config, err := scorecard.ReadConfig(file)
	return config, nil, err
}

func printScorecard(s streams, form string, result scorecard.Report) error {
	switch form {
	case "json":
		return s.printJSON(result)
	case "xunit":
		return s.printText(result.XUnit())
	}
	return s.printText(result.Text(), nil)
}
