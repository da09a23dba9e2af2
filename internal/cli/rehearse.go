package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/rehearse"
	"github.com/slipway-dev/slipway/internal/report"
)

func newRehearseCommand(s streams) *cobra.Command {
	options := rehearse.Options{Dir: "."}
	var version string
	var isJSON func() bool
	cmd := &cobra.Command{
		Use:   "rehearse [DIR]",
		Short: "Install, upgrade and uninstall an operator in a throw-away cluster",
		Long: `Rehearse builds the operator in DIR and its previous release, and starts a private
Kubernetes with OLM. It installs the previous release, creates the samples, upgrades,
uninstalls, and then installs the new release on its own. It writes nothing into DIR.

Progress goes to stderr and the result to stdout.

` + exitCodesHelp,
		Example: `  # Upgrade from the last release to the files on disk
  slipway rehearse

  # Check uncommitted changes against the last commit
  slipway rehearse --from HEAD

  # Follow a chain of releases, and write the result for a CI job
  slipway rehearse --from v1.0.0 --from v1.1.0 --version 1.2.0 --format json

  # Leave the cluster up, to look around with kubectl
  slipway rehearse --keep`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				options.Dir = args[0]
			}
			if cmd.Flags().Changed("version") {
				parsed, err := project.ParseVersion(version)
				if err != nil {
					return fmt.Errorf("--version %q is not a semantic version, such as 1.2.0", version)
				}
				options.Version = &parsed
			}
			if options.Timeout <= 0 {
				return errors.New("--timeout must be positive, such as 5m")
			}

			options.Builder.Base = registries().Base
			progress := newProgress(s.Err)
			options.Progress = progress.show
			result := rehearse.Run(cmd.Context(), options)
			progress.stop()
			write := result.WriteText
			if isJSON() {
				write = result.WriteJSON
			}
			if err := write(s.Out); err != nil {
				fmt.Fprintln(s.Err, "slipway: writing the report:", err)
				return exitCode(exitIncomplete)
			}
			return map[report.Verdict]exitCode{report.Pass: exitOK, report.Fail: exitFindings, report.Incomplete: exitIncomplete}[result.Verdict]
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&version, "version", "", "the new release's `version` (default: from the project and its tags)")
	flags.StringArrayVar(&options.From, "from", nil, "an earlier release, as a git `ref` or a directory; repeat it, oldest first, for a chain")
	isJSON = formatFlag(cmd)
	flags.BoolVar(&options.Keep, "keep", false, "leave the sandbox up, and print its kubeconfig")
	flags.DurationVar(&options.Timeout, "timeout", rehearse.DefaultTimeout, "the most time for the stages in the cluster; compiling does not count")
	isolationFlag(cmd, &options.Isolation)
	return cmd
}
