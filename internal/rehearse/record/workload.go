package record

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-dev/slipway/internal/kubeapi/podstate"
)

// The resources that checks tell apart, as Item.Is takes them.
const (
	Claims         = "persistentvolumeclaims"
	Secrets        = "secrets"
	Services       = "services"
	EndpointSlices = "endpointslices.discovery.k8s.io"
	CRDs           = "customresourcedefinitions.apiextensions.k8s.io"
	Deployments    = "deployments.apps"
	StatefulSets   = "statefulsets.apps"
	DaemonSets     = "daemonsets.apps"
	Pods           = "pods"
)

// Workload is what Deployments, StatefulSets, DaemonSets and bare pods have in common.
type Workload struct {
	Item
	Template corev1.PodTemplateSpec
	// Wanted is its number of replicas. Available is below Ready while pods wait out minReadySeconds.
	Wanted, Ready, Available int32
	// Claims names those that its pods mount, in its own namespace.
	Claims []string
}

// Workload returns the item as one, if it is.
func (i Item) Workload() (Workload, bool) {
	w := Workload{Item: i}
	switch {
	case i.Content == nil:
		return w, false
	case i.Is(Deployments):
		d := As[appsv1.Deployment](i)
		w.Template = d.Spec.Template
		w.Wanted, w.Ready, w.Available = ptr.Deref(d.Spec.Replicas, 1), d.Status.ReadyReplicas, d.Status.AvailableReplicas
	case i.Is(StatefulSets):
		set := As[appsv1.StatefulSet](i)
		w.Template = set.Spec.Template
		w.Wanted, w.Ready, w.Available = ptr.Deref(set.Spec.Replicas, 1), set.Status.ReadyReplicas, set.Status.AvailableReplicas
		w.Claims = templatedClaims(set)
	case i.Is(DaemonSets):
		set := As[appsv1.DaemonSet](i)
		w.Template = set.Spec.Template
		w.Wanted, w.Ready, w.Available = set.Status.DesiredNumberScheduled, set.Status.NumberReady, set.Status.NumberAvailable
	case i.Is(Pods):
		pod := As[corev1.Pod](i)
		w.Template = corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec}
		w.Wanted = 1
		if podstate.IsReady(pod) {
			w.Ready, w.Available = 1, 1
		}
	default:
		return w, false
	}
	if w.Wanted > 0 {
		w.Claims = append(w.Claims, ClaimsOf(&w.Template.Spec)...)
	}
	return w, true
}

// Workloads returns those among some items that are not being deleted.
func Workloads(items []Item) (all []Workload) {
	for _, item := range items {
		if w, isWorkload := item.Workload(); isWorkload && !item.IsGoing() {
			all = append(all, w)
		}
	}
	return all
}

// ClaimsOf returns the claims that a pod's containers use.
func ClaimsOf(pod *corev1.PodSpec) (names []string) {
	for _, volume := range pod.Volumes {
		if volume.PersistentVolumeClaim != nil && uses(pod, volume.Name) {
			names = append(names, volume.PersistentVolumeClaim.ClaimName)
		}
	}
	return names
}

// templatedClaims returns the names that the StatefulSet controller gives to the claims of a set's pods.
func templatedClaims(set *appsv1.StatefulSet) (names []string) {
	first := ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start
	for _, template := range set.Spec.VolumeClaimTemplates {
		if !uses(&set.Spec.Template.Spec, template.Name) {
			continue
		}
		for n := range ptr.Deref(set.Spec.Replicas, 1) {
			names = append(names, fmt.Sprintf("%s-%s-%d", template.Name, set.Name, first+n))
		}
	}
	return names
}

func uses(pod *corev1.PodSpec, volume string) bool {
	return slices.ContainsFunc(slices.Concat(pod.InitContainers, pod.Containers), func(c corev1.Container) bool {
		return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume }) ||
			slices.ContainsFunc(c.VolumeDevices, func(d corev1.VolumeDevice) bool { return d.Name == volume })
	})
}
