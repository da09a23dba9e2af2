package install

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// Operators tells the pods of releases apart, for an installer that does not mark them.
// It goes by a pod's Deployment, and by its images, which differ from one release to the next.
type Operators struct {
	mu sync.Mutex
	// applied are the Deployments since the last Forget, oldest first.
	applied []operatorDeployment
}

type operatorDeployment struct {
	plan.Deployment
	operator string
}

// Name is what OperatorOf calls a release.
func (*Operators) Name(r *plan.Release) string { return r.String() }

// Add notes the Deployments that a release is about to be installed with.
func (o *Operators) Add(r *plan.Release, deployments []plan.Deployment) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, d := range deployments {
		o.applied = append(o.applied, operatorDeployment{d, o.Name(r)})
	}
}

// Forget is for an uninstall.
func (o *Operators) Forget() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.applied = nil
}

// OperatorOf names the release that a pod is part of, or returns "".
func (o *Operators) OperatorOf(pod *corev1.Pod) string {
	owner := metav1.GetControllerOf(pod)
	if owner == nil || owner.Kind != "ReplicaSet" {
		return ""
	}
	deployment := strings.TrimSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	isAbsent := func(c corev1.Container) bool {
		return !slices.ContainsFunc(pod.Spec.Containers, func(other corev1.Container) bool { return other.Image == c.Image })
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, d := range slices.Backward(o.applied) {
		if d.Name == deployment && !slices.ContainsFunc(d.Pod.Containers, isAbsent) {
			return d.operator
		}
	}
	return ""
}

// Rollout is the status of a release whose objects are all in the cluster. It is ready once its Deployments have rolled out.
func Rollout(ctx context.Context, api client.Client, namespace string, deployments []plan.Deployment) (record.Status, error) {
	for _, wanted := range deployments {
		var d appsv1.Deployment
		if err := api.Get(ctx, client.ObjectKey{Namespace: cmp.Or(wanted.Namespace, namespace), Name: wanted.Name}, &d); err != nil {
			return record.Status{}, err
		}
		if !IsRolledOut(&d) {
			return record.Status{Phase: record.Starting, Text: fmt.Sprintf("Deployment %s has not rolled out its %d replicas", d.Name, ptr.Deref(d.Spec.Replicas, 1))}, nil
		}
	}
	return record.Status{Phase: record.Ready}, nil
}

// IsRolledOut reports whether a Deployment has all the pods of its present template, and no others.
func IsRolledOut(d *appsv1.Deployment) bool {
	s, wanted := d.Status, ptr.Deref(d.Spec.Replicas, 1)
	return s.ObservedGeneration >= d.Generation && s.UpdatedReplicas == wanted && s.Replicas == wanted && s.AvailableReplicas == wanted
}
