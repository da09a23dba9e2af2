package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/deploy"
	"github.com/slipway-dev/slipway/internal/finding/redact"
	"github.com/slipway-dev/slipway/internal/kubeapi/target"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// changer is what the commands that change a cluster share.
type changer struct {
	streams
	choice  target.Choice
	dryRun  bool
	migrate bool
	adopt   bool
	yes     bool
	timeout time.Duration
}

func (c *changer) bind(cmd *cobra.Command, waits bool) *cobra.Command {
	cmd.Args = cobra.NoArgs
	targetFlags(cmd, &c.choice)
	c.dryRunFlag(cmd)
	if waits {
		cmd.Flags().DurationVar(&c.timeout, "timeout", deploy.DefaultTimeout, "the longest to wait for the cluster")
		cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
			return cmp.Or(checkTimeout(c.timeout), checkTarget(cmd, args))
		}
	}
	return cmd
}

func (c *changer) dryRunFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "change nothing, and print a diff")
}

func adoptFlag(cmd *cobra.Command, adopt *bool) {
	cmd.Flags().BoolVar(adopt, "adopt", false, "take over objects that exist already, and that slipway did not apply")
}

// applies is bind, for a command that writes CRDs.
func (c *changer) applies(cmd *cobra.Command, waits bool) *cobra.Command {
	cmd.Flags().BoolVar(&c.migrate, "migrate", false, "rewrite stored objects in their CRD's storage version, so that it can drop older ones")
	adoptFlag(cmd, &c.adopt)
	return c.bind(cmd, waits)
}

// olmFlags binds those that every command for OLM has. check judges the command's own.
func (c *changer) olmFlags(cmd *cobra.Command, check func() error) {
	targetFlags(cmd, &c.choice)
	cmd.Flags().DurationVar(&c.timeout, "timeout", olmTimeout, "the longest to wait for each step")
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		return cmp.Or(checkTimeout(c.timeout), checkTarget(cmd, args), refuseEmpty(cmd.Flags(), "namespace", "registry", "manifests", "version"), check())
	}
}

// connect names the cluster before anything is done to it.
func (c *changer) connect(ctx context.Context, doing string) (*deploy.Client, error) {
	cluster, err := c.choice.Resolve()
	if err != nil {
		return nil, err
	}
	if c.dryRun {
		doing = "Dry run on"
	}
	fmt.Fprintln(c.Err, doing, report.Printable(cluster.String()))
	cluster.Timeout = silenceLimit(c.timeout)
	client, err := deploy.Connect(ctx, cluster)
	if err == nil {
		client.Migrate = c.migrate
		client.Adopt = c.adopt
		client.Confirm = c.confirm
	}
	return client, err
}

// print shows what was done even if the rest then failed.
func (c *changer) print(changes []deploy.Change, err error) error {
	for _, change := range changes {
		if c.dryRun {
			fmt.Fprint(c.Out, report.Printable(redact.Text(change.Diff)))
			fmt.Fprintln(c.Err, change, "(dry run)")
		} else {
			fmt.Fprintln(c.Out, change)
		}
	}
	if len(changes) == 0 && err == nil {
		fmt.Fprintln(c.Err, "Nothing to do.")
	}
	return err
}
