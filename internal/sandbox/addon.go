package sandbox

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/internal/hostproc"
	"github.com/slipway-dev/slipway/internal/pki"
	"github.com/slipway-dev/slipway/internal/sandbox/controlplane"
)

// AddOn is something that lives as long as the sandbox, inside its supervisor.
type AddOn struct {
	// Prepare runs while the control plane starts.
	Prepare func()
	// Start returns once it is ready.
	Start func(context.Context, Inside) error
}

// Inside is what an add-on can reach.
type Inside struct {
	Config   *rest.Config
	Isolated bool
	// Pull returns the image that a pod would run.
	Pull func(ctx context.Context, image string) (v1.Image, error)
	// Dial connects to a pod or a Service, and to nothing else.
	Dial func(ctx context.Context, address string) (net.Conn, error)
	// Extend serves an aggregated API, under a host name, to the API server alone.
	// It returns where, and the authority of its certificate.
	Extend func(host string, api http.Handler) (address netip.AddrPort, ca []byte, err error)
	// Died reports a failure after Start.
	Died func(error)
}

func (p *parts) inside(cfg *rest.Config) Inside {
	return Inside{Config: cfg, Isolated: p.State.Isolated(), Pull: p.pull, Dial: p.dial, Extend: p.extend, Died: p.died}
}

func (p *parts) dial(ctx context.Context, address string) (net.Conn, error) {
	select {
	case <-p.nodeUp:
		return p.running.Dial(ctx, address)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (p *parts) dialForAPIServer(ctx context.Context, address string) (net.Conn, error) {
	if _, ok := p.extensions.Load(address); ok {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	return p.dial(ctx, address)
}

func (p *parts) extend(host string, api http.Handler) (netip.AddrPort, []byte, error) {
	config, ca, err := extensionTLS(host)
	if err != nil {
		return netip.AddrPort{}, nil, err
	}
	listener, err := hostproc.Listen(0)
	if err != nil {
		return netip.AddrPort{}, nil, err
	}
	p.extensions.Store(listener.Addr().String(), true)
	serve(api, tls.NewListener(listener, config))
	address, err := netip.ParseAddrPort(listener.Addr().String())
	return address, ca, err
}

// extensionTLS admits only the API server, which has authorised the request: other users can reach loopback.
func extensionTLS(host string) (*tls.Config, []byte, error) {
	proxy, err := os.ReadFile(controlplane.ProxyCertificate)
	clients := x509.NewCertPool()
	if err != nil || !clients.AppendCertsFromPEM(proxy) {
		return nil, nil, errors.Join(errors.New("reading the API server's client certificate"), err)
	}
	ca, err := pki.NewCA(host)
	if err != nil {
		return nil, nil, err
	}
	pair, err := ca.Server(host)
	if err != nil {
		return nil, nil, err
	}
	certificate, err := tls.X509KeyPair(pair.Cert, pair.Key)
	return &tls.Config{Certificates: []tls.Certificate{certificate}, ClientCAs: clients, ClientAuth: tls.RequireAndVerifyClientCert}, ca.Cert, err
}
