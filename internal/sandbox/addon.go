package sandbox

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/internal/host/pki"
	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/sandbox/controlplane"
)

// AddOn is something that lives as long as the sandbox, inside its supervisor.
type AddOn struct {
	// Name is how Options.With and Options.Without call it.
	Name string
	// Only, if set, is the one profile that has it.
	Only Profile
	// OnRequest is set for one that only a sandbox has whose Options.With names it.
	OnRequest bool
	// Prepare, if set, runs while the control plane starts.
	Prepare func()
	// Start returns once it is ready.
	Start func(context.Context, Inside) error
}

// Inside is what an add-on can reach.
type Inside struct {
	Config   *rest.Config
	Isolated bool
	Profile  Profile
	// Rehearsal is that of the Options.
	Rehearsal bool
	// Pull returns the image that a pod would run.
	Pull func(ctx context.Context, image string) (v1.Image, error)
	// Dial connects to a pod or a Service, and to nothing else.
	Dial func(ctx context.Context, address string) (net.Conn, error)
	// Extend serves an aggregated API, under a host name, to the API server alone.
	// It returns where, and the authority of its certificate.
	Extend func(host string, api http.Handler) (address netip.AddrPort, ca []byte, err error)
	// Admit serves admission webhooks below a URL that cannot be guessed. It returns that, and the authority of its certificate.
	Admit func(webhooks http.Handler) (url string, ca []byte, err error)
	// Died reports a failure after Start.
	Died func(error)
}

func (p *parts) inside(cfg *rest.Config) Inside {
	return Inside{
		Config: cfg, Isolated: p.State.Isolated(), Profile: p.State.Profile, Rehearsal: p.Rehearsal,
		Pull: p.pull, Dial: p.dial, Extend: p.extend, Admit: admit, Died: p.died,
	}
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
	listener, err := proc.Listen(0)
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
	config, ca, err := servingTLS(host)
	if err == nil {
		config.ClientCAs, config.ClientAuth = clients, tls.RequireAndVerifyClientCert
	}
	return config, ca, err
}

func admit(webhooks http.Handler) (string, []byte, error) {
	config, ca, err := servingTLS("127.0.0.1")
	if err != nil {
		return "", nil, err
	}
	listener, err := proc.Listen(0)
	if err != nil {
		return "", nil, err
	}
	secret := "/" + strings.ToLower(rand.Text())
	serve(http.StripPrefix(secret, webhooks), tls.NewListener(listener, config))
	return "https://" + listener.Addr().String() + secret, ca, nil
}

func servingTLS(host string) (*tls.Config, []byte, error) {
	ca, err := pki.NewCA(host)
	if err != nil {
		return nil, nil, err
	}
	pair, err := ca.Server(host)
	if err != nil {
		return nil, nil, err
	}
	certificate, err := tls.X509KeyPair(pair.Cert, pair.Key)
	return &tls.Config{Certificates: []tls.Certificate{certificate}}, ca.Cert, err
}
