package node

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/slipway-dev/slipway/internal/host/proc"
)

func (w *worker) publishChanges(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.dirty:
		}
		if err := w.publish(ctx); err != nil && !apierrors.IsNotFound(err) && proc.Sleep(ctx, retryInterval) {
			w.dirty.raise()
		}
	}
}

func (w *worker) publish(ctx context.Context) error {
	pods := w.node.Client.CoreV1().Pods(w.pod.Namespace)
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		pod, err := pods.Get(ctx, w.pod.Name, metav1.GetOptions{})
		if err != nil || pod.UID != w.pod.UID {
			return err
		}
		before := pod.Status.DeepCopy()
		if w.fillStatus(pod); equality.Semantic.DeepEqual(before, &pod.Status) {
			return nil
		}
		_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		return err
	})
}

func (w *worker) fillStatus(pod *corev1.Pod) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := &pod.Status
	s.StartTime, s.ObservedGeneration = &w.startedAt, pod.Generation
	s.HostIP, s.HostIPs = w.node.Addresses.Node.String(), []corev1.HostIP{{IP: w.node.Addresses.Node.String()}}
	if w.ip.IsValid() {
		s.PodIP, s.PodIPs = w.ip.String(), []corev1.PodIP{{IP: w.ip.String()}}
	}

	s.InitContainerStatuses, s.ContainerStatuses, s.EphemeralContainerStatuses = nil, nil, nil
	var incomplete, unready []string
	running, succeeded := true, true
	for i, t := range w.tasks {
		status := *t.status.DeepCopy()
		// No limit is enforced, so whatever a resize asks for is in effect at once.
		if resources := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)[i].Resources; status.State.Running != nil {
			status.Resources, status.AllocatedResources = &resources, resources.Requests
		}
		completed := status.State.Terminated != nil && status.State.Terminated.ExitCode == 0
		if t.init {
			s.InitContainerStatuses = append(s.InitContainerStatuses, status)
			if !completed && (!t.isSidecar() || !t.hasStarted()) {
				incomplete = append(incomplete, status.Name)
			}
		} else {
			s.ContainerStatuses = append(s.ContainerStatuses, status)
			running = running && status.ContainerID != ""
			succeeded = succeeded && completed
		}
		if !status.Ready && (!t.init || t.isSidecar()) {
			unready = append(unready, status.Name)
		}
	}
	for _, t := range w.ephemeral {
		s.EphemeralContainerStatuses = append(s.EphemeralContainerStatuses, *t.status.DeepCopy())
	}

	switch {
	case w.ended && w.isOverdue:
		s.Phase, s.Reason, s.Message = corev1.PodFailed, "DeadlineExceeded", "Pod was active on the node longer than the specified deadline"
	case w.ended && succeeded:
		s.Phase = corev1.PodSucceeded
	case w.ended:
		s.Phase = corev1.PodFailed
	case running:
		s.Phase = corev1.PodRunning
	default:
		s.Phase = corev1.PodPending
	}
	w.fillConditions(pod, incomplete, unready)
}

// fillConditions takes the names of the init containers that have not completed, and of the containers that are not ready.
func (w *worker) fillConditions(pod *corev1.Pod, incomplete, unready []string) {
	initialized := corev1.PodCondition{Type: corev1.PodInitialized}
	if len(incomplete) > 0 {
		initialized.Reason, initialized.Message = "ContainersNotInitialized", fmt.Sprint("containers with incomplete status: ", incomplete)
	}
	containers := corev1.PodCondition{Type: corev1.ContainersReady}
	switch {
	case pod.Status.Phase == corev1.PodSucceeded:
		containers.Reason = "PodCompleted"
	case pod.Status.Phase == corev1.PodFailed:
		containers.Reason = "PodFailed"
	case len(unready) > 0:
		containers.Reason, containers.Message = "ContainersNotReady", fmt.Sprint("containers with unready status: ", unready)
	}
	ready := containers
	ready.Type = corev1.PodReady
	for _, gate := range pod.Spec.ReadinessGates {
		isOpen := func(c corev1.PodCondition) bool {
			return c.Type == gate.ConditionType && c.Status == corev1.ConditionTrue
		}
		if ready.Reason == "" && !slices.ContainsFunc(pod.Status.Conditions, isOpen) {
			ready.Reason, ready.Message = "ReadinessGatesNotReady", fmt.Sprintf("the status of pod readiness gate %q is not \"True\"", gate.ConditionType)
		}
	}

	setCondition(pod, corev1.PodCondition{Type: corev1.PodReadyToStartContainers}, w.ip.IsValid() && !w.ended)
	for _, c := range []corev1.PodCondition{initialized, containers, ready, {Type: corev1.PodScheduled}} {
		setCondition(pod, c, c.Reason == "")
	}
}

func setCondition(pod *corev1.Pod, condition corev1.PodCondition, holds bool) {
	condition.Status, condition.LastTransitionTime, condition.ObservedGeneration = corev1.ConditionFalse, metav1.Now(), pod.Generation
	if holds {
		condition.Status = corev1.ConditionTrue
	}
	all := pod.Status.Conditions
	i := slices.IndexFunc(all, func(c corev1.PodCondition) bool { return c.Type == condition.Type })
	if i < 0 {
		pod.Status.Conditions = append(all, condition)
		return
	}
	if all[i].Status == condition.Status {
		condition.LastTransitionTime = all[i].LastTransitionTime
	}
	all[i] = condition
}
