package node

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/sandbox/container"
)

const (
	// retryInterval paces a pod that waits for something.
	retryInterval = 200 * time.Millisecond
	// slowPull is how long a pod may go without a status while its images are found.
	slowPull = 300 * time.Millisecond
	// refreshInterval is the longest that a volume goes without a refresh, which tokens need.
	refreshInterval = time.Minute
)

// worker takes one pod from its arrival on the node to its removal.
type worker struct {
	node *Node
	// pod is the pod as it arrived.
	pod       *corev1.Pod
	dir       string
	startedAt metav1.Time
	volumes   *volumes
	inputs    signal // something that a volume is made from has changed
	dirty     signal // the status has changed
	// specChanged is raised when the pod may have changed, and prepared closes once it has its address.
	specChanged signal
	prepared    chan struct{}
	tasks       []*task // init containers first

	stop         context.CancelFunc
	graceSeconds atomic.Int64

	mu        sync.Mutex // guards what follows, and each task's status
	ip        netip.Addr
	home      container.Pod // nil when every container is simulated
	ephemeral []*task
	// ended is set once no container will run again, and isOverdue if that is for the pod's deadline.
	ended, isOverdue bool
}

func startWorker(ctx context.Context, n *Node, pod *corev1.Pod) *worker {
	w := &worker{
		node: n, pod: pod, dir: filepath.Join(n.Dir, "pods", string(pod.UID)), startedAt: metav1.Now().Rfc3339Copy(),
		inputs: newSignal(), dirty: newSignal(), specChanged: newSignal(), prepared: make(chan struct{}),
	}
	w.volumes = newVolumes(w)
	w.graceSeconds.Store(w.usualGrace())
	for i, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		w.tasks = append(w.tasks, newTask(w, c, i < len(pod.Spec.InitContainers)))
	}
	var alive context.Context
	alive, w.stop = context.WithCancel(ctx)
	go w.run(ctx, alive)
	return w
}

func (w *worker) usualGrace() int64 {
	return ptr.Deref(w.pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
}

func (w *worker) security() corev1.PodSecurityContext {
	return ptr.Deref(w.pod.Spec.SecurityContext, corev1.PodSecurityContext{})
}

func (w *worker) isHurried() bool {
	return w.node.Hurried || w.pod.Annotations[HurriedAnnotation] == "true"
}

func (w *worker) terminate(graceSeconds int64) {
	w.graceSeconds.Store(graceSeconds)
	w.stop()
}

// run keeps the pod's containers going while alive lasts, then removes the pod.
func (w *worker) run(ctx, alive context.Context) {
	if w.pod.Status.StartTime != nil { // it ran before the sandbox was stopped
		w.node.releaseLeases(ctx, w.pod)
	}
	var helpers sync.WaitGroup
	helpers.Go(func() { w.publishChanges(alive) })
	active, end := context.WithCancel(alive)
	helpers.Go(func() {
		w.followSpec(active, func() {
			w.update(func() { w.isOverdue = true })
			end()
		})
	})
	if w.retry(active, "FailedCreatePodSandBox", w.prepare) && w.retry(active, "FailedMount", w.volumes.project) {
		close(w.prepared)
		helpers.Go(func() { w.refreshVolumes(active) })
		w.runContainers(active)
	}
	end()
	w.update(func() { w.ended = true })
	<-alive.Done()
	helpers.Wait()

	logUnexpected("publishing a pod's last status", w.publish(ctx))
	if w.home != nil {
		_ = w.home.Close()
	}
	w.volumes.close()
	w.node.podIPs.Free(w.ip)
	w.node.simulatedIPs.Free(w.ip)
	logUnexpected("removing a pod's files", workdir.RemoveAll(w.dir))
	logUnexpected("deleting a pod", w.node.Client.CoreV1().Pods(w.pod.Namespace).Delete(ctx, w.pod.Name,
		metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(w.pod.UID))}))
}

