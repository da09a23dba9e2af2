package openshift

import (
	"cmp"
	"context"
	"errors"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/slipway-dev/slipway/internal/host/pki"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/sandbox/network"
)

const (
	betaPrefix, alphaPrefix = "service.beta.openshift.io/", "service.alpha.openshift.io/"
	secretAnnotation        = "serving-cert-secret-name"
	injectAnnotation        = "inject-cabundle"
	trustedLabel            = "config.openshift.io/inject-trusted-cabundle"
	serviceCAKey            = "service-ca.crt"
)

var (
	serviceKind   = corev1.SchemeGroupVersion.WithKind("Service")
	configMapKind = corev1.SchemeGroupVersion.WithKind("ConfigMap")
)

func annotation(o client.Object, name string) string {
	return cmp.Or(o.GetAnnotations()[betaPrefix+name], o.GetAnnotations()[alphaPrefix+name])
}

// loadServiceCA keeps the authority where OpenShift does, so that it lasts through a restart.
func (s *simulator) loadServiceCA(ctx context.Context) (err error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "openshift-service-ca", Name: "signing-key"}, Type: corev1.SecretTypeTLS}
	if err := s.Get(ctx, client.ObjectKeyFromObject(secret), secret); err == nil {
		s.serviceCA, err = pki.Load(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
		return err
	} else if !apierrors.IsNotFound(err) {
		return err
	}
	if s.serviceCA, err = pki.NewCA("openshift-service-serving-signer (simulated)"); err != nil {
		return err
	}
	secret.Data = map[string][]byte{corev1.TLSCertKey: s.serviceCA.Cert, corev1.TLSPrivateKeyKey: s.serviceCA.Key}
	return s.Create(ctx, secret)
}

func (s *simulator) watchCertificates(mgr manager.Manager) error {
	err := controllerFor(mgr, serviceKind, func(o client.Object) bool { return annotation(o, secretAnnotation) != "" }).
		Watches(metadataOf(corev1.SchemeGroupVersion.WithKind("Secret")), handler.EnqueueRequestForOwner(s.Scheme(), s.RESTMapper(), &corev1.Service{})).
		Complete(s.onEach(serviceKind, s.issue))
	for _, kind := range []schema.GroupVersionKind{
		configMapKind,
		{Group: "admissionregistration.k8s.io", Version: "v1", Kind: "MutatingWebhookConfiguration"},
		{Group: "admissionregistration.k8s.io", Version: "v1", Kind: "ValidatingWebhookConfiguration"},
		{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"},
		{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService"},
	} {
		wanted := func(o client.Object) bool {
			return annotation(o, injectAnnotation) == "true" || o.GetLabels()[trustedLabel] == "true"
		}
		err = errors.Join(err, controllerFor(mgr, kind, wanted).Complete(s.onEach(kind, s.inject)))
	}
	return err
}

// issue gives a Service the Secret that it names, unless there is one.
func (s *simulator) issue(ctx context.Context, service *unstructured.Unstructured) error {
	name := annotation(service, secretAnnotation)
	if name == "" {
		return nil
	}
	host := service.GetName() + "." + service.GetNamespace() + ".svc"
	hosts := []string{host, host + "." + network.Domain}
	if ip, _, _ := unstructured.NestedString(service.Object, "spec", "clusterIP"); ip == corev1.ClusterIPNone {
		hosts = append(hosts, "*."+hosts[0], "*."+hosts[1])
	}
	pair, err := s.serviceCA.Server(hosts...)
	if err != nil {
		return err
	}
	return client.IgnoreAlreadyExists(s.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: service.GetNamespace(), Name: name, Annotations: map[string]string{betaPrefix + "originating-service-name": service.GetName()},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: serviceKind.Kind, Name: service.GetName(), UID: service.GetUID()}},
		},
		Type: corev1.SecretTypeTLS, Data: map[string][]byte{corev1.TLSCertKey: append(pair.Cert, s.serviceCA.Cert...), corev1.TLSPrivateKeyKey: pair.Key},
	}))
}

// inject puts the authority into an object that asks for it.
func (s *simulator) inject(ctx context.Context, o *unstructured.Unstructured) error {
	before, ca := o.DeepCopy(), string(s.serviceCA.Cert)
	switch asked := annotation(o, injectAnnotation) == "true"; {
	case o.GetKind() == configMapKind.Kind && asked:
		o.Object["data"] = map[string]any{serviceCAKey: ca} // OpenShift drops the other keys too
	case o.GetKind() == configMapKind.Kind && o.GetLabels()[trustedLabel] == "true":
		o.Object["data"] = map[string]any{"ca-bundle.crt": ca}
	case asked:
		manifest.SetCABundle(o, s.serviceCA.Cert)
	}
	if reflect.DeepEqual(before, o) {
		return nil
	}
	return s.Update(ctx, o)
}
