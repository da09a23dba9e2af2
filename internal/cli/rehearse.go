package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/rehearse"
	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/report"
)

var verdictCodes = map[report.Verdict]exitCode{report.Pass: exitOK, report.Fail: exitFindings, report.Incomplete: exitIncomplete}

func newRehearseCommand(s streams) *cobra.Command {
	options := rehearse.Options{Options: release.Options{Dir: "."}}
	var version string
	var remote remoteFlags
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

  # Upgrade from what is published, with no source of it
  slipway rehearse --from quay.io/acme/operator-catalog:latest

  # Leave the cluster up, to look around with kubectl
  slipway rehearse --keep`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) > 0 {
				options.Dir = args[0]
			}
			if options.Version, err = parseVersion("--version", version); err != nil {
				return err
			}
			if options.Timeout <= 0 {
				return errors.New("--timeout must be positive, such as 5m")
			}

			options.Remote = remote.get()
			options.Builder.Base = options.Remote.Base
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
			return verdictCodes[result.Verdict]
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&version, "version", "", "the new release's `version` (default: from the project and its tags)")
	flags.StringArrayVar(&options.From, "from", nil, "an earlier `release`: a git ref, a project, or a bundle or catalog as a directory or an image; repeat it, oldest first, for a chain")
	flags.BoolVar(&options.Online, "online", false, "pull an earlier release's images from registries that --from does not name")
	remote.add(flags)
	isJSON = formatFlag(cmd)
	flags.BoolVar(&options.Keep, "keep", false, "leave the sandbox up, and print its kubeconfig")
	flags.DurationVar(&options.Timeout, "timeout", rehearse.DefaultTimeout, "the most time for the stages in the cluster; compiling does not count")
	isolationFlag(cmd, &options.Isolation)
	return cmd
}
