package apiproxy_test

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/slipway-dev/slipway/internal/host/pki"
	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sandbox/apiproxy"
	"github.com/slipway-dev/slipway/internal/sandbox/controlplane"
	"github.com/slipway-dev/slipway/internal/testenv"
)

var must = testenv.Must

func TestMain(m *testing.M) {
	if code, ok := sandbox.Main(); ok {
		os.Exit(code)
	}
	m.Run()
}

func TestTheProxyBeforeARealAPIServer(t *testing.T) {
	box, err := sandbox.Start(t.Context(), sandbox.Options{Kube: testenv.Kube(t)})
	must(t, err)
	t.Cleanup(func() { must(t, box.Stop()) })
	admin := kubernetes.NewForConfigOrDie(box.Config())

	credentials, err := controlplane.LoadCredentials(box.Dir)
	must(t, err)
	serving, err := tls.X509KeyPair(credentials.Serving.Cert, credentials.Serving.Key)
	must(t, err)
	front, err := tls.LoadX509KeyPair(filepath.Join(box.Dir, controlplane.ProxyCertificate), filepath.Join(box.Dir, controlplane.ProxyKey))
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	proxy := apiproxy.Proxy{Server: proc.Address(box.APIPort), CA: credentials.CA.Cert, Serving: serving, Front: front, Leases: admin.CoordinationV1()}
	go func() { _ = proxy.Serve(listener) }()

	through := func(change func(*rest.Config)) *kubernetes.Clientset {
		config := &rest.Config{Host: "https://" + listener.Addr().String(), TLSClientConfig: rest.TLSClientConfig{CAData: credentials.CA.Cert}}
		change(config)
		return kubernetes.NewForConfigOrDie(config)
	}
	withCertificate := func(ca *pki.Pair) func(*rest.Config) {
		pair, err := ca.Client("agent", "fleet")
		must(t, err)
		return func(c *rest.Config) { c.CertData, c.KeyData = pair.Cert, pair.Key }
	}

	t.Run("each sender is who it would be without it", func(t *testing.T) {
		token, err := admin.CoreV1().ServiceAccounts("default").CreateToken(t.Context(), "default", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
		must(t, err)
		authority, err := pki.Load(credentials.CA.Cert, credentials.CA.Key)
		must(t, err)
		stranger, err := pki.NewCA("another")
		must(t, err)
		for name, c := range map[string]struct {
			change func(*rest.Config)
			want   string
		}{
			"a token":                            {func(c *rest.Config) { c.BearerToken = token.Status.Token }, "system:serviceaccount:default:default"},
			"a certificate":                      {withCertificate(authority), "agent"},
			"a certificate of another authority": {withCertificate(stranger), ""},
			"a header that names a user": {func(c *rest.Config) {
				c.Wrap(func(next http.RoundTripper) http.RoundTripper {
					return transport.NewAuthProxyRoundTripper("agent", "", nil, nil, next)
				})
			}, ""},
		} {
			review, _ := through(c.change).AuthenticationV1().SelfSubjectReviews().Create(t.Context(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
			if got := review.Status.UserInfo.Username; got != c.want {
				t.Errorf("%s: the server sees %q, want %q", name, got, c.want)
			}
		}
	})

	t.Run("a refusal that does not wait for the request's body comes to its end", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		body, late := io.Pipe()
		time.AfterFunc(500*time.Millisecond, func() { late.Close() })
		anonymous := through(func(*rest.Config) {}).CoreV1().RESTClient()
		if err := anonymous.Post().Namespace("default").Resource("services").Body(body).Do(ctx).Error(); !apierrors.IsForbidden(err) && !apierrors.IsUnauthorized(err) {
			t.Errorf("got %v", err)
		}
	})

	t.Run("the first read of a Lease waits for its holder to go", func(t *testing.T) {
		pod := through(func(c *rest.Config) { c.CertData, c.KeyData = credentials.Admin.Cert, credentials.Admin.Key }).CoordinationV1().Leases("default")
		leases := admin.CoordinationV1().Leases("default")
		hold := func(name string) *coordinationv1.Lease {
			lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: coordinationv1.LeaseSpec{HolderIdentity: new("old")}}
			lease, err := leases.Create(t.Context(), lease, metav1.CreateOptions{})
			must(t, err)
			return lease
		}
		holder := func(name string) string {
			lease, err := pod.Get(t.Context(), name, metav1.GetOptions{})
			must(t, err)
			return *lease.Spec.HolderIdentity
		}
		released := hold("released")
		released.Spec.HolderIdentity = new("")
		time.AfterFunc(200*time.Millisecond, func() { _, _ = leases.Update(t.Context(), released, metav1.UpdateOptions{}) })
		if got := holder("released"); got != "" {
			t.Errorf("the read did not wait for %q to go", got)
		}
		hold("kept")
		if got := holder("kept"); got != "old" {
			t.Errorf("a holder that stays is shown as %q", got)
		}
	})
}
