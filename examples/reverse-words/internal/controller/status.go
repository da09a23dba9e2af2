package controller

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/examples/reverse-words/api/v1alpha1"
)

// summarize sets the app's status from what runs, and from this pass's failure if there was one.
func summarize(app *v1alpha1.ReverseWordsApp, d *appsv1.Deployment, pods []corev1.Pod, failure error) {
	app.Status.AppPods = nil
	for _, pod := range pods {
		if phase := pod.Status.Phase; pod.DeletionTimestamp == nil && (phase == corev1.PodPending || phase == corev1.PodRunning) {
			app.Status.AppPods = append(app.Status.AppPods, pod.Name)
		}
	}
	slices.Sort(app.Status.AppPods)

	// Measured against what is wanted: a new Deployment has 0 of 0 pods ready.
	wanted, s := wantedReplicas(app), d.Status
	ready := failure == nil && s.ObservedGeneration >= d.Generation && s.Replicas == wanted && s.UpdatedReplicas == wanted && s.ReadyReplicas == wanted
	message := fmt.Sprintf("%d of %d pods are ready", s.ReadyReplicas, wanted)
	if failure != nil {
		message = failure.Error()
	}
	for _, c := range []struct {
		kind  string
		holds bool
	}{{v1alpha1.ConditionReady, ready}, {v1alpha1.ConditionDeploymentNotReady, !ready}} {
		condition := metav1.Condition{Type: c.kind, Reason: c.kind, Status: metav1.ConditionFalse, Message: message, ObservedGeneration: app.Generation}
		if c.holds {
			condition.Status = metav1.ConditionTrue
		}
		meta.SetStatusCondition(&app.Status.Conditions, condition)
	}
}
