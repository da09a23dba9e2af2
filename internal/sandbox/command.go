package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/sandbox/controlplane"
)

// outputs are noted once, since os.Stderr is replaced while kustomize runs.
var outputs = []*os.File{os.Stdout, os.Stderr}

// Command is a program of the host, to be run inside a sandbox.
type Command struct {
	// Path is absolute, or relative to Dir.
	Path string
	Args []string
	Dir  string
	Env  []string
	// OnlyStderr keeps this process's standard output free of the command's.
	OnlyStderr bool
}

// Run runs a command in a sandbox that has Options.RunsCommands, and returns its exit code. The command has this process's output,
// a KUBECONFIG, and the sandbox's network and DNS. If ctx ends first, it runs on until the sandbox is stopped.
func (s *Sandbox) Run(ctx context.Context, c Command) (code int, err error) {
	ended, err := s.ask(ctx, order{Run: &c})
	return ended.Code, err
}

// runCommand is the supervisor's side.
func runCommand(s settings, c Command, stdout, stderr *os.File) *answer {
	if s.State.Isolated() {
		if err := useClusterDNS(); err != nil {
			fmt.Fprintln(stderr, "slipway: Services can be reached by their addresses, but not by their names:", err)
		}
	}
	cmd := &exec.Cmd{
		Path: c.Path, Args: c.Args, Dir: c.Dir, Env: append(c.Env, "KUBECONFIG="+filepath.Join(s.Dir, controlplane.Kubeconfig)),
		Stdout: stdout, Stderr: stderr,
	}
	if c.OnlyStderr {
		cmd.Stdout = stderr
	}
	if err := cmd.Run(); cmd.ProcessState == nil {
		return &answer{Error: err.Error()}
	}
	return &answer{Code: proc.ExitCode(cmd.ProcessState)}
}
