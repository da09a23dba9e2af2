package controller

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/catalog/server"
	"github.com/slipway-dev/slipway/internal/kubeapi/podstate"
	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/sandbox/node"
)

const (
	podHashLabel = "olm.pod-spec-hash"
	// digestAnnotation holds what a pod's image was when the pod was made.
	digestAnnotation = "slipway.dev/digest"
	catalogUser      = 1001
)

func serviceName(source *v1alpha1.CatalogSource) string {
	return strings.ReplaceAll(source.Name, ".", "-")
}

// runCatalog returns the pod that serves a source's image, which it starts or replaces as need be.
func (c *controllers) runCatalog(ctx context.Context, source *v1alpha1.CatalogSource) (*corev1.Pod, error) {
	var namespace corev1.Namespace
	if err := c.Get(ctx, client.ObjectKey{Name: source.Namespace}, &namespace); err != nil {
		return nil, err
	}
	wanted := c.catalogPod(source, namespace.Labels[enforceLabel] == "restricted")
	var pods corev1.PodList
	if err := c.List(ctx, &pods, client.InNamespace(source.Namespace), client.HasLabels{olm.CatalogLabel}); err != nil {
		return nil, err
	}
	var serving, update *corev1.Pod
	for _, pod := range pods.Items {
		switch current := metav1.IsControlledBy(&pod, source) && pod.Labels[podHashLabel] == wanted.Labels[podHashLabel]; {
		case pod.DeletionTimestamp != nil || pod.Labels[olm.CatalogLabel] != source.Name && pod.Labels[olm.UpdateLabel] != source.Name:
		case current && pod.Labels[olm.CatalogLabel] != "" && serving == nil:
			serving = &pod
		case current && pod.Labels[olm.CatalogLabel] == "" && update == nil:
			update = &pod
		default:
			if err := c.remove(ctx, &pod); err != nil {
				return nil, err
			}
		}
	}
	if err := c.ensure(ctx, catalogObjects(source, serving == nil)...); err != nil {
		return nil, err
	}
	switch {
	case serving == nil:
		wanted.Annotations[digestAnnotation] = c.digestOf(ctx, source)
		return wanted, c.Create(ctx, wanted)
	case update != nil && podstate.IsReady(update):
		update.Labels[olm.CatalogLabel], update.Labels[olm.UpdateLabel] = source.Name, ""
		if err := c.remove(ctx, serving); err != nil {
			return nil, err
		}
		return update, c.Patch(ctx, update, labelPatch(update.Labels))
	case source.Poll() && source.Spec.UpdateStrategy.Interval != nil && source.Update():
		source.SetLastUpdateTime()
		return serving, c.poll(ctx, source, wanted, serving, update)
	}
	return serving, nil
}

// poll starts a second pod if the tag has moved. The first serves until that one is ready.
func (c *controllers) poll(ctx context.Context, source *v1alpha1.CatalogSource, next, serving, update *corev1.Pod) error {
	digest := c.digestOf(ctx, source)
	if update != nil && update.Annotations[digestAnnotation] != digest {
		return c.remove(ctx, update)
	}
	if update != nil || digest == "" || digest == serving.Annotations[digestAnnotation] {
		return nil
	}
	next.Labels[olm.CatalogLabel], next.Labels[olm.UpdateLabel], next.Annotations[digestAnnotation] = "", source.Name, digest
	return c.Create(ctx, next)
}

func untilPoll(source *v1alpha1.CatalogSource) time.Duration {
	if !source.Poll() || source.Spec.UpdateStrategy.Interval == nil {
		return 0
	}
	last := ptr.Deref(source.Status.LatestImageRegistryPoll, source.CreationTimestamp)
	return max(time.Until(last.Add(source.Spec.UpdateStrategy.Interval.Duration)), retryInterval)
}

// digestOf is empty for an image that is missing. The pod says so.
func (c *controllers) digestOf(ctx context.Context, source *v1alpha1.CatalogSource) string {
	if img, err := c.sandbox.Pull(ctx, source.Spec.Image); err == nil {
		if digest, err := img.Digest(); err == nil {
			return digest.String()
		}
	}
	return ""
}

func catalogMeta(source *v1alpha1.CatalogSource, name string) metav1.ObjectMeta {
	owner := ownerReference(source, v1alpha1.CatalogSourceKind)
	return metav1.ObjectMeta{Namespace: source.Namespace, Name: name, Labels: map[string]string{managedLabel: "true"}, OwnerReferences: []metav1.OwnerReference{owner}}
}

