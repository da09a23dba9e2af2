package certmanager_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sim/certmanager"
	"github.com/slipway-dev/slipway/internal/testenv"
)

var must = testenv.Must

func TestMain(m *testing.M) {
	if code, ok := sandbox.Main(); ok {
		os.Exit(code)
	}
	ctrllog.SetLogger(logr.Discard())
	os.Exit(m.Run())
}

// Each object comes before those that it needs.
const chain = `
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: web, annotations: {cert-manager.io/inject-ca-from: default/web}}, webhooks: [{name: web.example.com, clientConfig: {service: {namespace: default, name: web}}, sideEffects: None, admissionReviewVersions: [v1]}]}
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: web, namespace: default}, spec: {secretName: web-tls, dnsNames: [web.default.svc], issuerRef: {name: team}}}
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: team, namespace: default}, spec: {ca: {secretName: root-tls}}}
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: root, namespace: default}, spec: {secretName: root-tls, commonName: root, isCA: true, issuerRef: {kind: ClusterIssuer, name: self}}}
{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: self}, spec: {selfSigned: {}}}`

func TestTheInjectedAuthorityVerifiesTheIssuedCertificate(t *testing.T) {
	box, err := sandbox.Start(context.Background(), sandbox.Options{Kube: testenv.Kube(t)})
	must(t, err)
	t.Cleanup(func() { must(t, box.Stop()) })
	c, err := client.New(box.Config(), client.Options{})
	must(t, err)
	until := func(done func(context.Context) bool) {
		t.Helper()
		must(t, wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) { return done(ctx), nil }))
	}
	for _, crd := range certmanager.CRDs() {
		must(t, c.Create(t.Context(), crd.Unstructured))
	}
	for line := range strings.Lines(strings.TrimSpace(chain)) {
		o := &unstructured.Unstructured{}
		must(t, yaml.Unmarshal([]byte(line), o))
		until(func(ctx context.Context) bool { return c.Create(ctx, o) == nil })
	}
	must(t, certmanager.Start(t.Context(), box.Config()))

	var hooks admissionv1.ValidatingWebhookConfiguration
	until(func(ctx context.Context) bool {
		return c.Get(ctx, client.ObjectKey{Name: "web"}, &hooks) == nil && len(hooks.Webhooks[0].ClientConfig.CABundle) > 0
	})
	var web, root corev1.Secret
	must(t, c.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "web-tls"}, &web))
	must(t, c.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "root-tls"}, &root))
	authority := hooks.Webhooks[0].ClientConfig.CABundle
	if !bytes.Equal(authority, root.Data[corev1.TLSCertKey]) {
		t.Errorf("the injected authority is not the root:\n%s", authority)
	}
	pair, err := tls.X509KeyPair(web.Data[corev1.TLSCertKey], web.Data[corev1.TLSPrivateKeyKey])
	must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "web.default.svc"})
	must(t, err)

	must(t, c.Delete(t.Context(), &web))
	until(func(ctx context.Context) bool { return c.Get(ctx, client.ObjectKeyFromObject(&web), &web) == nil })
}
