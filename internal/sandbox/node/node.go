package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/ptr"

	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/sandbox/container"
	"github.com/slipway-dev/slipway/internal/sandbox/controlplane"
	"github.com/slipway-dev/slipway/internal/sandbox/network"
)

const (
	firstNode = "sandbox"
	// MaxNodes is the most nodes that a sandbox has.
	MaxNodes = 100
)

// Options are what a node works with.
type Options struct {
	Client    kubernetes.Interface
	Informers informers.SharedInformerFactory
	Runtime   container.Runtime
	Addresses network.Addresses
	// Isolated is set if the runtime's containers have namespaces of their own.
	Isolated bool
	// Pull returns an image, or registry.ErrNotFound. MaySimulate says whether a container then does without it.
	Pull        func(ctx context.Context, image string) (v1.Image, error)
	MaySimulate func(image string) bool
	// Hurried skips idle waits: the initial delay of startup and readiness probes, and a hook that only sleeps.
	Hurried bool
	// AnyStorage stands in for every storage class and CSI driver, for when nothing says which the users' clusters have.
	AnyStorage bool
	// AddsNodes gives a pod that must run apart from others a node of its own.
	AddsNodes bool
	// AddsAccounts gives a user that an image lacks an entry in /etc/passwd, as CRI-O does.
	AddsAccounts bool
	// API is the address at which containers reach the API server.
	API netip.AddrPort
	// Nodes is how many nodes to register. This one process runs the pods of all.
	Nodes       int
	Version     string
	Credentials *controlplane.Credentials
	Dir         string
}

// Node is a running kubelet.
type Node struct {
	Options
	events     record.EventRecorder
	pods       corelisters.PodLister
	secrets    corelisters.SecretLister
	configMaps corelisters.ConfigMapLister
	services   corelisters.ServiceLister

	claims            corelisters.PersistentVolumeClaimLister
	persistentVolumes corelisters.PersistentVolumeLister

	names                []string
	isCopy               sync.Map // by the name of any other node
	server               netip.AddrPort
	podIPs, simulatedIPs network.Pool

	mu      sync.Mutex
	workers map[types.UID]*worker
}

// Start registers the node, starts the informers, and runs the node's pods until ctx ends.
func Start(ctx context.Context, o Options) (*Node, error) {
	core := o.Informers.Core().V1()
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: o.Client.CoreV1().Events("")})
	n := &Node{
		podIPs: network.Pool{Range: o.Addresses.Pods}, simulatedIPs: network.Pool{Range: o.Addresses.SimulatedPods},
		Options: o, names: []string{firstNode}, workers: map[types.UID]*worker{},
		events: broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "kubelet", Host: firstNode}),
		pods:   core.Pods().Lister(), secrets: core.Secrets().Lister(), configMaps: core.ConfigMaps().Lister(), services: core.Services().Lister(),
		claims: core.PersistentVolumeClaims().Lister(), persistentVolumes: core.PersistentVolumes().Lister(),
	}
	for i := 2; i <= o.Nodes; i++ {
		n.names = append(n.names, fmt.Sprintf("%s-%d", firstNode, i))
	}
	// Pods start afresh when the sandbox does.
	if err := errors.Join(
		workdir.RemoveAll(filepath.Join(o.Dir, "pods")),
		n.moveClaims(ctx),
		OnChange(core.Pods().Informer(), func(pod *corev1.Pod, gone bool) { n.podChanged(ctx, pod, gone) }),
		OnChange(core.Secrets().Informer(), func(s *corev1.Secret, _ bool) { n.inputsChanged(s.Namespace) }),
		OnChange(core.ConfigMaps().Informer(), func(c *corev1.ConfigMap, _ bool) { n.inputsChanged(c.Namespace) }),
		n.simulateCloud(ctx),
		n.autoscale(ctx),
		n.serve(),
	); err != nil {
		return nil, fmt.Errorf("starting the node: %w", err)
	}
	o.Informers.Start(ctx.Done())
	o.Informers.WaitForCacheSync(ctx.Done())
	if err := n.register(ctx); err != nil {
		return nil, fmt.Errorf("registering the node: %w", err)
	}
	return n, nil
}

// OnChange calls handle for each object that an informer sees added, updated or gone.
func OnChange[T any](informer cache.SharedIndexInformer, handle func(obj T, gone bool)) error {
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

func (n *Node) podChanged(ctx context.Context, pod *corev1.Pod, gone bool) {
	if !n.runsPodsOf(ctx, pod.Spec.NodeName) {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	w := n.workers[pod.UID]
	if w == nil && !gone && (pod.DeletionTimestamp != nil || pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed) {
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
		w.specChanged.raise()
	}
}

// AddressOf returns the address of one of the node's pods, or "".
func (n *Node) AddressOf(pod types.UID) string {
	n.mu.Lock()
	w := n.workers[pod]
	n.mu.Unlock()
	if w == nil {
		return ""
	}
	return w.address()
}

// Kill ends the processes of the pod with an address. They start again at once, as do any that were waiting to.
func (n *Node) Kill(podIP string) {
	n.mu.Lock()
	workers := slices.Collect(maps.Values(n.workers))
	n.mu.Unlock()
	for _, w := range workers {
		if w.address() != podIP {
			continue
		}
		for _, t := range w.tasks {
			t.isKilled.Store(true)
			t.specChanged.raise()
			if process := t.running(); process != nil {
				process.Signal(syscall.SIGKILL)
			}
		}
	}
}

// inputsChanged wakes the pods whose volumes or variables may come from a changed object.
func (n *Node) inputsChanged(namespace string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, w := range n.workers {
		if w.pod.Namespace == namespace {
			w.inputs.raise()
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