// catalogObjects are what a catalog has beside its pod. Only the Service is restored while that runs.
func catalogObjects(source *v1alpha1.CatalogSource, all bool) []client.Object {
	selector, port := map[string]string{olm.CatalogLabel: source.Name, managedLabel: "true"}, intstr.FromInt32(server.Port)
	objects := []client.Object{&corev1.Service{ObjectMeta: catalogMeta(source, serviceName(source)), Spec: corev1.ServiceSpec{
		Selector: selector, Ports: []corev1.ServicePort{{Name: "grpc", Port: server.Port, TargetPort: port}},
	}}}
	if !all {
		return objects
	}
	account := &corev1.ServiceAccount{ObjectMeta: catalogMeta(source, source.Name)}
	for _, name := range slices.DeleteFunc(slices.Clone(source.Spec.Secrets), func(name string) bool { return name == "" }) {
		account.ImagePullSecrets = append(account.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	policy := func(suffix string) metav1.ObjectMeta {
		meta := catalogMeta(source, source.Name+suffix)
		meta.Labels = maps.Clone(selector)
		return meta
	}
	return append(objects, account,
		&networkingv1.NetworkPolicy{ObjectMeta: policy("-grpc-server"), Spec: networkingv1.NetworkPolicySpec{
			PodSelector: metav1.LabelSelector{MatchLabels: selector}, Ingress: []networkingv1.NetworkPolicyIngressRule{{Ports: []networkingv1.NetworkPolicyPort{{Port: &port}}}},
		}},
		&networkingv1.NetworkPolicy{ObjectMeta: policy("-unpack-bundles"), Spec: networkingv1.NetworkPolicySpec{
			PodSelector: metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: olm.UnpackLabel, Operator: metav1.LabelSelectorOpExists}}},
			Egress:      []networkingv1.NetworkPolicyEgressRule{{}},
		}})
}

// catalogPod runs the image's own server. It is simulated where upstream would bring a server of
// its own, and without isolation, where the image's would listen on every address of the host.
func (c *controllers) catalogPod(source *v1alpha1.CatalogSource, restricted bool) *corev1.Pod {
	config := cmp.Or(source.Spec.GrpcPodConfig, &v1alpha1.GrpcPodConfig{})
	probe := func(delay, failures int32) *corev1.Probe {
		return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{GRPC: &corev1.GRPCAction{Port: server.Port}}, InitialDelaySeconds: delay, TimeoutSeconds: 5, FailureThreshold: failures}
	}
	container := corev1.Container{
		Name: "registry-server", Image: source.Spec.Image, ImagePullPolicy: corev1.PullAlways, Ports: []corev1.ContainerPort{{Name: "grpc", ContainerPort: server.Port}},
		StartupProbe: probe(0, 15), ReadinessProbe: probe(5, 3), LivenessProbe: probe(10, 3), TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		Resources:       corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("50Mi")}},
		SecurityContext: &corev1.SecurityContext{ReadOnlyRootFilesystem: new(false)},
	}
	if strings.Contains(source.Spec.Image, "@") {
		container.ImagePullPolicy = corev1.PullIfNotPresent
	}
	if target := config.MemoryTarget; target != nil {
		container.Resources.Requests[corev1.ResourceMemory], container.Env = *target, []corev1.EnvVar{{Name: "GOMEMLIMIT", Value: strconv.FormatInt(target.Value(), 10) + "B"}}
	}
	pod := &corev1.Pod{ObjectMeta: catalogMeta(source, ""), Spec: corev1.PodSpec{
		Containers: []corev1.Container{container}, ServiceAccountName: source.Name, NodeSelector: config.NodeSelector,
		Tolerations: config.Tolerations, Affinity: config.Affinity, PriorityClassName: ptr.Deref(config.PriorityClassName, ""),
	}}
	if pod.Spec.NodeSelector == nil {
		pod.Spec.NodeSelector = map[string]string{corev1.LabelOSStable: "linux"}
	}
	if config.SecurityContextConfig == v1alpha1.Restricted || config.SecurityContextConfig == "" && restricted {
		restrict(&pod.Spec)
	}
	if config.ExtractContent != nil {
		for _, name := range []string{"extract-utilities", "extract-content"} {
			pod.Spec.InitContainers = append(pod.Spec.InitContainers, corev1.Container{Name: name, Image: source.Spec.Image, SecurityContext: pod.Spec.Containers[0].SecurityContext})
		}
		pod.Spec.Containers[0].SecurityContext.ReadOnlyRootFilesystem = new(true)
	}
	pod.GenerateName, pod.OwnerReferences[0].Controller = source.Name+"-", new(true)
	pod.Annotations = labels.Merge(source.Annotations, map[string]string{
		"cluster-autoscaler.kubernetes.io/safe-to-evict": "true", node.NeedsImageAnnotation: "true", node.HurriedAnnotation: "true",
	})
	if config.ExtractContent != nil || !c.sandbox.Isolated {
		pod.Annotations[node.SimulatedAnnotation] = "true"
	}
	pod.Labels[olm.CatalogLabel], pod.Labels[podHashLabel] = source.Name, hash(pod.Spec, config)
	return pod
}

// restrict makes a pod meet the restricted Pod Security Standard.
func restrict(pod *corev1.PodSpec) {
	pod.SecurityContext = &corev1.PodSecurityContext{
		RunAsNonRoot: new(true), RunAsUser: new(int64(catalogUser)), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	pod.Containers[0].SecurityContext = &corev1.SecurityContext{
		ReadOnlyRootFilesystem: new(false), AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}
}
