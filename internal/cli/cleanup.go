package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/olm/manage"
)

func newCleanupCommand(s streams) *cobra.Command {
	var r manage.Removal
	var all bool
	cmd := &cobra.Command{
		Use: "cleanup PACKAGE", Short: "Remove an operator that OLM has installed, with its CRDs",
		Long: `Cleanup deletes the package's Subscription, its CRDs and so their objects, its CSVs, and the catalog and
OperatorGroup that slipway made for it. A CRD that another operator owns or requires stays.
Outside a sandbox, it first lists the custom resources that would go, and asks.`,
		Example: `  slipway cleanup reverse-words

  # Keep the CRDs and their objects
  slipway cleanup reverse-words --delete-all=false`,
		Args: cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	flags.BoolVar(&all, "delete-all", true, "imply each --delete flag that is not given")
	flags.BoolVar(&r.CRDs, "delete-crds", false, "delete the CRDs that the operator owns, and their objects in every namespace")
	flags.BoolVar(&r.Group, "delete-operator-groups", false, "delete the OperatorGroup that slipway or operator-sdk made, if no operator is left")
	acceptStrings(flags, "service-account")
	sdkFlags(cmd)
	c := &changer{streams: s}
	c.dryRunFlag(cmd)
	c.yesFlag(cmd)
	return c.namespaced(cmd, "Cleaning up in", nil, func(ctx context.Context, m *manage.Manager, pkg string) error {
		r.CRDs = r.CRDs || all && !flags.Changed("delete-crds")
		r.Group = r.Group || all && !flags.Changed("delete-operator-groups")
		r.DryRun = c.dryRun
		changes, err := m.Cleanup(ctx, pkg, r)
		if err == nil && changes == nil {
			fmt.Fprintf(s.Err, "Namespace %s has nothing of package %q.\n", m.Namespace, pkg)
			return nil
		}
		return c.print(changes, err)
	})
}
