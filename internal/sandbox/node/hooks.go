package node

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/sandbox/container"
)

// minimumGrace is the least time between the signal to stop and SIGKILL.
const minimumGrace = 2 * time.Second

// maxCommandOutput is how much of a probe's or a hook's output goes into an Event.
const maxCommandOutput = 10 << 10

func (t *task) lifecycle() corev1.Lifecycle { return ptr.Deref(t.spec.Lifecycle, corev1.Lifecycle{}) }

// runHook runs a hook, if there is one, and reports whether it did not fail. kind is PostStart or PreStop.
func (t *task) runHook(ctx context.Context, kind string, hook *corev1.LifecycleHandler) bool {
	var err error
	switch {
	case hook == nil:
	case hook.Exec != nil:
		err = t.runCommand(ctx, kind+" hook", hook.Exec.Command)
	case hook.HTTPGet != nil:
		// A kubelet asks only that it be answered.
		_, _, err = t.get(ctx, hook.HTTPGet, "kube-lifecycle")
	case hook.Sleep != nil && !t.worker.isHurried():
		proc.Sleep(ctx, time.Duration(hook.Sleep.Seconds)*time.Second)
	}
	if err != nil && ctx.Err() == nil {
		t.worker.node.events.Eventf(t.worker.pod, corev1.EventTypeWarning, "Failed"+kind+"Hook", "%sHook failed: %v", kind, err)
	}
	return err == nil
}

// runCommand runs a probe's or a hook's program in the container. Where the image is known to lack some
// of the real one's files, or the container is a process of the host, one that cannot run passes, and is reported.
func (t *task) runCommand(ctx context.Context, what string, args []string) error {
	process := t.running()
	if process == nil || len(args) == 0 {
		return errors.New("the container has no process")
	}
	if !t.worker.node.Isolated {
		t.reportSkipped(fmt.Sprintf("the sandbox did not run the %s of container %s", what, t.spec.Name))
		return nil
	}
	var output bytes.Buffer
	cmd, err := process.Exec(args, func(cmd *exec.Cmd) { cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &output, &output, time.Second })
	if _, isMissing := errors.AsType[container.NoProgramError](err); (isMissing || errors.Is(err, fs.ErrNotExist)) && t.config().Labels[PartialLabel] != "" {
		t.reportSkipped(fmt.Sprintf("the sandbox did not run the %s of container %s, since the image that slipway built has no %s", what, t.spec.Name, args[0]))
		return nil
	}
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	_ = cmd.Wait()
	switch said := output.String(); {
	case cmd.ProcessState.Success():
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("command %q timed out", strings.Join(args, " "))
	default:
		return fmt.Errorf("command %q exited with %d: %s", strings.Join(args, " "), proc.ExitCode(cmd.ProcessState), said[:min(len(said), maxCommandOutput)])
	}
}

// reportSkipped says, once, in what the container has differed from one on a cluster.
func (t *task) reportSkipped(message string) {
	if _, isTold := t.told.LoadOrStore(message, true); !isTold {
		t.worker.node.events.Event(t.worker.pod, corev1.EventTypeNormal, ReasonSkipped, message)
	}
}

// stop ends a process as a kubelet does: its hook, its signal, and SIGKILL once the grace is over. running ends with the process.
func (t *task) stop(running context.Context, process container.Process, grace time.Duration) {
	deadline := time.Now().Add(grace)
	if grace > 0 {
		hook, cancel := context.WithDeadline(running, deadline)
		t.runHook(hook, "PreStop", t.lifecycle().PreStop)
		cancel()
	}
	process.Signal(t.stopSignal())
	if proc.Sleep(running, max(minimumGrace, time.Until(deadline))) {
		process.Signal(syscall.SIGKILL)
	}
}

func (t *task) stopSignal() syscall.Signal {
	if t.worker.current().Annotations[QuitAnnotation] == "true" {
		return syscall.SIGQUIT
	}
	name := string(ptr.Deref(t.lifecycle().StopSignal, corev1.Signal(t.config().StopSignal)))
	if number, err := strconv.Atoi(name); err == nil {
		return syscall.Signal(number)
	}
	return cmp.Or(unix.SignalNum("SIG"+strings.TrimPrefix(strings.ToUpper(name), "SIG")), syscall.SIGTERM)
}
