package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

const (
	revisionKey = "deployment.kubernetes.io/revision"
	logLines    = 8
	// grace is how long a pod may lack something that another controller is about to supply.
	grace = 10 * time.Second
	// certificateGrace is the same for a volume, which may wait for cert-manager.
	certificateGrace = 45 * time.Second
)

// trouble is why a pod is not Ready.
type trouble struct {
	cause, fix string
	// final is how long it must last to count. If negative, it counts only when the wait is over.
	final time.Duration
	// container is set when its log may explain it.
	pod, container string
}

// awaitRollout waits until a Deployment's new pods are Ready, or one of them cannot become so.
func (c *Client) awaitRollout(ctx context.Context, o manifest.Object, timeout time.Duration, detail func(string)) (pods []corev1.Pod, err error) {
	var last trouble
	since, began := time.Now(), time.Now()
	err = poll(ctx, timeout+time.Minute, func() (string, error) {
		var d appsv1.Deployment
		if err := c.Objects.Get(ctx, client.ObjectKeyFromObject(o), &d); err != nil {
			return "", err
		}
		var now trouble
		if pods, now, err = c.inspect(ctx, &d); err != nil {
			return "", err
		}
		// A pod that was failing already may only be backing off from what has since been cured.
		if last.cause == "" && now.final == 0 {
			last.cause = "an old pod to go"
			return last.cause, client.IgnoreNotFound(c.Typed.CoreV1().Pods(d.Namespace).Delete(ctx, now.pod, metav1.DeleteOptions{}))
		}
		s, wanted := d.Status, ptr.Deref(d.Spec.Replicas, 1)
		if s.ObservedGeneration >= d.Generation && s.UpdatedReplicas == wanted && s.Replicas == wanted && s.AvailableReplicas == wanted && now.final != 0 {
			return "", nil
		}
		if now.cause != last.cause {
			last, since = now, time.Now()
			detail(now.cause)
		}
		if now.final >= 0 && time.Since(since) >= now.final || time.Since(began) > timeout {
			return "", finding.Invalid{finding.New(finding.Error, finding.NotReady, "Deployment %s does not become ready: %s", d.Name, now.cause).
				At(o.Source.At("spec", "template")).WithEvidence(c.tail(ctx, d.Namespace, now)).WithFix("%s", cmp.Or(now.fix, "if it only needs longer, pass a longer --timeout"))}
		}
		return now.cause, nil
	})
	return pods, err
}

// inspect returns the pods of a Deployment's newest ReplicaSet, and the gravest trouble among them.
func (c *Client) inspect(ctx context.Context, d *appsv1.Deployment) (pods []corev1.Pod, worst trouble, err error) {
	worst = trouble{cause: "its pods are starting", final: -1}
	options := metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(d.Spec.Selector)}
	sets, err := c.Typed.AppsV1().ReplicaSets(d.Namespace).List(ctx, options)
	if err != nil || d.Status.ObservedGeneration < d.Generation {
		return nil, worst, err
	}
	i := slices.IndexFunc(sets.Items, func(set appsv1.ReplicaSet) bool {
		return metav1.IsControlledBy(&set, d) && set.Annotations[revisionKey] == d.Annotations[revisionKey]
	})
	if i < 0 {
		return nil, worst, nil
	}
	for _, condition := range sets.Items[i].Status.Conditions {
		if condition.Type == appsv1.ReplicaSetReplicaFailure {
			worst = trouble{cause: "its pod cannot be created: " + condition.Message, fix: "supply what it lacks, or change the pod", final: grace}
			if strings.Contains(condition.Message, "failed calling webhook") {
				worst.fix = "if the webhook is this operator's own, give it a namespaceSelector that leaves out " + d.Namespace
			}
		}
	}
	all, err := c.Typed.CoreV1().Pods(d.Namespace).List(ctx, options)
	if err != nil {
		return nil, worst, err
	}
	for _, pod := range all.Items {
		if metav1.IsControlledBy(&pod, &sets.Items[i]) && pod.DeletionTimestamp == nil {
			pods = append(pods, pod)
			if t := c.troubleOf(ctx, &pod); t.cause != "" && worst.final != 0 {
				worst = t
			}
		}
	}
	return pods, worst, nil
}

func (c *Client) troubleOf(ctx context.Context, pod *corev1.Pod) trouble {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
			return trouble{}
		}
		if condition.Reason == corev1.PodReasonUnschedulable { // an autoscaler may add a node
			return trouble{cause: "its pod fits no node: " + condition.Message, fix: "change its requests, selectors or tolerations", final: time.Minute}
		}
	}
	for _, s := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := ptr.Deref(s.State.Waiting, corev1.ContainerStateWaiting{})
		switch exit := cmp.Or(s.State.Terminated, s.LastTerminationState.Terminated); {
		case exit != nil && s.RestartCount > 0 && s.State.Running == nil && !s.Ready: // some operators restart once on purpose
			return trouble{
				cause: strings.TrimSpace(fmt.Sprintf("container %s keeps exiting with code %d (%s) %s", s.Name, exit.ExitCode, exit.Reason, exit.Message)),
				fix:   "see why in its log", pod: pod.Name, container: s.Name,
			}
		case slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"}, waiting.Reason):
			return trouble{cause: fmt.Sprintf("image %s cannot be pulled: %s", s.Image, waiting.Message), fix: "push it, with --push or `slipway image push`, to a registry that the cluster can read", pod: pod.Name}
		case strings.HasPrefix(waiting.Reason, "CreateContainer"):
			return trouble{cause: fmt.Sprintf("container %s cannot be created: %s", s.Name, waiting.Message), fix: "supply what it lacks, or change the pod", final: grace}
		}
	}
	events, err := c.Typed.CoreV1().Events(pod.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "type=Warning,involvedObject.uid=" + string(pod.UID)})
	if err != nil || len(events.Items) == 0 {
		return trouble{}
	}
	event := events.Items[len(events.Items)-1]
	if event.Reason == "FailedMount" && pod.Status.Phase == corev1.PodPending {
		t := trouble{cause: event.Message, fix: "create what the volume names", final: grace}
		if c.hasCertManager() {
			t.final = certificateGrace
		}
		return t
	}
	return trouble{cause: event.Message, final: -1, pod: pod.Name, container: cmp.Or(pod.Annotations["kubectl.kubernetes.io/default-container"], pod.Spec.Containers[0].Name)}
}

func (c *Client) tail(ctx context.Context, namespace string, t trouble) string {
	if t.container == "" {
		return ""
	}
	log, err := c.Typed.CoreV1().Pods(namespace).GetLogs(t.pod, &corev1.PodLogOptions{Container: t.container, TailLines: new(int64(1000))}).DoRaw(ctx)
	if err != nil || len(log) == 0 {
		return ""
	}
	// The cause of an exit is mostly above a stack trace or a usage text.
	lines := slices.DeleteFunc(strings.Split(string(log), "\n"), func(line string) bool { return line == "" })
	if i := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "panic: ") }); i >= 0 {
		lines = lines[i:min(len(lines), i+logLines)]
	} else {
		lines = slices.DeleteFunc(lines, func(line string) bool { return line[0] == '\t' || line[0] == ' ' })
	}
	return "from the log of container " + t.container + ":\n  " + strings.Join(lines[max(0, len(lines)-logLines):], "\n  ")
}
