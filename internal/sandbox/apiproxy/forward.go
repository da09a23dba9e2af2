package apiproxy

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"net/http/httputil"
	"strings"
)

// The headers in which a front proxy names a request's user.
const (
	identityPrefix = "X-Remote-"
	userHeader     = identityPrefix + "User"
	groupHeader    = identityPrefix + "Group"
)

// rewrite addresses a request to the API server. A token goes with it as it is. A client certificate
// cannot, so its user is named in headers, which the sender must not be able to set for itself.
func rewrite(server string, authority *x509.CertPool) func(*httputil.ProxyRequest) {
	return func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = "https", server
		r.Out.URL.RawQuery = r.In.URL.RawQuery // which the library would have cleaned
		for name := range r.Out.Header {
			if strings.HasPrefix(name, identityPrefix) {
				r.Out.Header.Del(name)
			}
		}
		if user, ok := certifiedUser(r.In.TLS.PeerCertificates, authority); ok {
			r.Out.Header.Set(userHeader, user.Subject.CommonName)
			r.Out.Header[groupHeader] = user.Subject.Organization
		}
	}
}

// certifiedUser returns the certificate of a client, if the cluster's authority has signed it for that use.
func certifiedUser(chain []*x509.Certificate, authority *x509.CertPool) (*x509.Certificate, bool) {
	if len(chain) == 0 {
		return nil, false
	}
	options := x509.VerifyOptions{Roots: authority, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	_, err := chain[0].Verify(options)
	return chain[0], err == nil
}

// transport has a connection pool for each kind of request.
type transport struct {
	// plain multiplexes over HTTP/2. upgrade is for exec and port forwarding, which take a connection over.
	plain, upgrade *http.Transport
	// front is for the requests whose user is named in headers.
	front *http.Transport
}

func newTransport(authority *x509.CertPool, front tls.Certificate) transport {
	pool := func(multiplex bool, certificates ...tls.Certificate) *http.Transport {
		return &http.Transport{
			TLSClientConfig:    &tls.Config{RootCAs: authority, Certificates: certificates},
			ForceAttemptHTTP2:  multiplex,
			DisableCompression: true, // that is between the pod and the server
		}
	}
	return transport{plain: pool(true), upgrade: pool(false), front: pool(false, front)}
}

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	switch {
	case r.Header.Get(userHeader) != "":
		return t.front.RoundTrip(r)
	case r.Header.Get("Upgrade") != "":
		return t.upgrade.RoundTrip(r)
	}
	return t.plain.RoundTrip(r)
}

// heldBody is more than the API server takes in one request.
const heldBody = 16 << 20

// withWholeBody reads a request's body before it passes the request on. A client that is refused early
// stops sending, and a reverse proxy that still waits for the rest would never end its answer.
func withWholeBody(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(io.LimitReader(r.Body, heldBody))
		if err != nil {
			return // the pod has hung up
		}
		r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body), r.Body))
		next.ServeHTTP(w, r)
	})
}
