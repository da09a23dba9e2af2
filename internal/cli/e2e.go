package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/rehearse"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/sandbox"
)

func newE2ECommand(s streams) *cobra.Command {
	options := rehearse.Options{Options: plan.Options{Dir: "."}}
	var forms reportFlags
	var remote remoteFlags
	cmd := &cobra.Command{
		Use:   "e2e [DIR] -- COMMAND...",
		Short: "Install the operator in a throw-away cluster, and run your own tests against it",
		Long: `E2e builds the operator in DIR, installs it in a sandbox, and runs COMMAND there. The command has
KUBECONFIG and kubectl, and reaches Services by their names. It has no way out to the network.

The operator is watched as in a rehearsal, so a panic, a denied request or a hot loop during
the tests is a finding. No image is simulated unless you say so.

The command's output streams as it runs. If it fails, the exit code is 1.

` + exitCodesHelp,
		Example: `  slipway e2e -- go test -tags e2e ./test/e2e/

  # Install the chart, and pull the images that the tests ask for
  slipway e2e --via helm --online -- chainsaw test

  # Upgrade from a release first, and measure how much code the tests reach
  slipway e2e --from v1.1.0 --cover cover.out -- ./hack/e2e.sh`,
	}
	flags := cmd.Flags()
	via := choicesFlag(cmd, "via", "the `ways` to install, with commas; the command runs once for each (default: the first in which the project ships)", project.Ways...)
	formFlags(cmd, &options)
	installFlags(cmd, &options)
	flags.Lookup("timeout").Usage = "the most time for the install and the command together; compiling the operator does not count"
	flags.Lookup("timeout").DefValue, options.Timeout = rehearse.DefaultSuiteTimeout.String(), rehearse.DefaultSuiteTimeout
	flags.Lookup("install-mode").Usage = "the install `mode` under OLM (default: install.mode in slipway.yaml, else the first that the bundle supports)"
	remote.add(flags)
	suite := suiteFlags(cmd, &options)
	failOn := choiceFlag(cmd, "fail-on", "", "the least `severity` that fails the run", "error", "warning")
	forms.add(cmd)
	flags.StringVar(&options.Cover, "cover", "", "measure how much of the manager's code runs, and write Go's profile to this `file`")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := suite(args); err != nil {
			return err
		}
		if options.Suite == nil {
			return errors.New("name the tests after --, as in `slipway e2e -- go test ./test/e2e/`")
		}
		for _, way := range *via {
			options.Ways = append(options.Ways, plan.Via(way))
		}
		if err := cmp.Or(checkVia(flags, options.Ways), checkRehearseFlags(flags, &options), forms.check(cmd)); err != nil {
			return err
		}
		options.FailOnWarning, options.Suite.OnlyStderr = *failOn == "warning", *forms.format != "text"

		progress := newProgress(s.Err)
		options.Remote = remote.noting(progress)
		options.Builder.Base, options.Progress = options.Remote.Base, progress
		result := rehearse.Run(cmd.Context(), options)
		progress.stop()
		return forms.write(s, result, result.Verdict)
	}
	return cmd
}

// suiteFlags lets a command take the user's tests after --. The function that it returns reads the arguments into the options.
func suiteFlags(cmd *cobra.Command, options *rehearse.Options) func(args []string) error {
	simulate := cmd.Flags().StringArray("simulate", nil, "an `image` that the tests can do without, or "+rehearse.SimulateAll+"; may be repeated")
	return func(args []string) error {
		var command []string
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			args, command = args[:dash], args[dash:]
		}
		if len(args) > 1 {
			return fmt.Errorf("there is one directory at most, and the tests come after --, as in `%s -- %s`", cmd.CommandPath(), strings.Join(args, " "))
		} else if len(args) == 1 {
			options.Dir = args[0]
		}
		if len(command) == 0 {
			if len(*simulate) > 0 {
				return errors.New("--simulate is for tests of your own, which come after --")
			}
			return nil
		}
		for _, image := range *simulate {
			if _, err := name.ParseReference(image); err != nil {
				return fmt.Errorf("--simulate %q is not an image, such as docker.io/library/memcached", image)
			}
		}
		switch {
		case len(options.InstallModes) > 1:
			return errors.New("the tests run in one install mode, so give --install-mode one")
		case options.Isolation == sandbox.None:
			return errors.New("the tests need a sandbox with namespaces, so they do not go with --isolation none")
		case !cmd.Flags().Changed("timeout"):
			options.Timeout = rehearse.DefaultSuiteTimeout
		}
		options.Suite = &rehearse.Suite{Command: command, Simulate: *simulate, Starting: func() {
			fmt.Fprintln(cmd.ErrOrStderr(), "==", report.Printable(strings.Join(command, " ")))
		}}
		if err := options.Suite.Check(); err != nil {
			return fmt.Errorf("the tests cannot be run: %w", err)
		}
		return nil
	}
}
