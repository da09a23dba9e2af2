// Package apiproxy stands at the address by which pods find the API server. It passes every request on
// as its sender's own, so that authentication, authorization and the audit log are as without it.
// It may choose when a request is passed on, and changes an answer only for a Fault that has been set.
package apiproxy

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"k8s.io/apimachinery/pkg/types"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
)

// Proxy says what to stand before.
type Proxy struct {
	// Server is the API server's host and port.
	Server string
	// CA has signed the server's certificate and those of its clients, in PEM.
	CA []byte
	// Serving is a certificate that pods take for the API server's.
	Serving tls.Certificate
	// Front is the client certificate with which the API server takes a request's user from its headers.
	Front tls.Certificate
	// Faults may be nil.
	Faults *Faults
	// Leases reads as an administrator.
	Leases coordinationv1.LeasesGetter
	// AddressOf returns a pod's address, or "". It is set only where pods have no network of their own.
	AddressOf func(pod types.UID) string
}

// Serve answers on a listener until that fails.
func (p Proxy) Serve(listener net.Listener) error {
	authority := x509.NewCertPool()
	if !authority.AppendCertsFromPEM(p.CA) {
		return errors.New("its authority is no certificate")
	}
	silent := log.New(io.Discard, "", 0) // a pod that hangs up is no news
	forward := &httputil.ReverseProxy{
		Rewrite:       rewrite(p.Server, authority),
		Transport:     newTransport(authority, p.Front),
		FlushInterval: -1, // for watches
		ErrorLog:      silent,
	}
	handler := holdFirstLeaseRead(p.Leases, cmp.Or(p.Faults, &Faults{}).before(withWholeBody(forward)))
	if p.AddressOf != nil {
		handler = withSenderFromToken(p.AddressOf, handler)
	}
	server := &http.Server{
		Handler:           handler,
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{p.Serving}, ClientAuth: tls.RequestClientCert},
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          silent,
	}
	return server.ServeTLS(listener, "", "")
}
