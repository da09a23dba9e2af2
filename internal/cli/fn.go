package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/slipway-dev/slipway/internal/fn/builtin"
	"github.com/slipway-dev/slipway/internal/fn/pipeline"
	"github.com/slipway-dev/slipway/internal/fn/runner"
	"github.com/slipway-dev/slipway/internal/host/atomicfile"
)

func newFnCommand(s streams) *cobra.Command {
	cmd := parent("fn", "Generate, transform and validate manifests with KRM functions, as `kpt fn` does",
		newFnEvalCommand(s), newFnRenderCommand(s), newFnRunCommand(s), newFnSourceCommand(s), newFnSinkCommand(s),
		newFnInitCommand(s), newFnTestCommand(s), newFnBuildCommand(s))
	// kpt's flags that have no work to do here.
	acceptBools(cmd.PersistentFlags(), "allow-alpha-wasm", "truncate-output", "include-meta-resources", "log-steps", "stack-trace")
	cmd.SetGlobalNormalizationFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		older := map[string]string{"enable-exec": "allow-exec", "function-config": "fn-config", "allow-network": "network"}
		return pflag.NormalizedName(cmp.Or(older[name], name))
	})
	return cmd
}

// allowExecFlag is for a command that runs the pipeline of slipway.yaml.
func allowExecFlag(cmd *cobra.Command) *cobra.Command {
	allowed := cmd.Flags().Bool("allow-exec", false, "let slipway.yaml run executables")
	cmd.PersistentPreRun = func(cmd *cobra.Command, _ []string) {
		cmd.SetContext(pipeline.WithRunner(cmd.Context(), runner.Runner{AllowExec: *allowed, Prefix: imagePrefix(), Remote: registries(), Engine: os.Getenv(engineVariable)}))
	}
	return cmd
}

const engineVariable = "KRM_FN_RUNTIME"

// imagePrefix is the repository of a function whose name has no slash.
func imagePrefix() string { return cmp.Or(os.Getenv("KPT_IMAGE_PREFIX"), builtin.Catalog) }

// runnerFlags say what functions may do.
type runnerFlags struct {
	runner.Runner
	remote     remoteFlags
	resultsDir string
}

func (r *runnerFlags) add(flags *pflag.FlagSet, prefix string) {
	flags.BoolVar(&r.AllowExec, "allow-exec", false, "run the executables that files declare")
	flags.BoolVar(&r.AllowNetwork, "network", false, "let containers use the network")
	flags.StringVar(&r.NetworkName, "network-name", "", "that network's `name`, under Docker or Podman (default host)")
	flags.BoolVar(&r.AsCurrentUser, "as-current-user", false, "run containers as you, and not as nobody")
	flags.StringVar((*string)(&r.Pull), "image-pull-policy", string(runner.IfNotPresent), "`when` to pull an image: IfNotPresent, Always or Never")
	flags.StringVar(&r.Prefix, "image-prefix", prefix, "the `repository` of an image whose name has no slash, unless the store has it")
	flags.BoolVar(&r.NoBuiltins, "no-builtins", false, "run the images of the functions that are built in")
	flags.DurationVar(&r.Timeout, "timeout", 0, "how long a function may take (default 5m, and 1m for a script)")
	flags.StringVar(&r.resultsDir, "results-dir", "", "write the functions' results to results.yaml in this `directory`")
	flags.BoolVar(&r.remote.useHTTP, "use-http", false, "allow registries with no TLS")
	flags.BoolVar(&r.remote.skipTLSVerify, "skip-tls-verify", false, "do not verify the certificates of registries")
}

func (r *runnerFlags) settle() error {
	policies := []runner.Pull{runner.IfNotPresent, runner.Always, runner.Never}
	i := slices.IndexFunc(policies, func(p runner.Pull) bool { return strings.EqualFold(string(p), string(r.Pull)) })
	r.Engine = os.Getenv(engineVariable)
	switch {
	case i < 0:
		return errors.New("--image-pull-policy must be IfNotPresent, Always or Never")
	case r.Engine != "" && !slices.Contains(runner.Engines, r.Engine):
		return fmt.Errorf("%s must be one of %s", engineVariable, strings.Join(runner.Engines, ", "))
	case r.Timeout < 0:
		return checkTimeout(r.Timeout)
	}
	r.Pull, r.Remote = policies[i], r.remote.get()
	return nil
}

// run does a command's work with functions, and saves their results whether they pass or not.
func (r *runnerFlags) run(s streams, work func(*pipeline.Run) error) error {
	if err := r.settle(); err != nil {
		return err
	}
	return s.do(func(out *progress) error {
		r.Remote.Note = out.Note
		run := &pipeline.Run{Runner: r.Runner, Reporter: out}
		err := work(run)
		if r.resultsDir == "" || run.Log == nil {
			return err
		}
		list, unsaved := run.ResultList()
		if unsaved == nil {
			unsaved = atomicfile.Write(filepath.Join(r.resultsDir, "results.yaml"), list, 0o644)
		}
		return cmp.Or(err, unsaved)
	})
}
