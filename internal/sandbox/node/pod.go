package node

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/sandbox/container"
	"github.com/slipway-dev/slipway/internal/sandbox/registry"
)

const (
	// retryInterval paces a pod that waits for something.
	retryInterval = 200 * time.Millisecond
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

	stop         context.CancelFunc
	graceSeconds atomic.Int64

	mu    sync.Mutex // guards what follows, and each task's status
	ip    netip.Addr
	home  container.Pod // nil when every container is simulated
	tasks []*task       // init containers first
	ended bool
}

func startWorker(ctx context.Context, n *Node, pod *corev1.Pod) *worker {
	w := &worker{
		node: n, pod: pod, dir: filepath.Join(n.Dir, "pods", string(pod.UID)), startedAt: metav1.Now(),
		inputs: newSignal(), dirty: newSignal(),
	}
	w.volumes = &volumes{worker: w, tokens: map[string]token{}, written: map[string]files{}}
	for i, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		w.tasks = append(w.tasks, newTask(w, c, i < len(pod.Spec.InitContainers)))
	}
	var alive context.Context
	alive, w.stop = context.WithCancel(ctx)
	go w.run(ctx, alive)
	return w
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
	if w.retry(alive, "FailedCreatePodSandBox", w.prepare) && w.retry(alive, "FailedMount", w.volumes.project) {
		helpers.Go(func() { w.refreshVolumes(alive) })
		w.runContainers(alive)
	}
	w.update(func() { w.ended = true })
	<-alive.Done()
	helpers.Wait()

	logUnexpected("publishing a pod's last status", w.publish(ctx))
	if w.home != nil {
		_ = w.home.Close()
	}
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
				w.wait(Creating, "")
			}
			return true
		}
		if err.Error() != last && ctx.Err() == nil {
			last = err.Error()
			event, waiting := reason, Creating
			if errors.Is(err, registry.ErrNotFound) {
				event, waiting = "Failed", "ErrImagePull"
			}
			w.node.events.Event(w.pod, corev1.EventTypeWarning, event, last)
			w.wait(waiting, last)
		}
	}
	return false
}

func (w *worker) wait(reason, message string) {
	for _, t := range w.tasks {
		t.wait(reason, message)
	}
}

// prepare finds out which containers can really run, and gives the pod its address.
func (w *worker) prepare(ctx context.Context) error {
	runs := false
	for _, t := range w.tasks {
		img, err := t.pull(ctx)
		if err != nil && (!errors.Is(err, registry.ErrNotFound) || w.pod.Annotations[NeedsImageAnnotation] == "true") {
			return err
		}
		t.lacking = lackingProgram(img, t.spec)
		if w.pod.Annotations[SimulatedAnnotation] == "true" || t.lacking != "" {
			img = nil
		}
		t.image = img
		runs = runs || img != nil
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

func hostname(pod *corev1.Pod) string {
	if pod.Spec.Hostname != "" {
		return pod.Spec.Hostname
	}
	return strings.TrimRight(pod.Name[:min(len(pod.Name), 63)], "-.")
}

func (w *worker) task(name string) *task {
	if i := slices.IndexFunc(w.tasks, func(t *task) bool { return t.spec.Name == name }); i >= 0 {
		return w.tasks[i]
	}
	return nil
}
