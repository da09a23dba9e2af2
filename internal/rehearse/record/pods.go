package record

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-dev/slipway/internal/kubeapi/podstate"
	"github.com/slipway-dev/slipway/internal/sandbox/node"
)

const (
	// maxLines is how much of a run's log is kept.
	maxLines     = 20_000
	maxLineBytes = 4 << 20
)

func (r *Recorder) podChanged(ctx context.Context, pod *corev1.Pod, gone bool) {
	if isOLMs(pod) {
		return
	}
	state, known := r.record.Pods[pod.UID]
	now := time.Now()
	if !known {
		state.Seen = now
	}
	if (gone || pod.DeletionTimestamp != nil) && state.Ending.IsZero() {
		state.Ending = now
	}
	state.Pod, state.Gone = pod, gone
	r.record.Pods[pod.UID] = state

	for _, status := range statuses(pod) {
		if status.ContainerID == "" || strings.HasPrefix(status.ImageID, node.SimulatedPrefix) {
			continue
		}
		if r.run(status.ContainerID) == nil {
			r.record.Runs = append(r.record.Runs, Run{Pod: pod.UID, Container: status.Name, Image: imageOf(pod, status), Started: now, id: status.ContainerID})
			go r.follow(ctx, pod, status.Name, status.ContainerID)
		}
		for _, exit := range []*corev1.ContainerStateTerminated{status.LastTerminationState.Terminated, status.State.Terminated} {
			if exit == nil {
				continue
			}
			if run := r.run(exit.ContainerID); run != nil && run.Exit == nil {
				run.Exit, run.Ended, run.Ordered = exit, now, !state.Ending.IsZero()
			}
		}
	}
}

// isOLMs reports whether a pod is one that the sandbox only shows for its OLM, or for a catalog.
func isOLMs(pod *corev1.Pod) bool { return pod.Annotations[node.SimulatedAnnotation] != "" }

// imageOf returns a container's image as the pod names it. A status may give any other name of the same image.
func imageOf(pod *corev1.Pod, status corev1.ContainerStatus) string {
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if c.Name == status.Name {
			return c.Image
		}
	}
	return status.Image
}

func statuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

func (r *Recorder) run(id string) *Run {
	if i := slices.IndexFunc(r.record.Runs, func(run Run) bool { return run.id == id }); i >= 0 {
		return &r.record.Runs[i]
	}
	return nil
}

func (r *Recorder) follow(ctx context.Context, pod *corev1.Pod, container, id string) {
	stream, err := r.client.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Container: container, Follow: true, Timestamps: true}).Stream(ctx)
	if err != nil {
		return // the pod has gone already
	}
	defer stream.Close()
	r.readLog(stream, id)
}

// readLog adds timestamped lines to a run's log. A line past the limit is cut, and those after it are still read.
func (r *Recorder) readLog(stream io.Reader, id string) {
	reader := bufio.NewReader(stream)
	for {
		var line []byte
		for more := true; more; {
			piece, isPrefix, err := reader.ReadLine()
			if err != nil {
				return
			}
			line, more = append(line, piece[:min(len(piece), maxLineBytes-len(line))]...), isPrefix
		}
		stamp, text, _ := strings.Cut(string(line), " ")
		at, _ := time.Parse(time.RFC3339Nano, stamp)
		if r.scope.isShared() { // its nodes have clocks of their own
			at = time.Now()
		}
		r.mu.Lock()
		run := r.run(id)
		run.Log = append(run.Log[max(0, len(run.Log)-maxLines+1):], Line{at, text})
		if r.scope.isShared() && len(r.claims) < maxClaims {
			if c, ok := claimOf(run.Pod, Line{at, text}); ok {
				r.claims = append(r.claims, c)
			}
		}
		r.mu.Unlock()
	}
}

// SortedPods returns the pods in the order in which they appeared.
func (r *Record) SortedPods() []Pod { return slices.SortedFunc(maps.Values(r.Pods), Pod.compare) }

func (p Pod) compare(other Pod) int {
	return cmp.Or(p.Seen.Compare(other.Seen), strings.Compare(p.Name, other.Name))
}

// Simulated returns the images whose containers had no process, sorted.
func (r *Record) Simulated() []string {
	images := []string{}
	for _, pod := range r.Pods {
		for _, status := range statuses(pod.Pod) {
			if image, ok := strings.CutPrefix(status.ImageID, node.SimulatedPrefix); ok {
				images = append(images, image)
			}
		}
	}
	slices.Sort(images)
	return slices.Compact(images)
}

// Ready reports whether the pod is Ready or has completed.
func (p Pod) Ready() bool {
	return p.Status.Phase == corev1.PodSucceeded || podstate.IsReady(p.Pod)
}

// Unpacking reports whether the sandbox's node is still getting a container's image ready for its first run.
// A kubelet gives the same status to a pod whose volume is missing.
func (p Pod) Unpacking() bool {
	due := func(s corev1.ContainerStatus) bool {
		return p.Ending.IsZero() && !p.Gone && s.State.Waiting != nil && *s.State.Waiting == corev1.ContainerStateWaiting{Reason: node.Creating}
	}
	for i, s := range p.Status.InitContainerStatuses {
		completed := s.State.Terminated != nil && s.State.Terminated.ExitCode == 0
		sidecarStarted := p.Spec.InitContainers[i].RestartPolicy != nil && ptr.Deref(s.Started, false)
		if !completed && !sidecarStarted {
			return due(s)
		}
	}
	return slices.ContainsFunc(p.Status.ContainerStatuses, due)
}

// PullFailure says why an image of the pod cannot be pulled, or returns "".
func (p Pod) PullFailure() string {
	for _, status := range statuses(p.Pod) {
		if w := status.State.Waiting; w != nil && podstate.IsPullFailure(w.Reason) {
			return w.Reason + ": " + w.Message
		}
	}
	return ""
}

// Trouble says what keeps a pod from being Ready. It is "" when nothing has gone wrong yet.
func (r *Record) Trouble(pod Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Reason == corev1.PodReasonUnschedulable {
			return Unschedulable + c.Message
		}
	}
	for _, status := range statuses(pod.Pod) {
		if waiting := status.State.Waiting; waiting != nil && waiting.Message != "" {
			return "container " + status.Name + " is waiting: " + waiting.Message
		}
	}
	for _, event := range slices.Backward(r.Events) {
		if event.InvolvedObject.UID == pod.UID && event.Reason == "Unhealthy" {
			return event.Message
		}
	}
	return ""
}

// Unschedulable starts the Trouble of a pod that fits no node.
const Unschedulable = "it fits no node: "
