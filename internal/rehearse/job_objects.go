package rehearse

import (
	"maps"
	"path"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
)

// This file has the Kubernetes objects of a Job.

func (j *Job) secret(pack *plan.Pack) *corev1.Secret {
	return &corev1.Secret{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: metav1.ObjectMeta{Name: j.Name}, Data: pack.Private}
}

func (j *Job) indexed(pack *plan.Pack, arguments []string, shards int) *batchv1.Job {
	container := corev1.Container{
		Name: "shard", Image: j.Image, Args: arguments,
		SecurityContext: j.securityContext(),
		// A sandbox's overlays cannot lie on the container's own.
		VolumeMounts: []corev1.VolumeMount{{Name: "scratch", MountPath: "/tmp"}},
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("750m"), corev1.ResourceMemory: resource.MustParse("1536Mi"),
		}},
	}
	for _, file := range slices.Sorted(maps.Keys(pack.Private)) {
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: "settings", MountPath: path.Join(jobDir, file), SubPath: file, ReadOnly: true})
	}
	return &batchv1.Job{
		TypeMeta: metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"}, ObjectMeta: metav1.ObjectMeta{Name: j.Name},
		Spec: batchv1.JobSpec{
			CompletionMode: new(batchv1.IndexedCompletion), Completions: new(int32(shards)), Parallelism: new(int32(shards)),
			// A shard that finds a fault exits with 1. It is not run again, and the others go on.
			BackoffLimitPerIndex: new(int32(0)),
			Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
				RestartPolicy: corev1.RestartPolicyNever, AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
				NodeSelector: map[string]string{corev1.LabelOSStable: "linux", corev1.LabelArchStable: image.Host().Architecture},
				Containers:   []corev1.Container{container},
				Volumes: []corev1.Volume{
					{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
					{Name: "settings", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: j.Name}}},
				},
			}},
		},
	}
}

// securityContext meets the restricted Pod Security Standard, unless the pods are privileged.
func (j *Job) securityContext() *corev1.SecurityContext {
	if j.IsPrivileged {
		return &corev1.SecurityContext{Privileged: new(true), RunAsUser: new(int64(0))}
	}
	// The user is left to the image, since OpenShift refuses a pod that chooses its own.
	return &corev1.SecurityContext{
		RunAsNonRoot:             new(true),
		AllowPrivilegeEscalation: new(false),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}

// networkPolicy allows the pods no traffic. Without namespaces, nothing else keeps the operator from the cluster's network.
func (j *Job) networkPolicy() *networkingv1.NetworkPolicy {
	return &networkingv1.NetworkPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: "networking.k8s.io/v1", Kind: "NetworkPolicy"},
		ObjectMeta: metav1.ObjectMeta{Name: j.Name},
		Spec: networkingv1.NetworkPolicySpec{
			PodSelector: metav1.LabelSelector{MatchLabels: map[string]string{batchv1.JobNameLabel: j.Name}},
			PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress},
		},
	}
}
