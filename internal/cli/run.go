package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/deploy/hostrun"
	"github.com/slipway-dev/slipway/internal/finding/redact"
)

func newRunCommand(s streams) *cobra.Command {
	c := &changer{streams: s}
	var debug bool
	cmd := &cobra.Command{
		Use: "run [-- MANAGER FLAGS]", Short: "Run the manager on this machine, or a bundle under OLM",
		Long: `Run compiles the manager, applies its CRDs, and runs it with your credentials until Ctrl-C.
In a sandbox, its webhooks work too.`,
		Example: `  slipway cluster up && slipway run

  # Watch one namespace, and pass the manager a flag
  WATCH_NAMESPACE=default slipway run -- --zap-log-level=debug`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
				return fmt.Errorf("unknown argument %q: the manager's own go after --", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.do(func(out *progress) error {
				p, err := loadCurrent(cmd.Context(), out)
				if err != nil {
					return err
				}
				client, err := c.connect(cmd.Context(), "Running against")
				if err != nil {
					return err
				}
				code, err := hostrun.Run(cmd.Context(), hostrun.Options{
					Project: p, Client: client, Args: args, Debug: debug, Stdout: redact.Writer{To: s.Out}, Stderr: s.Err, Report: out,
				})
				if err == nil && code != 0 {
					fmt.Fprintln(s.Err, "slipway: the manager exited with code", code)
					return exitCode(exitFindings)
				}
				return err
			})
		},
	}
	targetFlags(cmd, &c.choice)
	adoptFlag(cmd, &c.adopt)
	debugFlag(cmd, &debug)
	cmd.AddCommand(newRunBundleCommand(s), newRunUpgradeCommand(s))
	return cmd
}
