package node

import (
	"context"
	"crypto/rand"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/sandbox/container"
)

const (
	// A kubelet's restart delay starts at ten seconds.
	firstRestartDelay = 500 * time.Millisecond
	maxRestartDelay   = 5 * time.Minute
	minimumGrace      = 2 * time.Second
	startErrorCode    = 128
)

// Creating is why a container waits for its first run. It comes with a message while something is wrong.
const Creating = "ContainerCreating"

// task is one container of a pod, through all its restarts.
type task struct {
	worker *worker
	spec   corev1.Container
	init   bool
	image  v1.Image // nil when simulated
	// lacking is the program for want of which it is simulated, though its image is at hand.
	lacking string

	started     chan struct{} // closed when the container has first started
	markStarted func()

	// Guarded by the worker's mutex.
	status           corev1.ContainerStatus
	log, previousLog *logBuffer
	process          container.Process // nil unless it runs
}

func newTask(w *worker, spec corev1.Container, init bool) *task {
	t := &task{worker: w, spec: spec, init: init, started: make(chan struct{})}
	t.markStarted = sync.OnceFunc(func() { close(t.started) })
	t.status = corev1.ContainerStatus{
		Name: spec.Name, Image: spec.Image, Started: new(false),
		State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: Creating}},
	}
	return t
}

