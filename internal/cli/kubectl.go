package cli

import (
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/kubeapi/target"
	"github.com/slipway-dev/slipway/internal/sandbox/kubebin"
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
				if implied := (target.Choice{}).Implied(); implied != "" && takesImpliedCluster(args) {
					// Some of kubectl's commands need no cluster, so it runs all the same.
					if stopped := (target.Choice{}).CheckImplied(); stopped != nil {
						_ = out.explain(stopped)
					}
					env = append(slices.DeleteFunc(env, func(v string) bool { return strings.HasPrefix(v, "KUBECONFIG=") }), "KUBECONFIG="+implied)
				}
				return syscall.Exec(kube, append([]string{"kubectl"}, args...), env)
			})
		},
	}
}

// takesImpliedCluster reports whether kubectl should use the same cluster as slipway's other commands.
// `config` is about the user's own file, and what follows -- is for a program in a pod.
func takesImpliedCluster(args []string) bool {
	for _, arg := range args {
		switch flag, _, _ := strings.Cut(arg, "="); flag {
		case "--kubeconfig", "--context", "--cluster", "--server", "-s":
			return false
		case "--":
			return true
		}
	}
	return len(args) == 0 || args[0] != "config"
}
