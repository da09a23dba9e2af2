package certmanager

import (
	"context"
	"net"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/host/pki"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// clockSkew is how far a cluster's clock may be behind this machine's.
const clockSkew = time.Hour

// SelfSign does cert-manager's job once, on objects that are about to be applied to a cluster which lacks it.
// It returns them with each Certificate replaced by its Secret, and without cert-manager's other kinds.
// The webhooks that a Certificate names are edited in place, to trust it.
func SelfSign(ctx context.Context, cluster client.Reader, objects []manifest.Object) ([]manifest.Object, error) {
	var signed []manifest.Object
	for _, o := range objects {
		if o.GroupVersionKind().Group != Group {
			signed = append(signed, o)
			continue
		}
		key, isCertificate := SecretOf(o.Unstructured)
		if !isCertificate {
			continue
		}
		hosts, _, _ := unstructured.NestedStringSlice(o.Object, "spec", "dnsNames")
		serving, err := keepOrSign(ctx, cluster, key, hosts)
		if err != nil {
			return nil, err
		}
		trustAt(hosts, objects, serving.authority)

		held := &corev1.Secret{
			TypeMeta:   metav1.TypeMeta{APIVersion: secret.Version, Kind: secret.Kind},
			ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name},
			Type:       corev1.SecretTypeTLS,
		}
		serving.storeIn(held)
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(held)
		if err != nil {
			return nil, err
		}
		content := &unstructured.Unstructured{Object: fields}
		signed = append(signed, manifest.Object{Unstructured: content, Source: o.Source})
	}
	return signed, nil
}

// keepOrSign keeps the cluster's certificate while it is good, so that deploying again changes nothing.
func keepOrSign(ctx context.Context, cluster client.Reader, key client.ObjectKey, hosts []string) (*pair, error) {
	var live corev1.Secret
	if err := cluster.Get(ctx, key, &live); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	kept := pairIn(&live)
	if kept.authority != nil && (&pki.Pair{Cert: kept.cert, Key: kept.key}).Valid(hosts...) {
		return kept, nil
	}
	// The Secret's name is there for a Certificate that names no host.
	return signServing(append(slices.Clone(hosts), key.Name))
}

// signServing issues a server's certificate from a new authority.
// It ignores the duration that a Certificate asks for, since nothing runs that would renew it.
func signServing(hosts []string) (*pair, error) {
	lifetime := metav1.Duration{Duration: pki.Lifetime}
	key := keySpec{Algorithm: "ECDSA"}
	root := certificateSpec{CommonName: "slipway-webhooks", IsCA: true, Duration: lifetime, PrivateKey: key}
	authority, err := sign(root, nil, clockSkew)
	if err != nil {
		return nil, err
	}
	spec := certificateSpec{CommonName: hosts[0], Usages: []string{"server auth"}, Duration: lifetime, PrivateKey: key}
	for _, host := range hosts {
		if net.ParseIP(host) != nil {
			spec.IPAddresses = append(spec.IPAddresses, host)
		} else {
			spec.DNSNames = append(spec.DNSNames, host)
		}
	}
	return sign(spec, authority, clockSkew)
}

// trustAt has the webhooks that are served at one of the hosts trust an authority.
func trustAt(hosts []string, objects []manifest.Object, authority []byte) {
	for _, o := range objects {
		for _, config := range manifest.ClientConfigs(o.Unstructured) {
			if slices.Contains(hosts, manifest.ServiceHost(config.Service())) {
				config.Trust(authority)
			}
		}
	}
}
