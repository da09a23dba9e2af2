package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/sandbox/controlplane"
)

const startTimeout = 3 * time.Minute

// Main does the work of a supervisor, its puller or a container's first process, if this process was
// started as one, and returns its exit code. Otherwise it returns false at once.
func Main(addOns ...AddOn) (code int, ok bool) {
	switch os.Args[0] {
	case supervisorName:
		return supervise(addOns), true
	case pullerName:
		return servePulls(), true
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
	var stdout, stderr *os.File
	if s.RunsCommands {
		syscall.CloseOnExec(stdoutFD)
		syscall.CloseOnExec(stderrFD)
		stdout, stderr = os.NewFile(stdoutFD, "stdout"), os.NewFile(stderrFD, "stderr")
	}
	runtime.LockOSThread() // so that the first thread, which /proc/self describes, never joins a container
	syscall.Umask(0o022)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a kept sandbox has no one to report to

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	ctx, end := context.WithCancelCause(ctx)
	all := &parts{settings: s, died: end}
	var reporting sync.Mutex
	report := func(s status) {
		reporting.Lock()
		defer reporting.Unlock()
		_ = reports.Encode(s)
	}
	go func() {
		var history controlplane.History
		for {
			var next order
			if orders.Decode(&next) != nil {
				end(errAbandoned)
			}
			switch {
			case next.Run != nil:
				go func() { report(status{Answer: runCommand(s, *next.Run, stdout, stderr)}) }()
			case next.Fault != nil:
				report(status{Answer: &answer{HasStruck: all.faults.Set(*next.Fault)}})
			case next.TrimHistory:
				go func() { report(status{Answer: answerOf(history.Trim(ctx))}) }()
			default:
				return
			}
		}
	}()

	slow := time.AfterFunc(startTimeout, func() { end(fmt.Errorf("it was not ready after %s", startTimeout)) })
	ready := false
	if err := all.start(ctx, addOns); err != nil {
		end(err)
	} else if ready = slow.Stop(); ready {
		report(status{})
	}
	<-ctx.Done()
	cause := context.Cause(ctx)
	last := status{Error: cause.Error()}
	_, last.NoNamespaces = errors.AsType[noNamespaces](cause)
	report(last)

	// After a failed start the owner may try again in the directory.
	shutDown(s, s.State.Name == "" && (ready || errors.Is(cause, errAbandoned)))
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
