package why

import (
	"cmp"
	"slices"
	"time"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/internal/kubeapi/podstate"
	"github.com/slipway-dev/slipway/internal/olm"
)

const (
	revisionKey = "deployment.kubernetes.io/revision"
	// installTimeout is how long OLM waits for a Deployment.
	installTimeout = 5 * time.Minute
)

// PodsOf returns the pods of the newest ReplicaSets of a CSV's Deployments.
func (s *Snapshot) PodsOf(csv string) (pods []*corev1.Pod) {
	for _, set := range s.replicaSets(csv) {
		for i := range s.Pods {
			if pod := &s.Pods[i]; metav1.IsControlledBy(pod, set) && pod.DeletionTimestamp == nil {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

func (s *Snapshot) replicaSets(csv string) (sets []*appsv1.ReplicaSet) {
	for _, d := range s.Deployments {
		if d.Labels[olm.OwnerLabel] != csv || d.Status.ObservedGeneration < d.Generation {
			continue
		}
		for i := range s.ReplicaSets {
			if set := &s.ReplicaSets[i]; metav1.IsControlledBy(set, &d) && set.Annotations[revisionKey] == d.Annotations[revisionKey] {
				sets = append(sets, set)
			}
		}
	}
	return sets
}

// workloads explains the gravest trouble of a CSV's pods. It looks even at one that has Succeeded, as one with no probe does between crashes.
func (in *inquiry) workloads(csv *v1alpha1.ClusterServiceVersion) (worst *Diagnosis) {
	succeeded := csv.Status.Phase == v1alpha1.CSVPhaseSucceeded
	for _, set := range in.replicaSets(csv.Name) {
		for _, c := range set.Status.Conditions {
			if c.Type == appsv1.ReplicaSetReplicaFailure {
				return in.after(c.LastTransitionTime.Time, podstate.Grace, stuck(NotReady, "the pod of %s cannot be created: %s", csv.Name, c.Message).fix("supply what it lacks, or release a pod that the namespace admits"))
			}
		}
	}
	for _, pod := range in.PodsOf(csv.Name) {
		t := in.troubleOf(pod)
		if t.Cause == "" || succeeded && t.Final != 0 {
			continue
		}
		d := in.ofPod(NotReady, csv.Name+" does not become ready", pod, t)
		if t.Kind == podstate.Crash {
			d.Cause, d.Message = Crash, csv.Name+" crashes: "+t.Cause
		}
		if t.Kind == podstate.Crash || t.Final == podstate.Never {
			in.startOver(d, d.Fix+", and unless the cause is in the cluster release a fix")
		}
		if worst == nil || worst.State != Stuck {
			worst = d
		}
	}
	return worst
}

// ofPod is a pod's trouble as a diagnosis.
func (s *Snapshot) ofPod(cause Cause, subject string, pod *corev1.Pod, t podstate.Trouble) *Diagnosis {
	d := stuck(cause, "%s: %s", subject, t.Cause).fix(cmp.Or(t.Fix, "see why in its log"))
	d.trouble, d.podNamespace, d.Evidence = t, pod.Namespace, []string{"Pod " + pod.Namespace + "/" + pod.Name + ": " + orNone(string(pod.Status.Phase))}
	if t.Final == podstate.Never {
		t.Final = installTimeout
	}
	return s.after(pod.CreationTimestamp.Time, t.Final, d)
}

// troubleOf also counts a container that runs now, if it has ended twice and has not yet outlived its last run.
func (s *Snapshot) troubleOf(pod *corev1.Pod) podstate.Trouble {
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if last, running := c.LastTerminationState.Terminated, c.State.Running; c.RestartCount >= 2 && last != nil && running != nil {
			if lasted := last.FinishedAt.Sub(last.StartedAt.Time); lasted < installTimeout && s.Now.Sub(running.StartedAt.Time) < 2*lasted+moment {
				return podstate.Exiting(pod, c.Name, last)
			}
		}
	}
	t := podstate.Of(pod, s.Warnings)
	for _, c := range pod.Status.ContainerStatuses {
		if t.Cause == "" && c.State.Running != nil && !c.Ready { // events expire
			return podstate.Trouble{Cause: "container " + c.Name + " runs, but is not ready", Final: podstate.Never, Pod: pod.Name, Container: c.Name}
		}
	}
	return t
}

// podsWith returns the pods that have a label: with one value, or with any if none is given.
func (s *Snapshot) podsWith(namespace, label, value string) (pods []*corev1.Pod) {
	for i := range s.Pods {
		if pod := &s.Pods[i]; pod.Namespace == namespace && pod.DeletionTimestamp == nil && pod.Labels[label] != "" && (value == "" || pod.Labels[label] == value) {
			pods = append(pods, pod)
		}
	}
	return pods
}
