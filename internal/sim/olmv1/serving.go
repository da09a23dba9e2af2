package olmv1

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// This file converts a bundle's webhooks. Their certificates come from cert-manager.

const injectAnnotation = "cert-manager.io/inject-ca-from"

var certManager = schema.GroupVersion{Group: "cert-manager.io", Version: "v1"}

func serviceOf(deployment string) string {
	return withSuffix(strings.ReplaceAll(deployment, ".", "-"), "service")
}

// certificateOf names a Deployment's Certificate, and its Secret too.
func certificateOf(deployment string) string { return withSuffix(serviceOf(deployment), "cert") }

func (c *converter) servedBy(deployment string) []v1alpha1.WebhookDescription {
	return slices.DeleteFunc(slices.Clone(c.csv.Spec.WebhookDefinitions), func(w v1alpha1.WebhookDescription) bool { return w.DeploymentName != deployment })
}

// mountCertificate puts a Secret where OLM v0 would have it, in place of whatever the pod has there.
func mountCertificate(pod *corev1.PodSpec, secret string) {
	places := []struct{ volume, dir, file string }{
		{"webhook-cert", "/tmp/k8s-webhook-server/serving-certs", "tls"},
		{"apiservice-cert", "/apiserver.local.config/certificates", "apiserver"},
	}
	replaced := map[string]bool{}
	for _, place := range places {
		replaced[place.volume] = true
		for _, container := range pod.Containers {
			for _, mount := range container.VolumeMounts {
				replaced[mount.Name] = replaced[mount.Name] || mount.MountPath == place.dir
			}
		}
	}
	pod.Volumes = slices.DeleteFunc(pod.Volumes, func(v corev1.Volume) bool { return replaced[v.Name] })
	for i := range pod.Containers {
		pod.Containers[i].VolumeMounts = slices.DeleteFunc(pod.Containers[i].VolumeMounts, func(m corev1.VolumeMount) bool { return replaced[m.Name] })
	}
	for _, place := range places {
		files := []corev1.KeyToPath{{Key: corev1.TLSCertKey, Path: place.file + ".crt"}, {Key: corev1.TLSPrivateKeyKey, Path: place.file + ".key"}}
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: place.volume, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret, Items: files}}})
		for i := range pod.Containers {
			pod.Containers[i].VolumeMounts = append(pod.Containers[i].VolumeMounts, corev1.VolumeMount{Name: place.volume, MountPath: place.dir})
		}
	}
}

// setConversion points a CRD at the webhook that converts it, if one does.
func (c *converter) setConversion(crd *unstructured.Unstructured) {
	for _, w := range c.csv.Spec.WebhookDefinitions {
		if w.Type != v1alpha1.ConversionWebhook || !slices.Contains(w.ConversionCRDs, crd.GetName()) {
			continue
		}
		service := &apiextensionsv1.ServiceReference{Namespace: c.namespace, Name: serviceOf(w.DeploymentName), Path: new(ptr.Deref(w.WebhookPath, "/")), Port: &w.ContainerPort}
		conversion, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&apiextensionsv1.CustomResourceConversion{
			Strategy: apiextensionsv1.WebhookConverter,
			Webhook:  &apiextensionsv1.WebhookConversion{ClientConfig: &apiextensionsv1.WebhookClientConfig{Service: service}, ConversionReviewVersions: w.AdmissionReviewVersions},
		})
		c.err = errors.Join(c.err, err,
			unstructured.SetNestedField(crd.Object, conversion, "spec", "conversion"),
			unstructured.SetNestedField(crd.Object, c.namespace+"/"+certificateOf(w.DeploymentName), "metadata", "annotations", injectAnnotation))
	}
}

func (c *converter) addWebhooks() {
	for _, w := range c.csv.Spec.WebhookDefinitions {
		if w.Type != v1alpha1.ConversionWebhook {
			c.addAdmission(w)
		}
	}
	for _, d := range c.strategy().DeploymentSpecs {
		if len(c.servedBy(d.Name)) > 0 {
			c.addService(d)
			c.addCertificate(d.Name)
		}
	}
}

