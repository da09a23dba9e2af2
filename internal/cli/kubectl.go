package cli

import (
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/sandbox/kubebin"
	"github.com/slipway-dev/slipway/internal/target"
)

func newKubectlCommand(s streams) *cobra.Command {
	return &cobra.Command{
		Use: "kubectl [ARGUMENTS]", Short: "Run upstream kubectl " + kubebin.Version,
		Example:            "  slipway kubectl get pods -A",
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.do(func(out *progress) error {
				kube, err := controlPlane(cmd.Context(), out)
				if err != nil {
					return err
				}
				env := os.Environ()
				choosesCluster := slices.ContainsFunc(args, func(arg string) bool {
					flag, _, _ := strings.Cut(arg, "=")
					return slices.Contains([]string{"--kubeconfig", "--context", "--cluster", "--server", "-s"}, flag)
				})
				// The same cluster as slipway's other commands. `config` is about the user's own file.
				if implied := (target.Choice{}).Implied(); implied != "" && !choosesCluster && (len(args) == 0 || args[0] != "config") {
					env = append(slices.DeleteFunc(env, func(v string) bool { return strings.HasPrefix(v, "KUBECONFIG=") }), "KUBECONFIG="+implied)
				}
				return syscall.Exec(kube, append([]string{"kubectl"}, args...), env)
			})
		},
	}
}
