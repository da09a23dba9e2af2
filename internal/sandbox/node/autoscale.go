package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

const (
	// AddedPrefix starts the name of each node that was added for a pod which must run apart from others.
	AddedPrefix = firstNode + "-added-"
	// mostAdded bounds the growth.
	mostAdded = 32
)

// autoscale stands in for a cluster's autoscaler. Users' clusters have several nodes and zones,
// so a pod that waits for one of its own gets a node, in a zone of its own.
func (n *Node) autoscale(ctx context.Context) error {
	if !n.AddsNodes {
		return nil
	}
	var added []*corev1.Node // the informer calls one handler at a time
	return OnChange(n.Informers.Core().V1().Pods().Informer(), func(changed *corev1.Pod, _ bool) {
		if len(topologyKeys(changed)) == 0 {
			return
		}
		pods, _ := n.pods.List(labels.Everything()) // from memory
		pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return len(topologyKeys(pod)) == 0 })
		// The scheduler has yet to use these, or cannot. Either way, more of their like would not help.
		free := slices.DeleteFunc(slices.Clone(added), func(node *corev1.Node) bool {
			return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == node.Name })
		})
		for _, pod := range pods {
			if !isUnschedulable(pod) {
				continue
			}
			if i := slices.IndexFunc(free, func(node *corev1.Node) bool { return suits(node, pod) }); i >= 0 {
				free = slices.Delete(free, i, i+1)
				continue
			}
			next := n.objectFor(pod, fmt.Sprint(AddedPrefix, len(added)+1))
			if len(added) == mostAdded || !suits(next, pod) {
				continue
			}
			added = append(added, next)
			_, err := n.Client.CoreV1().Nodes().Create(ctx, next, metav1.CreateOptions{})
			logUnexpected("adding a node", err)
		}
	})
}

// objectFor returns a node that is a domain of its own by each of a pod's topology keys.
func (n *Node) objectFor(pod *corev1.Pod, name string) *corev1.Node {
	node := n.object(name)
	for _, key := range topologyKeys(pod) {
		node.Labels[key] = cmp.Or(node.Labels[key], name)
	}
	return node
}

// suits reports whether a node has the labels that a pod selects, and those by which it is kept apart.
func suits(node *corev1.Node, pod *corev1.Pod) bool {
	isSelected, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node) // an invalid selector matches nothing
	return isSelected && !slices.ContainsFunc(topologyKeys(pod), func(key string) bool { return node.Labels[key] == "" })
}

// topologyKeys are the labels of nodes by which a pod has to be kept apart from others.
func topologyKeys(pod *corev1.Pod) (keys []string) {
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.PodAntiAffinity != nil {
		for _, term := range affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			keys = append(keys, term.TopologyKey)
		}
	}
	for _, spread := range pod.Spec.TopologySpreadConstraints {
		if spread.WhenUnsatisfiable == corev1.DoNotSchedule {
			keys = append(keys, spread.TopologyKey)
		}
	}
	return keys
}

func isUnschedulable(pod *corev1.Pod) bool {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled {
			return c.Reason == corev1.PodReasonUnschedulable
		}
	}
	return false
}
