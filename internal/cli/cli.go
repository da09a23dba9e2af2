// Package cli is slipway's command line: flags in, text out. Each command has a file.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/slipway-dev/slipway/internal/finding/redact"
	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/codegen"
	"github.com/slipway-dev/slipway/internal/project/scaffold"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sim/certmanager"
	"github.com/slipway-dev/slipway/internal/sim/olm/controller"
	"github.com/slipway-dev/slipway/internal/sim/olmv1/extensions"
	"github.com/slipway-dev/slipway/internal/sim/openshift"
)

//go:generate go test . -update

// streams are where a command writes: its result to Out, and its story to Err.
// Err hides secrets. Out cannot, since a result may be data, so text for people goes through redact before it.
type streams struct {
	In       *os.File
	Out, Err io.Writer
}

// parent makes a command that only holds others. Without one of them, it is a mistake.
func parent(use, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		var names []string
		for _, child := range cmd.Commands() {
			if !child.Hidden {
				names = append(names, child.Name())
			}
		}
		return fmt.Errorf("choose one of %s", strings.Join(names, ", "))
	}}
	cmd.AddCommand(children...)
	return cmd
}

// Main runs the process and returns its exit code.
func Main() int {
	if code, ok := ChildMain(); ok {
		return code
	}
	// Libraries log what they retry. What matters of that reaches the user as a finding.
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())
	log.SetOutput(io.Discard)

	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		<-interrupts
		signal.Stop(interrupts) // a second one ends the process
		cancel(errors.New("interrupted"))
	}()
	s := streams{os.Stdin, os.Stdout, os.Stderr}
	if name := filepath.Base(os.Args[0]); slices.Contains(Shims(), name) {
		return runShim(ctx, name, os.Args[1:], s)
	}
	return run(ctx, os.Args[1:], s)
}

// ChildMain does the work of a process that slipway started as a copy of itself, such as a sandbox's
// supervisor, and otherwise reports false. A test that may start one calls it first.
func ChildMain() (code int, ok bool) {
	proc.Main()
	for _, main := range []func() (int, bool){scaffold.Main, codegen.Main} {
		if code, ok := main(); ok {
			return code, true
		}
	}
	return sandbox.Main(controller.AddOn, extensions.AddOn, openshift.AddOn, certmanager.AddOn)
}

func newRootCommand(s streams) *cobra.Command {
	root := &cobra.Command{
		Use:   "slipway",
		Short: "Prove that a Kubernetes operator installs, upgrades and uninstalls",
		Long: "slipway takes a Kubernetes operator from an empty directory to a release, and proves that it\n" +
			"installs, upgrades and uninstalls: under OLM, with Helm, or from plain manifests. It needs Go and nothing else.\n\n" + exitCodesHelp,
		Example: `  slipway init --domain example.com --repo example.com/my-operator
  slipway create api --group apps --version v1alpha1 --kind Example
  slipway dev
  slipway rehearse
  slipway release 0.1.0 --image quay.io/acme/my-operator`,
		SilenceErrors: true, SilenceUsage: true,
	}
	root.PersistentPreRun = limitRemoteBases
	cobra.EnableTraverseRunHooks = true
	root.Version = versions()
	root.SetVersionTemplate("{{.Version}}")
	cobra.EnableCommandSorting = false
	addGroup := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	addGroup("Write", newInitCommand(s), newCreateCommand(s), newEditCommand(s), newGenerateCommand(s), newTestCommand(s), allowExecFlag(newE2ECommand(s)))
	addGroup("Run", allowExecFlag(newDevCommand(s)), newClusterCommand(s), newKubectlCommand(s), allowExecFlag(newRunCommand(s)),
		allowExecFlag(newInstallCommand(s)), allowExecFlag(newUninstallCommand(s)), allowExecFlag(newDeployCommand(s)), allowExecFlag(newUndeployCommand(s)), newOLMCommand(s), newCleanupCommand(s))
	addGroup("Release", allowExecFlag(newRehearseCommand(s)), allowExecFlag(newRBACCommand(s)), newReportCommand(s), newExplainCommand(s), allowExecFlag(newReleaseCommand(s)), newImageCommand(s), newBundleCommand(s), newScorecardCommand(s), newCatalogCommand(s))
	addGroup("Configure", newFnCommand(s), newJKCommand(s))
	root.AddCommand(newDoctorCommand(s), newCacheCommand(s), newShimsCommand(s), newVersionCommand(s), newTestExecCommand(s))
	return root
}

func run(ctx context.Context, args []string, s streams) int {
	s.Err = redact.Writer{To: s.Err}
	root := newRootCommand(s)
	root.SetArgs(args)
	root.SetOut(s.Out)
	root.SetErr(s.Err)
	addHelpCommands(root)

	cmd, err := root.ExecuteContextC(ctx)
	if code, ok := errors.AsType[exitCode](err); ok || err == nil {
		return int(code)
	}
	// Commands report their own failures, so any other error is about the command line.
	fmt.Fprintf(s.Err, "slipway: %v\nUsage: %s\nRun '%s --help' for more.\n", err, cmd.UseLine(), cmd.CommandPath())
	return exitUsage
}

// limitRemoteBases makes the --timeout that the user gives a command hold for kustomize's remote bases too.
func limitRemoteBases(cmd *cobra.Command, _ []string) {
	timeout, err := cmd.Flags().GetDuration("timeout")
	if err == nil && cmd.Flags().Changed("timeout") {
		cmd.SetContext(project.WithFetchTimeout(cmd.Context(), timeout))
	}
}

func hidden(cmd *cobra.Command) *cobra.Command {
	cmd.Hidden = true
	return cmd
}

// addHelpCommands adds cobra's help and completion, which by themselves succeed with any argument.
// Completion takes root's output as it is now.
func addHelpCommands(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "completion": // the arguments of a command that cannot run are never checked
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		case "help":
			cmd.Args = func(_ *cobra.Command, args []string) error {
				topic, rest, err := root.Find(args)
				if err == nil && topic.HasSubCommands() {
					return cobra.NoArgs(topic, rest)
				}
				return err
			}
		}
	}
}