// retry repeats step until it works, showing each new failure in an Event and in the pod's status.
func (w *worker) retry(ctx context.Context, reason string, step func(context.Context) error) bool {
	for last := ""; ctx.Err() == nil; proc.Sleep(ctx, retryInterval) {
		err := step(ctx)
		if err == nil {
			if last != "" {
				w.explainWait("")
			}
			return true
		}
		if err.Error() == last || ctx.Err() != nil {
			continue
		}
		last = err.Error()
		if failure, isPull := errors.AsType[pullError](err); isPull {
			w.node.events.Eventf(w.pod, corev1.EventTypeWarning, "Failed", "Failed to pull image %q: %s", failure.task.imageName(), last)
			failure.task.wait(ErrImagePull, last)
		} else {
			w.node.events.Event(w.pod, corev1.EventTypeWarning, reason, last)
			w.explainWait(last)
		}
	}
	return false
}

// explainWait says what is wrong, or that nothing is, in the status of each container that has not run yet.
func (w *worker) explainWait(message string) {
	tasks := w.allTasks()
	w.update(func() {
		for _, t := range tasks {
			if t.status.ContainerID == "" {
				t.status.State.Waiting = &corev1.ContainerStateWaiting{Reason: w.firstWait(), Message: message}
			}
		}
	})
}

// firstWait is why a container waits for its first run.
func (w *worker) firstWait() string {
	if len(w.pod.Spec.InitContainers) > 0 {
		return Initializing
	}
	return Creating
}

// prepare finds out which containers can really run, and gives the pod its address.
func (w *worker) prepare(ctx context.Context) error {
	defer time.AfterFunc(slowPull, w.dirty.raise).Stop()
	runs := false
	for _, t := range w.tasks {
		if err := t.pull(ctx); err != nil {
			return err
		}
		runs = runs || t.image != nil
	}
	if !runs {
		ip, err := w.node.simulatedIPs.Take()
		w.update(func() { w.ip = ip })
		return err
	}
	ip, err := w.node.podIPs.Take()
	if err != nil {
		return err
	}
	home, err := w.node.Runtime.NewPod(ip)
	if err != nil {
		w.node.podIPs.Free(ip)
		return err
	}
	w.update(func() { w.ip, w.home = ip, home })
	return nil
}

// dial connects to a port at the pod's address, or on its own loopback.
func (w *worker) dial(ctx context.Context, port int, loopback bool) (net.Conn, error) {
	w.mu.Lock()
	home, ended := w.home, w.ended
	w.mu.Unlock()
	if home == nil || ended {
		return nil, errors.New("connection refused: the pod runs no process")
	}
	return home.Dial(ctx, port, loopback)
}

func (w *worker) refreshVolumes(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.inputs:
		case <-time.After(refreshInterval):
		}
		_ = w.volumes.project(ctx) // a volume whose source has gone keeps its last content
	}
}

func (w *worker) runContainers(ctx context.Context) {
	var containers, sidecars sync.WaitGroup
	sidecarsCtx, stopSidecars := context.WithCancel(context.WithoutCancel(ctx))
	defer sidecars.Wait()
	defer stopSidecars()
	defer containers.Wait()

	for _, t := range w.tasks {
		switch {
		case t.isSidecar():
			sidecars.Go(func() { t.run(sidecarsCtx) })
			select {
			case <-t.started:
			case <-ctx.Done():
				return
			}
		case t.init:
			if !t.run(ctx) {
				return
			}
		default:
			containers.Go(func() { t.run(ctx) })
		}
	}
}

// update changes the pod's state and has the status published.
func (w *worker) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	w.dirty.raise()
}

// current is the pod as it is now: its labels and annotations may change.
func (w *worker) current() *corev1.Pod {
	if pod, err := w.node.pods.Pods(w.pod.Namespace).Get(w.pod.Name); err == nil && pod.UID == w.pod.UID {
		return pod
	}
	return w.pod
}

// allTasks includes the ephemeral containers.
func (w *worker) allTasks() []*task {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Concat(w.tasks, w.ephemeral)
}

func (w *worker) task(name string) *task {
	all := w.allTasks()
	if i := slices.IndexFunc(all, func(t *task) bool { return t.spec.Name == name }); i >= 0 {
		return all[i]
	}
	return nil
}
