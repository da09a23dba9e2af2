package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/gotest"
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
			o := gotest.Options{Stdout: s.Out, Stderr: s.Err}
			inSandbox := false
			for ; len(args) > 0; args = args[1:] {
				switch flag, value, inline := strings.Cut(args[0], "="); {
				case slices.Contains(o.Args, "-args"):
					o.Args = append(o.Args, args[0])
				case flag == "-h" || flag == "--help":
					return cmd.Help()
				case flag == "--sandbox":
					inSandbox = value != "false"
				case flag == "--isolation":
					if !inline && len(args) > 1 {
						args, value = args[1:], args[1]
					}
					if err := cmd.Flags().Set("isolation", value); err != nil {
						return err
					}
				case flag != "--":
					o.Args = append(o.Args, args[0])
				}
			}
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
	cmd.Flags().Bool("sandbox", false, "run the tests inside a full sandbox")
	isolationFlag(cmd, &isolation)
	return cmd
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
