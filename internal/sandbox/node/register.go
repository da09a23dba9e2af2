package node

import (
	"context"
	"runtime"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

// simulatedLabel marks the nodes that this package registers.
const simulatedLabel = "slipway.dev/simulated"

// capacity is far above the machine's, so that requests sized for a cluster are scheduled.
var capacity = corev1.ResourceList{
	corev1.ResourceCPU:              resource.MustParse("64"),
	corev1.ResourceMemory:           resource.MustParse("256Gi"),
	corev1.ResourceEphemeralStorage: resource.MustParse("1Ti"),
	corev1.ResourcePods:             resource.MustParse("250"),
}

// register creates the nodes. Those of an earlier start keep their labels and taints, or go if there are now fewer.
func (n *Node) register(ctx context.Context) error {
	nodes := n.Client.CoreV1().Nodes()
	before, err := nodes.List(ctx, metav1.ListOptions{LabelSelector: simulatedLabel})
	if err != nil {
		return err
	}
	for _, old := range before.Items {
		if !slices.Contains(n.names, old.Name) {
			logUnexpected("removing a node", nodes.Delete(ctx, old.Name, metav1.DeleteOptions{}))
		}
	}
	for _, name := range n.names {
		wanted := n.object(name)
		_, err := nodes.Create(ctx, wanted, metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) {
			err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
				live, err := nodes.Get(ctx, name, metav1.GetOptions{})
				if err == nil {
					live.Status = wanted.Status
					_, err = nodes.UpdateStatus(ctx, live, metav1.UpdateOptions{})
				}
				return err
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// runsPodsOf reports whether a node is one of those registered here, or has been made since as a copy of one.
func (n *Node) runsPodsOf(ctx context.Context, name string) bool {
	if name == "" || slices.Contains(n.names, name) {
		return name != ""
	}
	if isCopy, known := n.isCopy.Load(name); known {
		return isCopy == true
	}
	node, err := n.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return false
	}
	isCopy := node.Labels[simulatedLabel] == "true"
	n.isCopy.Store(name, isCopy)
	return isCopy
}

func (n *Node) object(name string) *corev1.Node {
	labels := map[string]string{
		corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: runtime.GOARCH,
		simulatedLabel: "true", "node-role.kubernetes.io/worker": "",
	}
	if name == firstNode {
		labels["node-role.kubernetes.io/control-plane"], labels["node-role.kubernetes.io/master"] = "", ""
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: capacity,
			Addresses: []corev1.NodeAddress{
				{Type: corev1.NodeInternalIP, Address: n.server.Addr().String()}, {Type: corev1.NodeHostName, Address: name},
			},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(n.server.Port())}},
			NodeInfo: corev1.NodeSystemInfo{
				KubeletVersion: n.Version, OperatingSystem: "linux", Architecture: runtime.GOARCH,
				OSImage: "slipway sandbox (simulated node)", ContainerRuntimeVersion: "slipway://1",
			},
			Conditions: []corev1.NodeCondition{{
				Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady",
				LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
			}},
		},
	}
}
