package node

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/sandbox/container"
	"github.com/slipway-dev/slipway/internal/sandbox/registry"
)

const (
	// A kubelet's restart delay starts at ten seconds.
	firstRestartDelay = 500 * time.Millisecond
	maxRestartDelay   = 5 * time.Minute
	// relistPeriod is how long a kubelet may take to show that it has replaced a container. Clients count on the status that they saw last for so long.
	relistPeriod   = time.Second
	startErrorCode = 128
)

// Creating is why a container waits for its first run, or Initializing in a pod with init containers. Either comes with a message while something is wrong.
const (
	Creating     = "ContainerCreating"
	Initializing = "PodInitializing"
)

// task is one container of a pod, through all its restarts.
type task struct {
	worker            *worker
	spec              corev1.Container
	init, isEphemeral bool
	image             v1.Image // nil when simulated
	// It is simulated for want of the program lacking, though its image is at hand, or else for whyAbsent.
	lacking   string
	whyAbsent error

	started     chan struct{} // closed when the container has first started
	markStarted func()
	specChanged signal
	// isKilled is set from Node.Kill until the next start.
	isKilled atomic.Bool
	// told has the messages of reportSkipped.
	told sync.Map

	// Guarded by the worker's mutex.
	status           corev1.ContainerStatus
	log, previousLog *logBuffer
	process          container.Process // nil unless it runs
	input            *os.File          // nil unless it runs, and reads its input
}

func newTask(w *worker, spec corev1.Container, init bool) *task {
	t := &task{worker: w, spec: spec, init: init, started: make(chan struct{}), specChanged: newSignal()}
	t.markStarted = sync.OnceFunc(func() { close(t.started) })
	t.status = corev1.ContainerStatus{
		Name: spec.Name, Image: spec.Image, Started: new(false),
		State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: w.firstWait()}},
	}
	return t
}

