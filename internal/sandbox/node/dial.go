package node

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-dev/slipway/internal/kubeapi/podstate"
	"github.com/slipway-dev/slipway/internal/sandbox/network"
)

// Dial connects to the node, to a pod by its address, or to a Service by its address or name,
// without using any of their addresses: it finds the pod, and asks that where the port is.
func (n *Node) Dial(ctx context.Context, address string) (net.Conn, error) {
	if address == n.server.String() {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	workers := slices.Collect(maps.Values(n.workers))
	n.mu.Unlock()
	for _, w := range workers {
		if number, err := strconv.Atoi(port); err == nil && w.address() == host {
			return w.dial(ctx, number, false)
		}
	}
	name := strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(host, "."), "."+network.Domain), ".svc")
	services, _ := n.services.List(labels.Everything())
	i := slices.IndexFunc(services, func(svc *corev1.Service) bool {
		return svc.Spec.ClusterIP == host || svc.Name+"."+svc.Namespace == name
	})
	if i < 0 {
		return nil, fmt.Errorf("no such host in the sandbox: %q", host)
	}
	svc := services[i]
	if network.ServedByHost(svc) {
		return network.DialHost(svc)
	}
	for _, p := range svc.Spec.Ports {
		for _, w := range workers {
			if strconv.Itoa(int(p.Port)) != port || !serves(w.current(), svc) {
				continue
			}
			for _, t := range w.tasks {
				if conn, err := w.dial(ctx, t.port(p.TargetPort), false); err == nil {
					return conn, nil
				}
			}
		}
	}
	return nil, fmt.Errorf("connection refused: no process serves port %q of Service %s", port, svc.Name)
}

func (w *worker) address() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.ip.String()
}

func serves(pod *corev1.Pod, svc *corev1.Service) bool {
	return pod.Namespace == svc.Namespace && len(svc.Spec.Selector) > 0 && labels.SelectorFromSet(svc.Spec.Selector).Matches(labels.Set(pod.Labels)) &&
		pod.DeletionTimestamp == nil && podstate.IsReady(pod)
}
