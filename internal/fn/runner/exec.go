package runner

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/slipway-dev/slipway/internal/host/proc"
)

func (r Runner) executable(s Spec) (_ program, err error) {
	if !r.AllowExec {
		return nil, s.reject(s.String()+" is an executable, and did not run", "pass --allow-exec if you trust it")
	}
	file := s.Exec[0]
	if strings.Contains(file, "/") {
		if file, err = s.path(file); err != nil {
			return nil, err
		}
	}
	if file, err = exec.LookPath(file); err != nil {
		return nil, s.reject("cannot run "+s.Exec[0]+": "+errors.Unwrap(err).Error(), "name a program on the PATH, or an executable file as ./name")
	}
	return func(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
		cmd := exec.CommandContext(ctx, file, s.Exec[1:]...)
		cmd.Dir, cmd.Env = s.Dir, append(os.Environ(), s.Env...)
		return runProcess(cmd, stdin, stdout, stderr)
	}, nil
}

// runProcess runs a command in a process group of its own, so that what it starts ends with it.
func runProcess(cmd *exec.Cmd, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdin, stdout, stderr, time.Second
	cmd.SysProcAttr = proc.Attributes()
	cmd.SysProcAttr.Setpgid = true
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 0, err
	}
	return proc.ExitCode(cmd.ProcessState), nil
}
