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

func (s *simulator) authorityFor(ctx context.Context, annotations map[string]string) ([]byte, error) {
	var key client.ObjectKey
	source, indirect := annotations[fromCertificate]
	if !indirect {
		source = annotations[fromSecret]
	}
	if key.Namespace, key.Name, _ = strings.Cut(source, "/"); key.Name != "" && indirect {
		live, err := s.read(ctx, certificate, key)
		if err != nil {
			return nil, err
		}
		key.Name, _, _ = unstructured.NestedString(live.Object, "spec", "secretName")
	}
	var held corev1.Secret
	if key.Name == "" {
		return nil, nil
	} else if err := s.Get(ctx, key, &held); err != nil || !indirect && held.Annotations[allowsInjection] != "true" {
		return nil, err
	}
	return held.Data[authorityKey], nil
}
