package container

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/slipway-dev/slipway/internal/host/proc"
)

// InitName is the name under which this program becomes a container's first process. See Init.
const InitName = "slipway-container"

// start runs the container in the calling thread's network namespace. It returns once the
// container's own program has replaced slipway's, or with the reason why it could not.
// setup gives it its streams.
func start(spec Spec, setup func(*exec.Cmd)) (*exec.Cmd, error) {
	failures, report, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer failures.Close()
	orders, order, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, report.Close())
	}
	defer order.Close()
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{InitName}, Env: []string{"TMPDIR=" + os.DevNull}, // a library makes a directory there as it loads
		ExtraFiles:  []*os.File{report, orders},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true, Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC},
	}
	if attributes := cmd.SysProcAttr; !spec.SharesIDs {
		// There is one user ID to be had, so the container maps its own user to that one.
		attributes.Cloneflags |= syscall.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: spec.UID, HostID: os.Geteuid(), Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: spec.GID, HostID: os.Getegid(), Size: 1}}
		attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_DAC_OVERRIDE, unix.CAP_SETPCAP}
	}
	setup(cmd)
	err = cmd.Start()
	report.Close()
	orders.Close()
	if err != nil {
		return nil, unavailable{fmt.Errorf("creating the container's namespaces: %w", err)}
	}
	_ = json.NewEncoder(order).Encode(spec) // if it has gone, it says why below
	if reason, _ := io.ReadAll(failures); len(reason) > 0 {
		_ = cmd.Wait()
		if cmd.ProcessState.ExitCode() == exitUnavailable {
			return nil, unavailable{errors.New(string(reason))}
		}
		return nil, errors.New(string(reason))
	}
	return cmd, nil
}

// Run runs one container to its end, outside any sandbox, and returns its exit code.
// It has the host's network, or else none.
func Run(ctx context.Context, spec Spec, hostNetwork bool, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	runtime.LockOSThread() // the container dies with the thread that started it
	defer runtime.UnlockOSThread()
	cmd, err := start(spec, func(cmd *exec.Cmd) {
		cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Pdeathsig = stdin, stdout, stderr, syscall.SIGKILL
		if !hostNetwork {
			cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWNET
		}
	})
	if err != nil {
		return 0, err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	_ = cmd.Wait()
	return proc.ExitCode(cmd.ProcessState), nil
}
