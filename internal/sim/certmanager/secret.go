package certmanager

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// CertificateAnnotation names the Certificate for which cert-manager has issued a Secret.
const CertificateAnnotation = Group + "/certificate-name"

const authorityKey = "ca.crt"

// SecretOf names the Secret that a Certificate is issued into. It reports false for any other object.
func SecretOf(o *unstructured.Unstructured) (key client.ObjectKey, ok bool) {
	if o.GroupVersionKind().GroupKind() != certificate.GroupKind() {
		return key, false
	}
	name, _, _ := unstructured.NestedString(o.Object, "spec", "secretName")
	return client.ObjectKey{Namespace: o.GetNamespace(), Name: name}, true
}

// pairIn returns what a Secret holds.
func pairIn(s *corev1.Secret) *pair {
	return &pair{cert: s.Data[corev1.TLSCertKey], key: s.Data[corev1.TLSPrivateKeyKey], authority: s.Data[authorityKey]}
}

// storeIn writes p into a Secret, and keeps the Secret's other keys.
func (p *pair) storeIn(s *corev1.Secret) {
	if s.Data == nil {
		s.Data = map[string][]byte{}
	}
	s.Data[corev1.TLSCertKey] = p.cert
	s.Data[corev1.TLSPrivateKeyKey] = p.key
	s.Data[authorityKey] = p.authority
}
