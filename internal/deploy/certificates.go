package deploy

import (
	"context"
	"encoding/base64"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/host/pki"
	"github.com/slipway-dev/slipway/internal/manifest"
)

const (
	certManager = "cert-manager.io"
	caKey       = "ca.crt"
)

func trust(config map[string]any, ca []byte) {
	config["caBundle"] = base64.StdEncoding.EncodeToString(ca)
}

// keepTrust carries a conversion webhook's CA over, so that applying the bare CRD does not break it.
func keepTrust(next, live manifest.Object) {
	for _, config := range clientConfigs(next) {
		for _, old := range clientConfigs(live) {
			if config["caBundle"] == nil && old["caBundle"] != nil && serviceOf(old) == serviceOf(config) {
				config["caBundle"] = old["caBundle"]
			}
		}
	}
}

func (c *Client) hasCertManager() bool {
	_, err := c.Objects.RESTMapper().RESTMapping(schema.GroupKind{Group: certManager, Kind: "Certificate"})
	return err == nil
}

// selfSign does cert-manager's job: each Certificate becomes its Secret, and the webhooks that it names trust it.
func (c *Client) selfSign(ctx context.Context, objects []manifest.Object) (signed []manifest.Object, err error) {
	for _, o := range objects {
		if o.GroupVersionKind().Group != certManager {
			signed = append(signed, o)
			continue
		}
		if o.GetKind() != "Certificate" {
			continue
		}
		hosts, _, _ := unstructured.NestedStringSlice(o.Object, "spec", "dnsNames")
		secretName, _, _ := unstructured.NestedString(o.Object, "spec", "secretName")
		secret, err := c.certificate(ctx, client.ObjectKey{Namespace: o.GetNamespace(), Name: secretName}, hosts)
		if err != nil {
			return nil, err
		}
		for _, other := range objects {
			for _, config := range clientConfigs(other) {
				if slices.Contains(hosts, hostOf(serviceOf(config))) {
					trust(config, secret.Data[caKey])
				}
			}
		}
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(secret)
		if err != nil {
			return nil, err
		}
		signed = append(signed, manifest.Object{Unstructured: &unstructured.Unstructured{Object: fields}, Source: o.Source})
	}
	return signed, nil
}

// certificate keeps the cluster's while it is good, so that deploying again changes nothing.
func (c *Client) certificate(ctx context.Context, key client.ObjectKey, hosts []string) (*corev1.Secret, error) {
	var live corev1.Secret
	if err := c.Objects.Get(ctx, key, &live); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	data := live.Data
	if pair := (&pki.Pair{Cert: data[corev1.TLSCertKey], Key: data[corev1.TLSPrivateKeyKey]}); !pair.Valid(hosts...) || data[caKey] == nil {
		ca, pair, err := issue(append(slices.Clone(hosts), key.Name))
		if err != nil {
			return nil, err
		}
		data = map[string][]byte{caKey: ca.Cert, corev1.TLSCertKey: pair.Cert, corev1.TLSPrivateKeyKey: pair.Key}
	}
	return &corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}, Type: corev1.SecretTypeTLS, Data: data,
	}, nil
}

func issue(hosts []string) (ca, serving *pki.Pair, err error) {
	if ca, err = pki.NewCA("slipway-webhooks"); err == nil {
		serving, err = ca.Server(hosts...)
	}
	return ca, serving, err
}
