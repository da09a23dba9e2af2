package deploy

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/finding/redact/secrets"
	"github.com/slipway-dev/slipway/internal/kubeapi/podstate"
	"github.com/slipway-dev/slipway/internal/manifest"
)

const (
	revisionKey = "deployment.kubernetes.io/revision"
	// certificateGrace is how long a volume may wait for cert-manager.
	certificateGrace = 45 * time.Second
)

// AwaitRollout waits until a Deployment's new pods are Ready, or one of them cannot become so.
func (c *Client) AwaitRollout(ctx context.Context, o manifest.Object, timeout time.Duration, detail func(string)) (pods []corev1.Pod, err error) {
	var last podstate.Trouble
	since, began := time.Now(), time.Now()
	err = Poll(ctx, timeout+time.Minute, func() (string, error) {
		var d appsv1.Deployment
		if err := c.Objects.Get(ctx, client.ObjectKeyFromObject(o), &d); err != nil {
			return "", err
		}
		var now podstate.Trouble
		if pods, now, err = c.inspect(ctx, &d); err != nil {
			return "", err
		}
		// A pod that was failing already may only be backing off from what has since been cured.
		if last.Cause == "" && now.Final == 0 {
			last.Cause = "an old pod to go"
			return last.Cause, client.IgnoreNotFound(c.Typed.CoreV1().Pods(d.Namespace).Delete(ctx, now.Pod, metav1.DeleteOptions{}))
		}
		s, wanted := d.Status, ptr.Deref(d.Spec.Replicas, 1)
		if s.ObservedGeneration >= d.Generation && s.UpdatedReplicas == wanted && s.Replicas == wanted && s.AvailableReplicas == wanted && now.Final != 0 {
			return "", nil
		}
		if now.Cause != last.Cause {
			last, since = now, time.Now()
			if now.Kind == podstate.Crash {
				_ = secrets.Learn(ctx, c.Typed, d.Namespace) // the cause quotes the container's termination message
			}
			detail(now.Cause)
		}
		if now.Final != podstate.Never && time.Since(since) >= now.Final || time.Since(began) > timeout {
			return "", finding.Invalid{finding.New(finding.Error, finding.NotReady, "Deployment %s does not become ready: %s", d.Name, now.Cause).
				At(o.Source.At("spec", "template")).WithEvidence(now.Tail(ctx, c.Typed, d.Namespace)).WithFix("%s", cmp.Or(now.Fix, "if it only needs longer, pass a longer --timeout"))}
		}
		return now.Cause, nil
	})
	return pods, err
}

// inspect returns the pods of a Deployment's newest ReplicaSet, and the gravest trouble among them.
func (c *Client) inspect(ctx context.Context, d *appsv1.Deployment) (pods []corev1.Pod, worst podstate.Trouble, err error) {
	worst = podstate.Trouble{Cause: "its pods are starting", Final: podstate.Never}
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
			worst = podstate.Trouble{Cause: "its pod cannot be created: " + condition.Message, Fix: "supply what it lacks, or change the pod", Final: podstate.Grace}
			if strings.Contains(condition.Message, "failed calling webhook") {
				worst.Fix = "if the webhook is this operator's own, give it a namespaceSelector that leaves out " + d.Namespace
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
			if t := c.troubleOf(ctx, &pod); t.Cause != "" && worst.Final != 0 {
				worst = t
			}
		}
	}
	return pods, worst, nil
}

func (c *Client) troubleOf(ctx context.Context, pod *corev1.Pod) podstate.Trouble {
	t := podstate.Of(pod, nil)
	if t.Cause == "" {
		if events, err := c.Typed.CoreV1().Events(pod.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "type=Warning,involvedObject.uid=" + string(pod.UID)}); err == nil {
			t = podstate.Of(pod, events.Items)
		}
	}
	if t.Kind == podstate.Mount && c.hasCertManager() {
		t.Final = certificateGrace
	} else if t.Kind == podstate.Pull {
		t.Fix = "push it, with `slipway image push` or the --push of `slipway deploy`, to a registry that the cluster can read"
	}
	return t
}
