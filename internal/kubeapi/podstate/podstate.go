// Package podstate says why a pod is not Ready.
package podstate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/slipway-dev/slipway/internal/finding/redact"
	"github.com/slipway-dev/slipway/internal/finding/redact/secrets"
)

const (
	logLines = 8
	// Grace is how long a pod may lack something that another controller is about to supply.
	Grace = 10 * time.Second
)

// Kind is a class of trouble.
type Kind int

// The kinds that callers tell apart.
const (
	Other Kind = iota
	Crash
	Pull
	Mount
	Unschedulable
)

// Never is the Final of a trouble that may pass, and so counts only when a wait is over.
const Never time.Duration = -1

// Trouble is why a pod is not Ready. With no Cause, nothing is known to be wrong.
type Trouble struct {
	Kind       Kind
	Cause, Fix string
	// Final is how long it must last to count.
	Final time.Duration
	// Container is set when its log may explain it.
	Pod, Container string
}

// Of reads a pod's status, and the last of its own among some Warning events.
func Of(pod *corev1.Pod, warnings []corev1.Event) Trouble {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
			return Trouble{}
		}
		if condition.Reason == corev1.PodReasonUnschedulable { // an autoscaler may add a node
			return Trouble{Kind: Unschedulable, Cause: "its pod fits no node: " + condition.Message, Fix: "change its requests, selectors or tolerations", Final: time.Minute}
		}
	}
	for _, s := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := ptr.Deref(s.State.Waiting, corev1.ContainerStateWaiting{})
		switch exit := cmp.Or(s.State.Terminated, s.LastTerminationState.Terminated); {
		case exit != nil && s.RestartCount > 0 && s.State.Running == nil && !s.Ready: // some operators restart once on purpose
			return Exiting(pod, s.Name, exit)
		case IsPullFailure(waiting.Reason):
			return Trouble{Kind: Pull, Cause: fmt.Sprintf("image %s cannot be pulled: %s", s.Image, waiting.Message), Fix: "push it to a registry that the cluster can read", Pod: pod.Name}
		case strings.HasPrefix(waiting.Reason, "CreateContainer"):
			return Trouble{Cause: fmt.Sprintf("container %s cannot be created: %s", s.Name, waiting.Message), Fix: "supply what it lacks, or change the pod", Final: Grace}
		}
	}
	for _, event := range slices.Backward(warnings) {
		if event.InvolvedObject.UID != pod.UID {
			continue
		}
		if event.Reason == "FailedMount" && pod.Status.Phase == corev1.PodPending {
			return Trouble{Kind: Mount, Cause: event.Message, Fix: "create what the volume names", Final: Grace}
		}
		return Trouble{Cause: event.Message, Final: Never, Pod: pod.Name, Container: cmp.Or(pod.Annotations["kubectl.kubernetes.io/default-container"], pod.Spec.Containers[0].Name)}
	}
	for _, s := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := s.State.Waiting; waiting != nil && waiting.Message != "" {
			return Trouble{Cause: "container " + s.Name + " is waiting: " + waiting.Message, Final: Never}
		}
	}
	return Trouble{}
}

// IsReady reports whether a pod has the condition Ready.
func IsReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// IsPullFailure reports whether a container's reason for waiting is an image that cannot be pulled.
func IsPullFailure(reason string) bool {
	return slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"}, reason)
}

// Exiting is the trouble of a container that ends again and again.
func Exiting(pod *corev1.Pod, container string, exit *corev1.ContainerStateTerminated) Trouble {
	return Trouble{
		Kind: Crash, Cause: strings.TrimSpace(fmt.Sprintf("container %s keeps exiting with code %d (%s) %s", container, exit.ExitCode, exit.Reason, exit.Message)),
		Fix: "see why in its log", Pod: pod.Name, Container: container,
	}
}

// Tail returns the lines of the container's log that are likeliest to explain the trouble, under a heading, or nothing.
func (t Trouble) Tail(ctx context.Context, c kubernetes.Interface, namespace string) string {
	if t.Container == "" {
		return ""
	}
	var log []byte
	for _, previous := range []bool{false, true} { // a container that has just restarted has said nothing yet
		text, err := c.CoreV1().Pods(namespace).GetLogs(t.Pod, &corev1.PodLogOptions{Container: t.Container, Previous: previous, TailLines: new(int64(1000))}).DoRaw(ctx)
		if err == nil && len(text) > 0 {
			log = text
			break
		}
	}
	if log == nil {
		return ""
	}
	if err := secrets.Learn(ctx, c, namespace); err != nil {
		return fmt.Sprintf("its log is not shown, because the Secrets that it may quote cannot be read: see `kubectl logs -n %s %s -c %s`", namespace, t.Pod, t.Container)
	}
	// The cause of an exit is mostly above a stack trace or a usage text.
	lines := slices.DeleteFunc(strings.Split(redact.Text(string(log)), "\n"), func(line string) bool { return line == "" })
	if i := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "panic: ") }); i >= 0 {
		lines = lines[i:min(len(lines), i+logLines)]
	} else {
		lines = slices.DeleteFunc(lines, func(line string) bool { return line[0] == '\t' || line[0] == ' ' })
	}
	return "from the log of container " + t.Container + ":\n  " + strings.Join(lines[max(0, len(lines)-logLines):], "\n  ")
}
