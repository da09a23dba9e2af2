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
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/slipway-dev/slipway/internal/olm/controller"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sandbox/registry"
)

// The exit codes.
const (
	exitOK         = 0
	exitFindings   = 1
	exitUsage      = 2
	exitIncomplete = 3
)

const exitCodesHelp = `Exit codes:
  0  fine
  1  findings at error level, or invalid input
  2  a mistake in the command line
  3  could not run, or incomplete`

// streams are where a command writes: its result to Out, and its story to Err.
type streams struct{ Out, Err io.Writer }

// exitCode ends a command that has already said what went wrong.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// Main runs the process and returns its exit code.
func Main() int {
	if code, ok := SandboxMain(); ok {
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
	return run(ctx, os.Args[1:], streams{os.Stdout, os.Stderr})
}

// SandboxMain is sandbox.Main with OLM added. A test that starts a sandbox calls it first.
func SandboxMain() (code int, ok bool) {
	return sandbox.Main(func(ctx context.Context, cfg *rest.Config, images registry.Client, died func(error)) error {
		return controller.Start(ctx, cfg, images.Pull, died)
	})
}

func run(ctx context.Context, args []string, s streams) int {
	root := &cobra.Command{
		Use:   "slipway",
		Short: "Prove that a Kubernetes operator installs, upgrades and uninstalls under OLM",
		Long: "slipway proves, before release, that a Kubernetes operator installs, upgrades and\n" +
			"uninstalls under Operator Lifecycle Manager. It needs Go and nothing else.\n\n" + exitCodesHelp,
		SilenceErrors: true, SilenceUsage: true,
	}
	root.AddCommand(newRehearseCommand(s))
	root.SetArgs(args)
	root.SetOut(s.Out)
	root.SetErr(s.Err)

	cmd, err := root.ExecuteContextC(ctx)
	if code, ok := errors.AsType[exitCode](err); ok || err == nil {
		return int(code)
	}
	// Commands report their own failures, so any other error is about the command line.
	fmt.Fprintf(s.Err, "slipway: %v\nUsage: %s\nRun '%s --help' for more.\n", err, cmd.UseLine(), cmd.CommandPath())
	return exitUsage
}
