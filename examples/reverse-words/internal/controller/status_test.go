package controller

import (
	"errors"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/examples/reverse-words/api/v1alpha1"
)

func TestReady(t *testing.T) {
	for _, tc := range []struct {
		name     string
		replicas int32
		status   appsv1.DeploymentStatus
		failure  error
		want     bool
	}{
		{"no pod yet", 2, appsv1.DeploymentStatus{ObservedGeneration: 3}, nil, false},
		{"all ready", 2, appsv1.DeploymentStatus{ObservedGeneration: 3, Replicas: 2, UpdatedReplicas: 2, ReadyReplicas: 2}, nil, true},
		{"0 means 1", 0, appsv1.DeploymentStatus{ObservedGeneration: 3, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1}, nil, true},
		{"an old pod is the ready one", 1, appsv1.DeploymentStatus{ObservedGeneration: 3, Replicas: 2, UpdatedReplicas: 1, ReadyReplicas: 1}, nil, false},
		{"status of an earlier spec", 1, appsv1.DeploymentStatus{ObservedGeneration: 2, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1}, nil, false},
		{"this pass failed", 1, appsv1.DeploymentStatus{ObservedGeneration: 3, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1}, errors.New("no"), false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			app := &v1alpha1.ReverseWordsApp{Spec: v1alpha1.ReverseWordsAppSpec{Replicas: tc.replicas}}
			summarize(app, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Generation: 3}, Status: tc.status}, nil, tc.failure)
			ready := meta.IsStatusConditionTrue(app.Status.Conditions, v1alpha1.ConditionReady)
			notReady := meta.IsStatusConditionTrue(app.Status.Conditions, v1alpha1.ConditionDeploymentNotReady)
			if ready != tc.want || notReady == tc.want {
				t.Errorf("conditions = %+v, want ready = %t", app.Status.Conditions, tc.want)
			}
		})
	}
}

func TestAppPods(t *testing.T) {
	pod := func(name string, phase corev1.PodPhase, deleted *metav1.Time) corev1.Pod {
		return corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, DeletionTimestamp: deleted}, Status: corev1.PodStatus{Phase: phase}}
	}
	app := &v1alpha1.ReverseWordsApp{}
	summarize(app, &appsv1.Deployment{}, []corev1.Pod{
		pod("b", corev1.PodRunning, nil), pod("a", corev1.PodPending, nil), pod("failed", corev1.PodFailed, nil), pod("leaving", corev1.PodRunning, new(metav1.Now())),
	}, nil)
	if want := []string{"a", "b"}; !slices.Equal(app.Status.AppPods, want) {
		t.Errorf("appPods = %v, want %v", app.Status.AppPods, want)
	}
}
