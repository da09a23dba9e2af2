// Package removedapi knows the APIs that Kubernetes once served by default, and no longer does.
package removedapi

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Removal is the end of some kinds in one API version.
type Removal struct {
	// Release is the first Kubernetes without them. Successor is empty if nothing took their place.
	Release, APIVersion, Successor string

	kinds string
}

// The facts are from https://kubernetes.io/docs/reference/using-api/deprecation-guide/. client-go has dropped some of these types.
var removals = []Removal{
	{"1.16", "extensions/v1beta1", "apps/v1", "DaemonSet Deployment ReplicaSet"},
	{"1.16", "extensions/v1beta1", "networking.k8s.io/v1", "NetworkPolicy"},
	{"1.16", "extensions/v1beta1", "", "PodSecurityPolicy"},
	{"1.16", "apps/v1beta1", "apps/v1", "Deployment StatefulSet ControllerRevision"},
	{"1.16", "apps/v1beta2", "apps/v1", "DaemonSet Deployment ReplicaSet StatefulSet ControllerRevision"},
	{"1.22", "extensions/v1beta1", "networking.k8s.io/v1", "Ingress"},
	{"1.22", "admissionregistration.k8s.io/v1beta1", "admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration ValidatingWebhookConfiguration"},
	{"1.22", "apiextensions.k8s.io/v1beta1", "apiextensions.k8s.io/v1", "CustomResourceDefinition"},
	{"1.22", "apiregistration.k8s.io/v1beta1", "apiregistration.k8s.io/v1", "APIService"},
	{"1.22", "authentication.k8s.io/v1beta1", "authentication.k8s.io/v1", "TokenReview"},
	{"1.22", "authorization.k8s.io/v1beta1", "authorization.k8s.io/v1", "LocalSubjectAccessReview SelfSubjectAccessReview SelfSubjectRulesReview SubjectAccessReview"},
	{"1.22", "certificates.k8s.io/v1beta1", "certificates.k8s.io/v1", "CertificateSigningRequest"},
	{"1.22", "coordination.k8s.io/v1beta1", "coordination.k8s.io/v1", "Lease"},
	{"1.22", "networking.k8s.io/v1beta1", "networking.k8s.io/v1", "Ingress IngressClass"},
	{"1.22", "rbac.authorization.k8s.io/v1beta1", "rbac.authorization.k8s.io/v1", "ClusterRole ClusterRoleBinding Role RoleBinding"},
	{"1.22", "scheduling.k8s.io/v1beta1", "scheduling.k8s.io/v1", "PriorityClass"},
	{"1.22", "storage.k8s.io/v1beta1", "storage.k8s.io/v1", "CSIDriver CSINode StorageClass VolumeAttachment"},
	{"1.25", "batch/v1beta1", "batch/v1", "CronJob"},
	{"1.25", "discovery.k8s.io/v1beta1", "discovery.k8s.io/v1", "EndpointSlice"},
	{"1.25", "events.k8s.io/v1beta1", "events.k8s.io/v1", "Event"},
	{"1.25", "autoscaling/v2beta1", "autoscaling/v2", "HorizontalPodAutoscaler"},
	{"1.25", "policy/v1beta1", "policy/v1", "PodDisruptionBudget"},
	{"1.25", "policy/v1beta1", "", "PodSecurityPolicy"},
	{"1.25", "node.k8s.io/v1beta1", "node.k8s.io/v1", "RuntimeClass"},
	{"1.26", "autoscaling/v2beta2", "autoscaling/v2", "HorizontalPodAutoscaler"},
	{"1.26", "flowcontrol.apiserver.k8s.io/v1beta1", "flowcontrol.apiserver.k8s.io/v1", "FlowSchema PriorityLevelConfiguration"},
	{"1.27", "storage.k8s.io/v1beta1", "storage.k8s.io/v1", "CSIStorageCapacity"},
	{"1.29", "flowcontrol.apiserver.k8s.io/v1beta2", "flowcontrol.apiserver.k8s.io/v1", "FlowSchema PriorityLevelConfiguration"},
	{"1.32", "flowcontrol.apiserver.k8s.io/v1beta3", "flowcontrol.apiserver.k8s.io/v1", "FlowSchema PriorityLevelConfiguration"},
}

// Find returns the removal of a kind, which may be named by its resource. With no name, any of the version's will do.
func Find(apiVersion, name string) (Removal, bool) {
	for _, r := range removals {
		if r.APIVersion == apiVersion && (name == "" || slices.ContainsFunc(strings.Fields(r.kinds), func(kind string) bool {
			resource, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: kind})
			return name == kind || name == resource.Resource
		})) {
			return r, true
		}
	}
	return Removal{}, false
}

// Fix says what to use instead.
func (r Removal) Fix() string {
	if r.Successor == "" {
		return "do without it: Pod Security Admission has taken its place"
	}
	return "move to " + r.Successor
}
