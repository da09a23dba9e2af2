package network

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	discoverylisters "k8s.io/client-go/listers/discovery/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
)

// Proxy serves the TCP ports of Services on their cluster IPs, in place of kube-proxy.
// A port with no running backend has no listener, so connections to it are refused.
type Proxy struct {
	services corelisters.ServiceLister
	slices   discoverylisters.EndpointSliceLister
	changed  chan struct{}
	// taken are the addresses that something else serves.
	taken []netip.AddrPort

	listeners map[netip.AddrPort]net.Listener
	mu        sync.Mutex
	backends  map[netip.AddrPort][]backend
}

// backend connects to one of the things that serve a port.
type backend func() (net.Conn, error)

// NewProxy returns a proxy that follows the factory's Services and EndpointSlices, but for some addresses that are taken.
func NewProxy(factory informers.SharedInformerFactory, taken []netip.AddrPort) (*Proxy, error) {
	services, slices := factory.Core().V1().Services(), factory.Discovery().V1().EndpointSlices()
	p := &Proxy{
		services: services.Lister(), slices: slices.Lister(), taken: taken,
		changed: make(chan struct{}, 1), listeners: map[netip.AddrPort]net.Listener{},
	}
	notify := func(any) {
		select {
		case p.changed <- struct{}{}:
		default:
		}
	}
	handler := cache.ResourceEventHandlerFuncs{AddFunc: notify, DeleteFunc: notify, UpdateFunc: func(_, obj any) { notify(obj) }}
	_, err1 := services.Informer().AddEventHandler(handler)
	_, err2 := slices.Informer().AddEventHandler(handler)
	return p, errors.Join(err1, err2)
}

// Run keeps the listeners in step with the cluster until ctx ends.
func (p *Proxy) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.changed:
			p.sync()
		}
	}
}

func (p *Proxy) sync() {
	backends := map[netip.AddrPort][]backend{}
	services, _ := p.services.List(labels.Everything())
	for _, svc := range services {
		ip, err := netip.ParseAddr(svc.Spec.ClusterIP)
		if err != nil {
			continue // headless or ExternalName
		}
		for _, port := range svc.Spec.Ports {
			if running := p.runningBackends(svc, port); len(running) > 0 {
				backends[netip.AddrPortFrom(ip, uint16(port.Port))] = running
			}
		}
	}
	for _, address := range p.taken {
		delete(backends, address)
	}
	p.mu.Lock()
	p.backends = backends
	p.mu.Unlock()

	for addr, l := range p.listeners {
		if backends[addr] == nil {
			l.Close()
			delete(p.listeners, addr)
		}
	}
	for addr := range backends {
		if p.listeners[addr] != nil {
			continue
		}
		l, err := net.Listen("tcp", addr.String())
		if err != nil {
			slog.Error("serving a Service port", "address", addr, "error", err)
			continue
		}
		p.listeners[addr] = l
		go Forward(l, func() (net.Conn, error) { return p.dial(addr) })
	}
}

func (p *Proxy) runningBackends(svc *corev1.Service, port corev1.ServicePort) (backends []backend) {
	if port.Protocol != corev1.ProtocolTCP {
		return nil
	}
	if ServedByHost(svc) {
		return []backend{func() (net.Conn, error) { return DialHost(svc) }}
	}
	for _, slice := range p.slicesOf(svc) {
		for _, target := range slice.Ports {
			if ptr.Deref(target.Name, "") != port.Name || target.Port == nil {
				continue
			}
			for _, endpoint := range slice.Endpoints {
				if ip, ok := readyAddress(endpoint); ok && Private.Pods.Contains(ip) {
					address := netip.AddrPortFrom(ip, uint16(*target.Port)).String()
					backends = append(backends, func() (net.Conn, error) { return net.Dial("tcp", address) })
				}
			}
		}
	}
	return backends
}

func (p *Proxy) slicesOf(svc *corev1.Service) []*discoveryv1.EndpointSlice {
	slices, _ := p.slices.EndpointSlices(svc.Namespace).List(labels.SelectorFromSet(labels.Set{discoveryv1.LabelServiceName: svc.Name}))
	return slices
}

func readyAddress(endpoint discoveryv1.Endpoint) (netip.Addr, bool) {
	if !ptr.Deref(endpoint.Conditions.Ready, true) || len(endpoint.Addresses) == 0 {
		return netip.Addr{}, false
	}
	ip, err := netip.ParseAddr(endpoint.Addresses[0])
	return ip, err == nil
}

func (p *Proxy) dial(service netip.AddrPort) (net.Conn, error) {
	p.mu.Lock()
	backends := p.backends[service]
	p.mu.Unlock()
	if len(backends) == 0 {
		return nil, errors.New("no backend")
	}
	return backends[rand.IntN(len(backends))]()
}
