package cli

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/project/gotest"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sandbox/kubebin"
)

// controlPlane returns slipway-kube, and shows a step if that has to be built.
func controlPlane(ctx context.Context, out *progress) (path string, err error) {
	if path, ok := kubebin.Find(kubebin.Version); ok {
		return path, nil
	}
	err = out.Do("Building Kubernetes "+kubebin.Version+", once", func(detail func(string)) error {
		path, err = kubebin.Ensure(ctx, kubebin.Version, detail)
		return err
	})
	return path, err
}

func newTestCommand(s streams) *cobra.Command {
	var inSandbox bool
	var isolation sandbox.Isolation
	cmd := &cobra.Command{
		Use: "test [--sandbox] [GO TEST ARGUMENTS]", Short: "Run the project's tests, with etcd and an API server for envtest",
		Long: `Test runs go test with nothing to download. Without packages it takes all but those named e2e.
With --sandbox, each package's tests run in a full cluster of their own, where garbage is
collected, namespaces are deleted and pods start.`,
		Example: `  slipway test
  slipway test -run TestControllers -v ./internal/controller
  slipway test --sandbox`,
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			own, rest := splitTestArgs(args)
			if err := cmd.Flags().Parse(own); err != nil {
				return err
			}
			if cmd.Flags().Changed("help") {
				return cmd.Help()
			}
			o := gotest.Options{Args: rest, Stdout: s.Out, Stderr: s.Err}
			if inSandbox {
				o.Sandbox = cmp.Or(isolation, sandbox.DefaultIsolation())
			} else if isolation != "" {
				return errors.New("--isolation needs --sandbox")
			}
			return s.do(func(out *progress) (err error) {
				if o.Kube, err = controlPlane(cmd.Context(), out); err != nil {
					return err
				}
				code, err := gotest.Run(cmd.Context(), o)
				return cmp.Or[error](err, exitCode(code))
			})
		},
	}
	cmd.Flags().BoolVar(&inSandbox, "sandbox", false, "run the tests inside a full sandbox")
	isolationFlag(cmd, &isolation)
	return cmd
}

// splitTestArgs takes slipway's own flags out of go test's arguments.
func splitTestArgs(args []string) (own, rest []string) {
	for i := 0; i < len(args); i++ {
		switch flag, _, inline := strings.Cut(args[i], "="); flag {
		case "-args":
			return own, append(rest, args[i:]...)
		case "-h", "--help", "--sandbox":
			own = append(own, args[i])
		case "--isolation":
			own = append(own, args[i])
			if !inline && i+1 < len(args) {
				i++
				own = append(own, args[i])
			}
		case "--":
		default:
			rest = append(rest, args[i])
		}
	}
	return own, rest
}

func newTestExecCommand(s streams) *cobra.Command {
	return &cobra.Command{
		Use: gotest.ExecCommand + " PROGRAM [ARGUMENTS]", Hidden: true, DisableFlagParsing: true, Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.do(func(out *progress) error {
				kube, err := controlPlane(cmd.Context(), out)
				if err != nil {
					return err
				}
				code, err := gotest.Exec(cmd.Context(), kube, args)
				return cmp.Or[error](err, exitCode(code))
			})
		},
	}
}
