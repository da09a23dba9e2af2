package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/sandbox/controlplane"
)

const startTimeout = 3 * time.Minute

// Main does the work of a supervisor or a container's first process, if this process was
// started as one, and returns its exit code. Otherwise it returns false at once.
func Main(addOns ...AddOn) (code int, ok bool) {
	switch os.Args[0] {
	case supervisorName:
		return supervise(addOns), true
	case probeName:
		return probe(), true
	}
	return initContainer()
}

func supervise(addOns []AddOn) int {
	orders, reports := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	var s settings
	// The clean-up below signals every process of its namespace or group, so it must be their first.
	if orders.Decode(&s) != nil || s.State.Isolated() && os.Getpid() != 1 || syscall.Getpgrp() != os.Getpid() {
		return 1
	}
	syscall.CloseOnExec(lockFD)
	if len(s.Command) > 0 {
		syscall.CloseOnExec(stdoutFD)
		syscall.CloseOnExec(stderrFD)
	}
	syscall.Umask(0o022)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a kept sandbox has no one to report to

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	ctx, end := context.WithCancelCause(ctx)
	go func() {
		var next settings
		if orders.Decode(&next) != nil || !next.Keep {
			end(errAbandoned)
		}
	}()

	slow := time.AfterFunc(startTimeout, func() { end(fmt.Errorf("it was not ready after %s", startTimeout)) })
	ready := false
	if err := (&parts{settings: s, died: end}).start(ctx, addOns); err != nil {
		end(err)
	} else if ready = slow.Stop(); ready {
		_ = reports.Encode(status{})
		if len(s.Command) > 0 {
			go func() { end(runCommand(s)) }()
		}
	}
	<-ctx.Done()
	cause := context.Cause(ctx)
	last := status{Error: cause.Error()}
	_, last.NoNamespaces = errors.AsType[noNamespaces](cause)
	if exit, ok := errors.AsType[Exit](cause); ok {
		last.Exit = new(int(exit))
	}
	_ = reports.Encode(last)

	// After a failed start the owner may try again in the directory, and a command's owner is waiting to delete it.
	shutDown(s, s.State.Name == "" && (ready && last.Exit == nil || errors.Is(cause, errAbandoned)))
	return 0
}

var errAbandoned = errors.New("its owner is gone")

func shutDown(s settings, removeFiles bool) {
	if s.State.Isolated() {
		_ = syscall.Kill(-1, syscall.SIGKILL)
	} else {
		// SIGKILL to the group would end this process too, so that comes last.
		defer func() { _ = syscall.Kill(0, syscall.SIGKILL) }()
	}
	if removeFiles {
		_ = removeBusy(s.Dir) // the next command sweeps up what stays
	}
}

// removeBusy deletes a directory in which dying processes may write a last file.
func removeBusy(dir string) (err error) {
	for range 20 {
		if err = workdir.RemoveAll(dir); err == nil {
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
	return err
}

// endGroup ends what is left of a supervisor's process group, and gives it a moment to go.
func endGroup(leader int) {
	for i := 0; i < 50 && syscall.Kill(-leader, syscall.SIGKILL) == nil; i++ {
		time.Sleep(10 * time.Millisecond)
	}
}

func runCommand(s settings) error {
	cmd := exec.Command(s.Command[0], s.Command[1:]...)
	cmd.Dir, cmd.Env = s.WorkDir, append(s.Env, "KUBECONFIG="+filepath.Join(s.Dir, controlplane.Kubeconfig))
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.NewFile(stdoutFD, "stdout"), os.NewFile(stderrFD, "stderr"), proc.Attributes()
	if err := cmd.Run(); cmd.ProcessState == nil {
		return err
	}
	return Exit(proc.ExitCode(cmd.ProcessState))
}
