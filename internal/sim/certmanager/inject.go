package certmanager

import (
	"context"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/manifest"
)

const (
	fromCertificate = Group + "/inject-ca-from"
	fromSecret      = Group + "/inject-ca-from-secret"
	allowsInjection = Group + "/allow-direct-injection"
)

func wantsAuthority(o metav1.Object) bool {
	return o.GetAnnotations()[fromCertificate]+o.GetAnnotations()[fromSecret] != ""
}

// inject puts the authority that an object asks for into each of its clients' configurations.
func (s *simulator) inject(ctx context.Context, o *unstructured.Unstructured) error {
	authority, err := s.authorityFor(ctx, o.GetAnnotations())
	if len(authority) == 0 {
		return err
	}
	before := o.DeepCopy()
	manifest.SetCABundle(o, authority)
	if reflect.DeepEqual(before, o) {
		return nil
	}
	return s.Update(ctx, o)
}

// authorityFor returns that of the Certificate or the Secret which the annotations name as NAMESPACE/NAME, or nil.
func (s *simulator) authorityFor(ctx context.Context, annotations map[string]string) ([]byte, error) {
	source, viaCertificate := annotations[fromCertificate]
	if !viaCertificate {
		source = annotations[fromSecret]
	}
	namespace, name, _ := strings.Cut(source, "/")
	if viaCertificate && name != "" {
		live, err := s.read(ctx, certificate, client.ObjectKey{Namespace: namespace, Name: name})
		if err != nil {
			return nil, err
		}
		key, _ := SecretOf(live)
		name = key.Name
	}
	if name == "" {
		return nil, nil
	}
	var held corev1.Secret
	if err := s.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &held); err != nil {
		return nil, err
	}
	if !viaCertificate && held.Annotations[allowsInjection] != "true" {
		return nil, nil
	}
	return held.Data[authorityKey], nil
}