func (t *task) isSidecar() bool {
	return t.init && ptr.Deref(t.spec.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
}

func (t *task) hasStarted() bool {
	select {
	case <-t.started:
		return true
	default:
		return false
	}
}

// restartsAfter reports whether the container is started again after an exit: by its own rules, its own policy, or else the pod's.
func (t *task) restartsAfter(code int) bool {
	for _, rule := range t.spec.RestartPolicyRules {
		if on := rule.ExitCodes; on != nil && slices.Contains(on.Values, int32(code)) == (on.Operator == corev1.ContainerRestartRuleOnExitCodesOpIn) {
			return true
		}
	}
	policy := corev1.RestartPolicy(ptr.Deref(t.spec.RestartPolicy, corev1.ContainerRestartPolicy(t.worker.pod.Spec.RestartPolicy)))
	switch {
	case t.isEphemeral, policy == corev1.RestartPolicyNever:
		return false
	case t.init && !t.isSidecar(), policy == corev1.RestartPolicyOnFailure:
		return code != 0
	}
	return true
}

// run restarts the container as its policy says, and reports whether it completed.
func (t *task) run(ctx context.Context) bool {
	var delay time.Duration
	for ctx.Err() == nil {
		began, name := time.Now(), t.imageName()
		code, ran := t.runOnce(ctx)
		if !ran {
			return false
		}
		if t.imageName() == name && !t.isKilled.Load() {
			if !t.restartsAfter(code) {
				return code == 0
			}
			delay = restartDelay(delay, time.Since(began))
			if delay > firstRestartDelay && ctx.Err() == nil {
				t.wait("CrashLoopBackOff", "back-off "+delay.String()+" restarting failed container")
			}
			t.await(ctx, time.After(delay), func() bool { return t.imageName() != name || t.isKilled.Load() })
		}
		if t.isKilled.Swap(false) {
			delay = 0
		}
		// The layers of an image go when it is built again.
		if (t.image != nil || t.imageName() != name) && !t.worker.retry(ctx, "Failed", t.pull) {
			return false
		}
	}
	return false
}

// awaitOtherImage reports whether the pod has come to name another image for the container, before ctx has ended.
func (t *task) awaitOtherImage(ctx context.Context, name string) bool {
	return t.await(ctx, nil, func() bool { return t.imageName() != name })
}

// await reports whether a change has come about, before ctx has ended or a time has come.
func (t *task) await(ctx context.Context, until <-chan time.Time, hasChanged func() bool) bool {
	for !hasChanged() {
		select {
		case <-ctx.Done():
			return false
		case <-until:
			return false
		case <-t.specChanged:
		}
	}
	return true
}

// restartDelay doubles the last delay, if any. As on a kubelet, a run of twice the longest delay clears the record.
func restartDelay(last, ran time.Duration) time.Duration {
	if last == 0 || ran > 2*maxRestartDelay {
		return firstRestartDelay
	}
	return min(2*last, maxRestartDelay)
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
	w := t.worker
	// A pod that began with no process has no network to give one.
	isSimulated := t.image == nil || w.home == nil
	var files *container.Image
	if !isSimulated {
		var err error
		if files, err = w.node.Runtime.Open(t.image); err != nil {
			return t.failToStart(newLogBuffer(), err), true
		}
		defer files.Close()
		defer func() { _ = workdir.RemoveAll(t.dir()) }()
	}
	var spec container.Spec
	// A variable's ConfigMap or Secret may still be on its way.
	for last := ""; ; {
		env, err := t.environment()
		if err == nil && !isSimulated {
			spec, err = t.processSpec(env, files)
		}
		if err == nil {
			if last != "" {
				t.wait(w.firstWait(), "")
			}
			break
		}
		if err.Error() != last {
			last = err.Error()
			w.node.events.Event(w.pod, corev1.EventTypeWarning, "Failed", "Error: "+last)
			t.wait("CreateContainerConfigError", last)
		}
		if !proc.Sleep(ctx, retryInterval) {
			return 0, false
		}
	}
	if isSimulated {
		t.simulate(ctx)
		return 0, true
	}
	return t.execute(ctx, spec), true
}

func (t *task) simulate(ctx context.Context) {
	log, name := newLogBuffer(), t.imageName()
	fmt.Fprintln(log, "slipway: this container is simulated, because its image is not in the sandbox")
	if failure, wasAsked := errors.AsType[registry.UnpulledError](t.whyAbsent); wasAsked {
		fmt.Fprintln(log, "slipway:", failure)
	}
	what := name
	if t.lacking != "" {
		what = t.lacking + " of " + what
	}
	t.begin(SimulatedPrefix, SimulatedPrefix+what, log)
	if t.restartsAfter(0) {
		t.setStarted()
		t.setReady(true)
		t.awaitOtherImage(ctx, name)
	}
	t.end(0, "Completed", "")
}

// imageID names the image by its digest.
func (t *task) imageID() string {
	digest, _ := t.image.Digest() // it has been read to find the image
	repository, _, _ := strings.Cut(t.imageName(), "@")
	return repository + "@" + digest.String()
}

const realPrefix = "slipway://"

func (t *task) failToStart(log *logBuffer, err error) (code int) {
	t.begin(realPrefix, t.imageID(), log)
	t.end(startErrorCode, "StartError", err.Error())
	return startErrorCode
}

// start returns the container's process, and what writes to its input if it has asked for that.
func (t *task) start(spec container.Spec, log *logBuffer) (process container.Process, feed *os.File, err error) {
	var input *os.File
	if t.spec.Stdin {
		if input, feed, err = os.Pipe(); err != nil {
			return nil, nil, err
		}
		defer input.Close()
	}
	if process, err = t.worker.home.Start(spec, input, log); err != nil {
		feed.Close()
	}
	return process, feed, err
}

func (t *task) execute(ctx context.Context, spec container.Spec) (code int) {
	w, log := t.worker, newLogBuffer()
	process, feed, err := t.start(spec, log)
	if err != nil {
		return t.failToStart(log, err)
	}
	defer feed.Close()
	t.begin(realPrefix, t.imageID(), log)
	w.update(func() { t.process, t.input = process, feed })
	t.tell("Created", "Container created")
	t.tell("Started", "Container started")
	for _, limit := range slices.Concat(process.Limits(), w.limits()) {
		t.reportSkipped("container " + t.spec.Name + " " + limit)
	}

	running, exited := context.WithCancel(context.WithoutCancel(ctx))
	var supervisor sync.WaitGroup
	supervisor.Go(func() { t.supervise(ctx, running, process) })
	code = process.Wait()
	exited()
	supervisor.Wait()
	w.node.releaseLeases(context.WithoutCancel(ctx), w.pod)

	reason := "Error"
	if code == 0 {
		reason = "Completed"
	} else if t.isKilled.Load() {
		reason = ReasonKilled
	}
	t.end(code, reason, t.lastWords(code, log))
	return code
}

// supervise watches over a process while running lasts. It stops the process if ctx ends, if it is unhealthy, or if its image is changed.
func (t *task) supervise(ctx, running context.Context, process container.Process) {
	w := t.worker
	var helpers sync.WaitGroup
	defer helpers.Wait()
	kills := make(chan int64, 3) // each gives the seconds of grace
	helpers.Go(func() {
		if !t.runHook(running, "PostStart", t.lifecycle().PostStart) {
			kills <- w.usualGrace()
			return
		}
		t.probe(running, func(p *corev1.Probe) { kills <- ptr.Deref(p.TerminationGracePeriodSeconds, w.usualGrace()) })
	})
	name := t.imageName()
	helpers.Go(func() {
		if t.awaitOtherImage(running, name) && (w.isHurried() || proc.Sleep(running, relistPeriod)) {
			kills <- w.usualGrace()
		}
	})

	var graceSeconds int64
	select {
	case <-running.Done():
		return
	case <-ctx.Done():
		graceSeconds = w.graceSeconds.Load()
	case graceSeconds = <-kills:
	}
	if running.Err() == nil {
		t.tell("Killing", "Stopping container "+t.spec.Name)
		t.stop(running, process, time.Duration(graceSeconds)*time.Second)
	}
}

// tell gives the Event that a kubelet does for a usual step. Nobody waits for those of a hurried pod.
func (t *task) tell(reason, message string) {
	if !t.worker.isHurried() {
		t.worker.node.events.Event(t.worker.pod, corev1.EventTypeNormal, reason, message)
	}
}

// limits say, each as a predicate, which of the pod's settings its containers run without.
func (w *worker) limits() (limits []string) {
	if len(w.sysctls()) < len(w.security().Sysctls) {
		limits = append(limits, "ran without the pod's unsafe sysctls")
	}
	if ptr.Deref(w.pod.Spec.ShareProcessNamespace, false) || w.pod.Spec.HostPID {
		limits = append(limits, "saw no processes but its own")
	}
	return limits
}

// The most that a termination message has of its file, and of the log in its place.
const (
	maxMessageBytes    = 4096
	maxMessageLogBytes = 2048
	maxMessageLogLines = 80
)

func (t *task) lastWords(code int, log *logBuffer) string {
	message, _ := os.ReadFile(t.terminationLog()) // one that has gone says nothing
	if len(message) > 0 || code == 0 || t.spec.TerminationMessagePolicy != corev1.TerminationMessageFallbackToLogsOnError {
		return string(message[max(0, len(message)-maxMessageBytes):])
	}
	text := log.tail(maxMessageLogLines)
	return text[max(0, len(text)-maxMessageLogBytes):]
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
		t.status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now().Rfc3339Copy()}}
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
	name := t.imageName()
	t.worker.update(func() {
		t.log.Close()
		t.process, t.input = nil, nil
		t.status.Started, t.status.Ready = new(false), t.init && !t.isSidecar() && code == 0
		t.status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
			ExitCode: int32(code), Reason: reason, Message: message, ContainerID: t.status.ContainerID,
			StartedAt: t.status.State.Running.StartedAt, FinishedAt: metav1.Now().Rfc3339Copy(),
		}}
		// One that is being replaced has not ended for good, which under the policy Never could not be taken back.
		if name != t.status.Image {
			t.retire()
			t.status.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: Creating}}
		}
	})
}