func (c *converter) addAdmission(w v1alpha1.WebhookDescription) {
	name := strings.TrimSuffix(w.GenerateName, "-")
	// A validating webhook has the fields of a mutating one, but for one.
	config := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: c.meta(name), Webhooks: []admissionv1.MutatingWebhook{{
		Name: name, Rules: w.Rules, FailurePolicy: w.FailurePolicy, MatchPolicy: w.MatchPolicy, ObjectSelector: w.ObjectSelector,
		SideEffects: w.SideEffects, TimeoutSeconds: w.TimeoutSeconds, AdmissionReviewVersions: w.AdmissionReviewVersions,
		ClientConfig: admissionv1.WebhookClientConfig{
			Service: &admissionv1.ServiceReference{Namespace: c.namespace, Name: serviceOf(w.DeploymentName), Path: w.WebhookPath, Port: &w.ContainerPort},
		},
	}}}
	metav1.SetMetaDataAnnotation(&config.ObjectMeta, injectAnnotation, c.namespace+"/"+certificateOf(w.DeploymentName))
	kind := "ValidatingWebhookConfiguration"
	if w.Type == v1alpha1.MutatingAdmissionWebhook {
		kind, config.Webhooks[0].ReinvocationPolicy = "MutatingWebhookConfiguration", w.ReinvocationPolicy
	}
	c.add(admissionv1.SchemeGroupVersion.WithKind(kind), config)
}

func (c *converter) addService(d v1alpha1.StrategyDeploymentSpec) {
	service := &corev1.Service{ObjectMeta: c.meta(serviceOf(d.Name))}
	if d.Spec.Selector != nil {
		service.Spec.Selector = d.Spec.Selector.MatchLabels
	}
	for _, w := range c.servedBy(d.Name) {
		number := cmp.Or(w.ContainerPort, 443)
		port := corev1.ServicePort{Name: strconv.Itoa(int(number)), Port: number, TargetPort: ptr.Deref(w.TargetPort, intstr.FromInt32(number))}
		if !slices.Contains(service.Spec.Ports, port) {
			service.Spec.Ports = append(service.Spec.Ports, port)
		}
	}
	slices.SortFunc(service.Spec.Ports, func(a, b corev1.ServicePort) int { return cmp.Compare(a.Port, b.Port) })
	c.add(corev1.SchemeGroupVersion.WithKind("Service"), service)
}

// These are the parts of cert-manager's kinds that OLM sets.
type (
	issuer struct {
		metav1.ObjectMeta `json:"metadata"`
		Spec              struct {
			SelfSigned struct{} `json:"selfSigned"`
		} `json:"spec"`
	}
	certificate struct {
		metav1.ObjectMeta `json:"metadata"`
		Spec              certificateSpec `json:"spec"`
	}
	certificateSpec struct {
		SecretName  string                      `json:"secretName"`
		CommonName  string                      `json:"commonName"`
		DNSNames    []string                    `json:"dnsNames"`
		Usages      []string                    `json:"usages"`
		Duration    string                      `json:"duration"`
		RenewBefore string                      `json:"renewBefore"`
		IssuerRef   corev1.LocalObjectReference `json:"issuerRef"`
	}
)

func (c *converter) addCertificate(deployment string) {
	name, host := certificateOf(deployment), serviceOf(deployment)+"."+c.namespace
	signer := &issuer{ObjectMeta: c.meta(withSuffix(name, "selfsigned-issuer"))}
	c.add(certManager.WithKind("Issuer"), signer)
	c.add(certManager.WithKind("Certificate"), &certificate{ObjectMeta: c.meta(name), Spec: certificateSpec{
		SecretName: name, CommonName: host, DNSNames: []string{host, host + ".svc", host + ".svc.cluster.local"}, Usages: []string{"server auth"},
		Duration: (730 * 24 * time.Hour).String(), RenewBefore: (24 * time.Hour).String(), IssuerRef: corev1.LocalObjectReference{Name: signer.Name},
	}})
}
