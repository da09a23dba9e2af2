package node

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/ptr"
)

// releaseLeases frees the leases of a pod whose process has ended, which spares its successor
// the wait for them to expire. Any that it cannot free expire by themselves.
func (n *Node) releaseLeases(ctx context.Context, pod *corev1.Pod) {
	const release = `[{"op":"test","path":%[1]q,"value":%[2]q},{"op":"replace","path":%[1]q,"value":%[3]q}]`
	// From the API server's cache, since it takes up to 100 ms to prove that current.
	cached := metav1.ListOptions{ResourceVersion: "0"}

	leases := n.Client.CoordinationV1().Leases(pod.Namespace)
	if all, err := leases.List(ctx, cached); err == nil {
		for _, lease := range all.Items {
			if holder := ptr.Deref(lease.Spec.HolderIdentity, ""); isHolder(pod, holder) {
				_, _ = leases.Patch(ctx, lease.Name, types.JSONPatchType, fmt.Appendf(nil, release, "/spec/holderIdentity", holder, ""), metav1.PatchOptions{})
			}
		}
	}

	// Before controller-runtime 0.12, the lock is an annotation of a ConfigMap too.
	const annotation = resourcelock.LeaderElectionRecordAnnotationKey
	configMaps := n.Client.CoreV1().ConfigMaps(pod.Namespace)
	if all, err := configMaps.List(ctx, cached); err == nil {
		for _, lock := range all.Items {
			var record resourcelock.LeaderElectionRecord
			if held := lock.Annotations[annotation]; json.Unmarshal([]byte(held), &record) == nil && isHolder(pod, record.HolderIdentity) {
				path, free := "/metadata/annotations/"+strings.ReplaceAll(annotation, "/", "~1"), strings.Replace(held, record.HolderIdentity, "", 1)
				_, _ = configMaps.Patch(ctx, lock.Name, types.JSONPatchType, fmt.Appendf(nil, release, path, held, free), metav1.PatchOptions{})
			}
		}
	}
}

// isHolder reports whether client-go has made an identity for a pod, as HOSTNAME or HOSTNAME_UUID.
func isHolder(pod *corev1.Pod, identity string) bool {
	host, _, _ := strings.Cut(identity, "_")
	return host == Hostname(pod) || host == pod.Name
}