func (t *task) isSidecar() bool {
	return t.init && ptr.Deref(t.spec.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
}

// runsToCompletion reports whether the container is meant to exit.
func (t *task) runsToCompletion() bool {
	return !t.isSidecar() && (t.init || t.worker.pod.Spec.RestartPolicy != corev1.RestartPolicyAlways)
}

// run restarts the container as its policy says, and reports whether it completed.
func (t *task) run(ctx context.Context) bool {
	var delay time.Duration
	for ctx.Err() == nil {
		began := time.Now()
		code, ran := t.runOnce(ctx)
		if !ran {
			return false
		}
		if t.runsToCompletion() && (code == 0 || t.worker.pod.Spec.RestartPolicy == corev1.RestartPolicyNever) {
			return code == 0
		}
		delay = restartDelay(delay, time.Since(began))
		if delay > firstRestartDelay && ctx.Err() == nil {
			t.wait("CrashLoopBackOff", "back-off "+delay.String()+" restarting failed container")
		}
		// The layers of an image go when it is built again.
		if proc.Sleep(ctx, delay) && t.image != nil {
			if img, err := t.pull(ctx); err == nil {
				t.image = img
			}
		}
	}
	return false
}

// restartDelay doubles the last delay, if any. As on a kubelet, a run of twice the longest delay clears the record.
func restartDelay(last, ran time.Duration) time.Duration {
	if last == 0 || ran > 2*maxRestartDelay {
		return firstRestartDelay
	}
	return min(2*last, maxRestartDelay)
}

// pull returns the container's image, at the digest that PinAnnotation gives it, if any.
func (t *task) pull(ctx context.Context) (v1.Image, error) {
	if pinned := t.worker.pod.Annotations[PinAnnotation]; strings.HasPrefix(pinned, t.spec.Image+"@") {
		return t.worker.node.Pull(ctx, pinned)
	}
	return t.worker.node.Pull(ctx, t.spec.Image)
}

func (t *task) running() container.Process {
	t.worker.mu.Lock()
	defer t.worker.mu.Unlock()
	return t.process
}

func (t *task) standsBy() bool {
	process := t.running()
	return process != nil && process.StandsBy()
}

func (t *task) runOnce(ctx context.Context) (code int, ran bool) {
	var env *environment
	var spec container.Spec
	// A variable's ConfigMap or Secret may still be on its way.
	for last := ""; ; {
		var err error
		if env, err = t.environment(); err == nil && t.image != nil {
			spec, err = t.processSpec(env)
		}
		if err == nil {
			if last != "" {
				t.wait(Creating, "")
			}
			break
		}
		if err.Error() != last {
			last = err.Error()
			t.wait("CreateContainerConfigError", last)
		}
		if !proc.Sleep(ctx, retryInterval) {
			return 0, false
		}
	}
	if t.image == nil {
		t.simulate(ctx)
		return 0, true
	}
	return t.execute(ctx, spec), true
}

func (t *task) simulate(ctx context.Context) {
	log := newLogBuffer()
	_, _ = log.Write([]byte("slipway: this container is simulated, because its image is not in the sandbox\n"))
	what := t.spec.Image
	if t.lacking != "" {
		what = t.lacking + " of " + what
	}
	t.begin(SimulatedPrefix, SimulatedPrefix+what, log)
	if !t.runsToCompletion() {
		t.setStarted()
		t.setReady(true)
		<-ctx.Done()
	}
	t.end(0, "Completed", "")
}

func (t *task) execute(ctx context.Context, spec container.Spec) (code int) {
	w, log := t.worker, newLogBuffer()
	defer func() { _ = workdir.RemoveAll(t.dir()) }()
	var process container.Process
	digest, err := t.image.Digest()
	if err == nil {
		err = t.unpack(spec)
	}
	if err == nil {
		process, err = w.home.Start(spec, log)
	}
	repository, _, _ := strings.Cut(t.spec.Image, "@")
	t.begin("slipway://", repository+"@"+digest.String(), log)
	if err != nil {
		t.end(startErrorCode, "StartError", err.Error())
		return startErrorCode
	}
	w.update(func() { t.process = process })
	t.reportSkipped(process)

	running, exited := context.WithCancel(context.WithoutCancel(ctx))
	var helpers sync.WaitGroup
	unhealthy := newSignal()
	helpers.Go(func() { t.probe(running, unhealthy) })
	helpers.Go(func() {
		var graceSeconds int64
		select {
		case <-running.Done():
			return
		case <-ctx.Done():
			graceSeconds = w.graceSeconds.Load()
		case <-unhealthy:
			graceSeconds = ptr.Deref(w.pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
		}
		stop := syscall.SIGTERM
		if w.current().Annotations[QuitAnnotation] == "true" {
			stop = syscall.SIGQUIT
		}
		process.Signal(stop)
		if proc.Sleep(running, max(minimumGrace, time.Duration(graceSeconds)*time.Second)) {
			process.Signal(syscall.SIGKILL)
		}
	})
	code = process.Wait()
	exited()
	helpers.Wait()
	w.node.releaseLeases(context.WithoutCancel(ctx), w.pod)

	reason := "Error"
	if code == 0 {
		reason = "Completed"
	}
	message, _ := os.ReadFile(t.terminationLog())
	t.end(code, reason, string(message[max(0, len(message)-4096):]))
	return code
}

func (t *task) wait(reason, message string) {
	t.worker.update(func() {
		t.retire()
		t.status.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
	})
}

// retire moves an ended run to the last state.
func (t *task) retire() {
	if t.status.State.Terminated != nil {
		t.status.LastTerminationState = t.status.State
	}
}

func (t *task) begin(scheme, imageID string, log *logBuffer) {
	t.worker.update(func() {
		t.retire()
		if t.status.ContainerID != "" {
			t.status.RestartCount++
		}
		t.status.ContainerID, t.status.ImageID = scheme+strings.ToLower(rand.Text()), imageID
		t.status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
		t.log, t.previousLog = log, t.log
	})
}

func (t *task) setStarted() {
	t.worker.update(func() { t.status.Started = new(true) })
	t.markStarted()
}

func (t *task) setReady(ready bool) {
	t.worker.update(func() { t.status.Ready = ready })
}

func (t *task) end(code int, reason, message string) {
	t.worker.update(func() {
		t.log.Close()
		t.process = nil
		t.status.Started, t.status.Ready = new(false), t.init && !t.isSidecar() && code == 0
		t.status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
			ExitCode: int32(code), Reason: reason, Message: message, ContainerID: t.status.ContainerID,
			StartedAt: t.status.State.Running.StartedAt, FinishedAt: metav1.Now(),
		}}
	})
}
