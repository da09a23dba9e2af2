package node

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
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
		w.fillStatus(&pod.Status)
		_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		return err
	})
}

func (w *worker) fillStatus(s *corev1.PodStatus) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s.StartTime = &w.startedAt
	s.HostIP, s.HostIPs = w.node.Addresses.Node.String(), []corev1.HostIP{{IP: w.node.Addresses.Node.String()}}
	if w.ip.IsValid() {
		s.PodIP, s.PodIPs = w.ip.String(), []corev1.PodIP{{IP: w.ip.String()}}
	}

	s.InitContainerStatuses, s.ContainerStatuses = nil, nil
	initialized, ready, running, succeeded := true, true, true, true
	for _, t := range w.tasks {
		status := *t.status.DeepCopy()
		completed := status.State.Terminated != nil && status.State.Terminated.ExitCode == 0
		if t.init {
			s.InitContainerStatuses = append(s.InitContainerStatuses, status)
			initialized = initialized && (completed || t.isSidecar() && status.ContainerID != "")
		} else {
			s.ContainerStatuses = append(s.ContainerStatuses, status)
			running = running && status.ContainerID != ""
			succeeded = succeeded && completed
		}
		ready = ready && status.Ready
	}
	switch {
	case w.ended && succeeded:
		s.Phase = corev1.PodSucceeded
	case w.ended:
		s.Phase = corev1.PodFailed
	case running:
		s.Phase = corev1.PodRunning
	default:
		s.Phase = corev1.PodPending
	}
	setCondition(s, corev1.PodReadyToStartContainers, w.ip.IsValid() && !w.ended)
	setCondition(s, corev1.PodInitialized, initialized)
	setCondition(s, corev1.ContainersReady, ready)
	setCondition(s, corev1.PodReady, ready)
}

func setCondition(s *corev1.PodStatus, kind corev1.PodConditionType, holds bool) {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}
	if holds {
		condition.Status = corev1.ConditionTrue
	}
	i := slices.IndexFunc(s.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if i < 0 {
		s.Conditions = append(s.Conditions, condition)
	} else if s.Conditions[i].Status != condition.Status {
		s.Conditions[i] = condition
	}
}
