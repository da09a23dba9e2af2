package sandbox

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/sandbox/apiproxy"
	"github.com/slipway-dev/slipway/internal/sandbox/container"
	"github.com/slipway-dev/slipway/internal/sandbox/controlplane"
	"github.com/slipway-dev/slipway/internal/sandbox/network"
	"github.com/slipway-dev/slipway/internal/sandbox/node"
	"github.com/slipway-dev/slipway/internal/sandbox/registry"
)

// parts is what the supervisor runs. Its working directory is the sandbox's.
type parts struct {
	settings
	died func(error)

	plane  controlplane.Plane
	node   node.Options
	images registry.Client
	shelf  store.Shelf
	faults apiproxy.Faults
	puller *puller // nil unless it is online
	// gateways take the place of the pod network where there is none.
	gateways []net.Listener
	// proxied is where pods find the API server in a rehearsal, and nil otherwise.
	proxied net.Listener
	// running is set before nodeUp closes.
	running *node.Node
	nodeUp  chan struct{}
	// extensions holds the addresses at which add-ons serve the API server.
	extensions sync.Map
}

func (p *parts) start(ctx context.Context, addOns []AddOn) (err error) {
	p.plane = controlplane.Plane{Program: p.Kube, Durable: p.State.Name != "", Died: p.died}
	isExact := p.Exact || p.State.Name != ""
	p.node = node.Options{
		Dir: filepath.Join(p.Dir, nodeDir), Nodes: p.State.Nodes, Version: p.State.Kubernetes, Isolated: p.State.Isolated(),
		Pull: p.pull, MaySimulate: p.maySimulate,
		Hurried: !isExact, AnyStorage: p.Trial && !isExact, AddsNodes: p.Trial && !isExact,
		AddsAccounts: p.State.Profile == OpenShift,
	}
	p.shelf.Store.Dir = p.Store
	if p.Online != nil {
		file := os.NewFile(pullerFD, "puller")
		conn, err := net.FileConn(file)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
		p.puller = newPuller(conn, p.died)
	}
	p.nodeUp = make(chan struct{})
	if p.Rehearsal {
		debug.SetGCPercent(controlplane.BriefGCPercent)
		p.plane.Brief = true
	}
	layOut := p.shareHostNetwork
	if p.State.Isolated() {
		layOut = p.makeNetwork
	}
	if err := layOut(); err != nil {
		return err
	}
	if p.plane.Credentials, err = controlplane.LoadCredentials(p.Dir); err != nil {
		return err
	}
	if err := p.serveHost(); err != nil {
		return err
	}
	addOns = slices.DeleteFunc(slices.Clone(addOns), func(a AddOn) bool {
		return a.Only != "" && a.Only != p.State.Profile || slices.Contains(p.Without, a.Name) || a.OnRequest && !slices.Contains(p.State.With, a.Name)
	})
	for _, addOn := range addOns {
		if addOn.Prepare != nil {
			go addOn.Prepare()
		}
	}
	cfg, err := p.plane.Start(ctx)
	if err != nil {
		return err
	}
	slog.Info("the API server is ready")

	client, err := kubernetes.NewForConfig(cfg)
	if err != nil {
		return err
	}
	var all errgroup.Group
	for _, addOn := range addOns {
		all.Go(func() error { return addOn.Start(ctx, p.inside(cfg)) })
	}
	all.Go(func() error { return p.startNode(ctx, client) })
	all.Go(func() error {
		// The controller manager has no health port here; its first piece of work shows that it runs.
		return wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(ctx context.Context) (bool, error) {
			_, err := client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
			return err == nil, nil
		})
	})
	return all.Wait()
}

func (p *parts) makeNetwork() (err error) {
	unpacked := filepath.Join(p.node.Dir, "images")
	if err := workdir.RemoveAll(unpacked); err != nil { // of an earlier start
		return err
	}
	if p.node.Runtime, err = enterNamespaces(unpacked); err != nil {
		return noNamespaces{err}
	}
	p.plane.Addresses, p.plane.API = network.Private, netip.AddrPortFrom(network.Private.Node, 6443)
	p.node.API = netip.AddrPortFrom(network.Private.APIService(), 443)
	if p.Rehearsal {
		p.proxied, err = net.Listen("tcp", p.node.API.String())
	}
	return err
}

