package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/slipway-dev/slipway/internal/kubeapi/target"
)

// targetFlags choose a cluster. They are checked in PreRunE, so a command that sets its own calls checkTarget.
func targetFlags(cmd *cobra.Command, choice *target.Choice) {
	cmd.Flags().StringVar(&choice.Kubeconfig, "kubeconfig", "", "the kubeconfig `file` (default: KUBECONFIG, else the default sandbox if there is one, else ~/.kube/config)")
	cmd.Flags().StringVar(&choice.Context, "context", "", "the kubeconfig's `context`")
	cmd.PreRunE = checkTarget
}

func checkTarget(cmd *cobra.Command, _ []string) error {
	return refuseEmpty(cmd.Flags(), "kubeconfig", "context")
}

// sdkFlags accepts the flags that every command of operator-sdk has.
func sdkFlags(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.Bool("verbose", false, "")
	flags.StringSlice("plugins", nil, "")
	hide(flags, "verbose", "plugins")
}

func engineFlag(cmd *cobra.Command) {
	choiceFlag(cmd, "image-builder", "b", "has no effect, since slipway needs no container `engine`", "none", "docker", "podman")
}

// hide keeps flags out of help.
func hide(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flags.Lookup(name).Hidden = true
	}
}

// acceptStrings defines hidden flags that another tool has, so that scripts written for it still run.
func acceptStrings(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flags.String(name, "", "")
	}
	hide(flags, names...)
}

// acceptBools is acceptStrings for flags that take no value.
func acceptBools(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flags.Bool(name, false, "")
	}
	hide(flags, names...)
}
