package record

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-dev/slipway/internal/kubeapi/podlog"
	"github.com/slipway-dev/slipway/internal/kubeapi/podstate"
	"github.com/slipway-dev/slipway/internal/sandbox/node"
)

// maxLines is how much of a run's log is kept.
const maxLines = 20_000

func (r *Recorder) podChanged(ctx context.Context, pod *corev1.Pod, gone bool) {
	if isOLMs(pod) {
		return
	}
	state, known := r.seen.Pods[pod.UID]
	now := time.Now()
	if !known {
		state.Seen = now
		state.Operator = r.operatorOf(pod)
	}
	if (gone || pod.DeletionTimestamp != nil) && state.Ending.IsZero() {
		state.Ending = now
	}
	state.Pod, state.Gone = pod, gone
	r.seen.Pods[pod.UID] = state

	for _, status := range statuses(pod) {
		if status.ContainerID == "" || strings.HasPrefix(status.ImageID, node.SimulatedPrefix) {
			continue
		}
		if r.run(status.ContainerID) == nil {
			r.seen.Runs = append(r.seen.Runs, Run{Pod: pod.UID, Container: status.Name, Image: imageOf(pod, status), Started: now, id: status.ContainerID})
			go podlog.Follow(ctx, r.client, pod, status.Name, time.Time{}, func(line Line) { r.addLine(status.ContainerID, line) })
		}
		for _, exit := range []*corev1.ContainerStateTerminated{status.LastTerminationState.Terminated, status.State.Terminated} {
			if exit == nil {
				continue
			}
			if run := r.run(exit.ContainerID); run != nil && run.Exit == nil {
				run.Exit, run.Ended, run.Ordered = exit, now, !state.Ending.IsZero() || exit.Reason == node.ReasonKilled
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
	if i := slices.IndexFunc(r.seen.Runs, func(run Run) bool { return run.id == id }); i >= 0 {
		return &r.seen.Runs[i]
	}
	return nil
}

// addLine adds to the log of a run, and drops the oldest line of one that is full.
func (r *Recorder) addLine(id string, line Line) {
	if r.scope.isShared() { // its nodes have clocks of their own
		line.At = time.Now()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	run := r.run(id)
	if run == nil { // it has been forgotten
		return
	}
	run.Log = append(run.Log[max(0, len(run.Log)-maxLines+1):], line)
	if r.scope.isShared() && len(r.claims) < maxClaims {
		if c, ok := claimOf(run.Pod, line); ok {
			r.claims = append(r.claims, c)
		}
	}
}

// SortedPods returns the pods in the order in which they appeared.
func (a *Activity) SortedPods() []Pod { return slices.SortedFunc(maps.Values(a.Pods), Pod.compare) }

func (p Pod) compare(other Pod) int {
	return cmp.Or(p.Seen.Compare(other.Seen), strings.Compare(p.Name, other.Name))
}

// Simulated returns the images whose containers had no process, sorted.
func (a *Activity) Simulated() []string {
	images := []string{}
	for _, pod := range a.Pods {
		for _, status := range statuses(pod.Pod) {
			if image, ok := strings.CutPrefix(status.ImageID, node.SimulatedPrefix); ok {
				images = append(images, image)
			}
		}
	}
	slices.Sort(images)
	return slices.Compact(images)
}

// IsSimulated reports whether one of the pod's containers has no process.
func (p Pod) IsSimulated() bool {
	return slices.ContainsFunc(statuses(p.Pod), func(s corev1.ContainerStatus) bool { return strings.HasPrefix(s.ImageID, node.SimulatedPrefix) })
}

// Ready reports whether the pod is Ready or has completed.
func (p Pod) Ready() bool {
	return p.Status.Phase == corev1.PodSucceeded || podstate.IsReady(p.Pod)
}

// Unpacking reports whether the sandbox's node is still getting a container's image ready for its first run.
// A kubelet gives the same status to a pod whose volume is missing.
func (p Pod) Unpacking() bool {
	due := func(s corev1.ContainerStatus) bool {
		waiting := ptr.Deref(s.State.Waiting, corev1.ContainerStateWaiting{})
		return p.Ending.IsZero() && !p.Gone && waiting.Message == "" && (waiting.Reason == node.Creating || waiting.Reason == node.Initializing)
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

// Trouble says what keeps a pod from being Ready. It has no Cause while nothing has gone wrong.
func (a *Activity) Trouble(pod Pod) podstate.Trouble {
	// Any other warning, such as the scheduler's about a claim that is not bound yet, outlasts its cause.
	var warnings []corev1.Event
	for _, event := range a.Events {
		if event.Reason == "Unhealthy" {
			warnings = append(warnings, event)
		}
	}
	return podstate.Of(pod.Pod, warnings)
}

// Real names the pod's containers that have a process, or have had one.
func (p Pod) Real() (names []string) {
	for _, status := range statuses(p.Pod) {
		if status.ImageID != "" && !strings.HasPrefix(status.ImageID, node.SimulatedPrefix) {
			names = append(names, status.Name)
		}
	}
	return names
}