func (p *parts) shareHostNetwork() error {
	port, err := proc.FreePort(0)
	if err != nil {
		return err
	}
	p.plane.Addresses, p.plane.API = network.Loopback, netip.AddrPortFrom(network.Loopback.Node, uint16(port))
	p.node.API = p.plane.API
	if p.Rehearsal {
		if p.proxied, err = proc.Listen(0); err != nil {
			return err
		}
		p.node.API = netip.MustParseAddrPort(p.proxied.Addr().String())
	}
	_ = os.Remove(controlplane.GatewaySocket) // of an earlier start
	forAPIServer, err := net.Listen("unix", controlplane.GatewaySocket)
	if err != nil {
		return err
	}
	forPods, err := proc.Listen(0)
	if err != nil {
		return err
	}
	p.gateways = []net.Listener{forAPIServer, forPods}
	p.node.Runtime = &container.Host{API: p.node.API.String(), Gateway: forPods.Addr().String()}
	return nil
}

func (p *parts) startNode(ctx context.Context, client kubernetes.Interface) error {
	p.node.Client, p.node.Informers = client, informers.NewSharedInformerFactory(client, 0)
	p.node.Addresses, p.node.Credentials = p.plane.Addresses, p.plane.Credentials
	var taken []netip.AddrPort
	if p.proxied != nil {
		taken = append(taken, p.node.API)
		if err := p.serveAPIProxy(client); err != nil {
			return err
		}
	}
	if p.State.Isolated() {
		if err := serveServices(ctx, p.node.Informers, taken); err != nil {
			return err
		}
	}
	n, err := node.Start(ctx, p.node)
	if err == nil {
		p.running = n
		close(p.nodeUp)
		serve(network.Gateway(p.dialForAPIServer), p.gateways...)
	}
	return err
}

// serveAPIProxy answers at the one address by which pods find the API server.
func (p *parts) serveAPIProxy(client kubernetes.Interface) error {
	credentials := p.plane.Credentials
	serving, err := tls.X509KeyPair(credentials.Serving.Cert, credentials.Serving.Key)
	if err != nil {
		return err
	}
	front, err := tls.LoadX509KeyPair(controlplane.ProxyCertificate, controlplane.ProxyKey)
	if err != nil {
		return err
	}
	proxy := apiproxy.Proxy{Server: p.plane.API.String(), CA: credentials.CA.Cert, Serving: serving, Front: front, Leases: client.CoordinationV1(), Faults: &p.faults}
	if !p.State.Isolated() {
		proxy.AddressOf = func(pod types.UID) string {
			<-p.nodeUp
			return p.running.AddressOf(pod)
		}
	}
	p.faults.Kill = func(podIP string) { p.running.Kill(podIP) }
	go func() { p.died(fmt.Errorf("the proxy before the API server stopped: %w", proxy.Serve(p.proxied))) }()
	return nil
}

// serveHost answers on the two sockets that belong to the host's loopback.
func (p *parts) serveHost() error {
	api, err := inheritedListener(apiListenerFD)
	if err != nil {
		return err
	}
	go network.Forward(api, func() (net.Conn, error) { return net.Dial("tcp", p.plane.API.String()) })

	outside, err := inheritedListener(registryListenerFD)
	if err != nil {
		return err
	}
	inside, err := proc.Listen(0) // for the node and the add-ons; pods have a loopback of their own
	if err != nil {
		return err
	}
	p.images = registry.Client{Address: inside.Addr().String(), Public: outside.Addr().String(), Password: p.State.RegistryPassword}
	handler, err := registry.Handler("registry", p.images.Password)
	if err != nil {
		return err
	}
	serve(handler, outside, inside)

	login := base64.StdEncoding.EncodeToString([]byte(registry.User + ":" + p.images.Password))
	return errors.Join(
		atomicfile.Write("config.json", fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`+"\n", p.images.Public, login), 0o600),
		p.plane.Credentials.WriteKubeconfig((&Handle{Dir: p.Dir}).Kubeconfig(), p.State.Context(), api.Addr().String()))
}

func serve(handler http.Handler, listeners ...net.Listener) {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	for _, l := range listeners {
		go func() { _ = server.Serve(l) }()
	}
}

func inheritedListener(fd uintptr) (net.Listener, error) {
	file := os.NewFile(fd, "listener")
	defer file.Close()
	return net.FileListener(file)
}
