package certmanager_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/sim/certmanager"
)

const expectsCertManager = `apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: self, namespace: default}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: web, namespace: default}
spec: {secretName: web-tls, duration: 1h, dnsNames: [web.default.svc, HOST]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: web}
webhooks:
- clientConfig: {service: {namespace: default, name: web}}
- clientConfig: {service: {namespace: default, name: other}}
`

// oneSecret is a cluster that holds at most one Secret.
type oneSecret struct {
	client.Reader
	held *corev1.Secret
}

func (c oneSecret) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	if c.held == nil || client.ObjectKeyFromObject(c.held) != key {
		return apierrors.NewNotFound(corev1.Resource("secrets"), key.Name)
	}
	c.held.DeepCopyInto(into.(*corev1.Secret))
	return nil
}

func selfSign(t *testing.T, live *corev1.Secret, host string) (*corev1.Secret, []manifest.ClientConfig) {
	t.Helper()
	objects, err := manifest.ParseObjects("all.yaml", []byte(strings.Replace(expectsCertManager, "HOST", host, 1)))
	must(t, err)
	signed, err := certmanager.SelfSign(t.Context(), oneSecret{held: live}, objects)
	must(t, err)
	if len(signed) != 2 {
		t.Fatalf("got %v, want the Secret and the webhooks", signed)
	}
	var secret corev1.Secret
	must(t, signed[0].Decode(&secret))
	return &secret, manifest.ClientConfigs(signed[1].Unstructured)
}

func TestSelfSignedWebhooksTrustTheirCertificate(t *testing.T) {
	secret, webhooks := selfSign(t, nil, "web")
	bundle, _ := webhooks[0]["caBundle"].(string)
	authority, err := base64.StdEncoding.DecodeString(bundle)
	must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	must(t, err)
	for _, offset := range []time.Duration{-30 * time.Minute, 729 * 24 * time.Hour} {
		at := time.Now().Add(offset)
		_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "web.default.svc", CurrentTime: at})
		must(t, err)
	}
	if webhooks[1]["caBundle"] != nil {
		t.Error("a webhook that the Certificate does not name trusts it")
	}
}

func TestSelfSignKeepsACertificateWhileItIsGood(t *testing.T) {
	first, firstWebhooks := selfSign(t, nil, "127.0.0.1")
	again, againWebhooks := selfSign(t, first, "127.0.0.1")
	if !reflect.DeepEqual(first, again) || !reflect.DeepEqual(firstWebhooks, againWebhooks) {
		t.Error("signing again changed something")
	}
	if renamed, _ := selfSign(t, first, "new.default.svc"); reflect.DeepEqual(first, renamed) {
		t.Error("a certificate that lacks a host was kept")
	}
}
