package node

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/ptr"

	"github.com/slipway-dev/slipway/internal/sandbox/controlplane"
	"github.com/slipway-dev/slipway/internal/sandbox/kubebin"
	"github.com/slipway-dev/slipway/internal/sandbox/network"
	"github.com/slipway-dev/slipway/internal/sandbox/registry"
)

const (
	nodeName   = "sandbox"
	serverPort = 10250
)

// capacity is far above the machine's, so that requests sized for a cluster are scheduled.
var capacity = corev1.ResourceList{
	corev1.ResourceCPU:              resource.MustParse("64"),
	corev1.ResourceMemory:           resource.MustParse("256Gi"),
	corev1.ResourceEphemeralStorage: resource.MustParse("1Ti"),
	corev1.ResourcePods:             resource.MustParse("250"),
}

// Options are what a node works with.
type Options struct {
	Client      kubernetes.Interface
	Informers   informers.SharedInformerFactory
	Bridge      *network.Bridge
	Images      registry.Client
	Credentials *controlplane.Credentials
	Dir         string
}

type node struct {
	Options
	events     record.EventRecorder
	pods       corelisters.PodLister
	secrets    corelisters.SecretLister
	configMaps corelisters.ConfigMapLister
	services   corelisters.ServiceLister

	mu      sync.Mutex
	workers map[types.UID]*worker
}

// Start registers the node, starts the informers, and runs the node's pods until ctx ends.
func Start(ctx context.Context, o Options) error {
	core := o.Informers.Core().V1()
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: o.Client.CoreV1().Events("")})
	n := &node{
		Options: o, workers: map[types.UID]*worker{},
		events: broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "kubelet", Host: nodeName}),
		pods:   core.Pods().Lister(), secrets: core.Secrets().Lister(), configMaps: core.ConfigMaps().Lister(), services: core.Services().Lister(),
	}
	if err := errors.Join(
		onChange(core.Pods().Informer(), func(pod *corev1.Pod, gone bool) { n.podChanged(ctx, pod, gone) }),
		onChange(core.Secrets().Informer(), func(s *corev1.Secret, _ bool) { n.inputsChanged(s.Namespace) }),
		onChange(core.ConfigMaps().Informer(), func(c *corev1.ConfigMap, _ bool) { n.inputsChanged(c.Namespace) }),
		n.simulateCloud(ctx),
		n.serve(),
	); err != nil {
		return fmt.Errorf("starting the node: %w", err)
	}
	o.Informers.Start(ctx.Done())
	o.Informers.WaitForCacheSync(ctx.Done())
	if _, err := o.Client.CoreV1().Nodes().Create(ctx, nodeObject(), metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("registering the node: %w", err)
	}
	return nil
}

func onChange[T any](informer cache.SharedIndexInformer, handle func(obj T, gone bool)) error {
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { handle(obj.(T), false) },
		UpdateFunc: func(_, obj any) { handle(obj.(T), false) },
		DeleteFunc: func(obj any) {
			if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
				obj = tombstone.Obj
			}
			handle(obj.(T), true)
		},
	})
	return err
}

func nodeObject() *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: nodeName, Labels: map[string]string{
			corev1.LabelHostname: nodeName, corev1.LabelOSStable: "linux", corev1.LabelArchStable: runtime.GOARCH,
			"node-role.kubernetes.io/control-plane": "", "node-role.kubernetes.io/master": "", "node-role.kubernetes.io/worker": "",
		}},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: capacity,
			Addresses: []corev1.NodeAddress{
				{Type: corev1.NodeInternalIP, Address: network.NodeIP.String()}, {Type: corev1.NodeHostName, Address: nodeName},
			},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: serverPort}},
			NodeInfo: corev1.NodeSystemInfo{
				KubeletVersion: kubebin.Version, OperatingSystem: "linux", Architecture: runtime.GOARCH,
				OSImage: "slipway sandbox (simulated node)", ContainerRuntimeVersion: "slipway://1",
			},
			Conditions: []corev1.NodeCondition{{
				Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady",
				LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
			}},
		},
	}
}

func (n *node) podChanged(ctx context.Context, pod *corev1.Pod, gone bool) {
	if pod.Spec.NodeName != nodeName {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	w := n.workers[pod.UID]
	if w == nil && !gone {
		w = startWorker(ctx, n, pod)
		n.workers[pod.UID] = w
	}
	switch {
	case w == nil:
	case gone:
		w.terminate(0)
		delete(n.workers, pod.UID)
	case pod.DeletionTimestamp != nil:
		w.terminate(ptr.Deref(pod.DeletionGracePeriodSeconds, 0))
	default:
		w.inputs.raise()
	}
}

// inputsChanged wakes the pods whose volumes or variables may come from a changed object.
func (n *node) inputsChanged(namespace string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, w := range n.workers {
		if w.pod.Namespace == namespace {
			w.inputs.raise()
		}
	}
}

// releaseLeases frees the leases of a pod whose process has ended, which spares its successor
// the wait for them to expire. client-go names a holder HOSTNAME or HOSTNAME_UUID.
func (n *node) releaseLeases(ctx context.Context, pod *corev1.Pod) {
	leases, err := n.Client.CoordinationV1().Leases(pod.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return // they expire by themselves
	}
	for _, lease := range leases.Items {
		if holder, _, _ := strings.Cut(ptr.Deref(lease.Spec.HolderIdentity, ""), "_"); holder == hostname(pod) || holder == pod.Name {
			lease.Spec.HolderIdentity = new("")
			_, _ = n.Client.CoordinationV1().Leases(pod.Namespace).Update(ctx, &lease, metav1.UpdateOptions{})
		}
	}
}

// signal wakes one waiter, however often it is raised in between.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
