package controller_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"testing"

	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/olm"
)

const certDir = "/tmp/k8s-webhook-server/serving-certs"

// addWebhook adds a webhook for the release's widgets, and returns it for further changes.
func (r *release) addWebhook(kind v1alpha1.WebhookAdmissionType) *v1alpha1.WebhookDescription {
	spec := &r.csv.Spec
	w := v1alpha1.WebhookDescription{
		Type: kind, GenerateName: fmt.Sprintf("hook%d.%s", len(spec.WebhookDefinitions), r.crd.Spec.Group),
		DeploymentName: spec.InstallStrategy.StrategySpec.DeploymentSpecs[0].Name, TargetPort: new(intstr.FromInt32(9443)),
		SideEffects: new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
	}
	if kind == v1alpha1.ConversionWebhook {
		r.supportOnly(v1alpha1.InstallModeTypeAllNamespaces)
		w.ConversionCRDs = []string{r.crd.Name}
	} else {
		w.Rules = onCreate(r.crd.Spec.Group, "widgets")
	}
	spec.WebhookDefinitions = append(spec.WebhookDefinitions, w)
	return &spec.WebhookDefinitions[len(spec.WebhookDefinitions)-1]
}

func onCreate(group, resource string) []admissionv1.RuleWithOperations {
	return []admissionv1.RuleWithOperations{{
		Operations: []admissionv1.OperationType{admissionv1.Create},
		Rule:       admissionv1.Rule{APIGroups: []string{group}, APIVersions: []string{"v1"}, Resources: []string{resource}},
	}}
}

// configurations returns the webhook configurations of a version, which must have so many of each kind.
func (f *fixture) configurations(version, each int) (validating admissionv1.ValidatingWebhookConfigurationList, mutating admissionv1.MutatingWebhookConfigurationList) {
	f.t.Helper()
	owned := client.MatchingLabels(olm.OwnerLabels(f.Namespace, f.csv(version)))
	must(f.t, f.Client.List(f.ctx, &validating, owned))
	must(f.t, f.Client.List(f.ctx, &mutating, owned))
	if len(validating.Items) != each || len(mutating.Items) != each {
		f.t.Fatalf("%s has %d validating and %d mutating configurations, want %d of each", f.csv(version), len(validating.Items), len(mutating.Items), each)
	}
	return validating, mutating
}

// wantTrusted checks that the API server, trusting ca, would accept the certificate in the Secret.
func (f *fixture) wantTrusted(ca []byte) {
	f.t.Helper()
	secret := get[corev1.Secret](f, f.Package+"-service-cert")
	pair, err := tls.X509KeyPair(secret.Data["tls.crt"], secret.Data["tls.key"])
	must(f.t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: f.Package + "-service." + f.Namespace + ".svc"})
	must(f.t, err)
}

func TestAdmissionWebhooks(t *testing.T) {
	f := start(t)
	first, second := f.release(1), f.release(2)
	for _, r := range []*release{first, second} {
		r.addWebhook(v1alpha1.ValidatingAdmissionWebhook).WebhookPath = new("/validate")
		r.addWebhook(v1alpha1.MutatingAdmissionWebhook)
		// As kubebuilder scaffolds it, for a Secret that only cert-manager would make.
		pod := &r.deployment().Template.Spec
		pod.Volumes = []corev1.Volume{{Name: "certs", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "absent"}}}}
		pod.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "certs", MountPath: certDir}}
	}
	f.install(first, f.Namespace)

	service := get[corev1.Service](f, f.Package+"-service")
	equal(t, "selector", service.Spec.Selector, map[string]string{"app": "manager"})
	equal(t, "ports", service.Spec.Ports, []corev1.ServicePort{{Name: "443", Protocol: "TCP", Port: 443, TargetPort: intstr.FromInt32(9443)}})
	equal(t, "mounts", get[appsv1.Deployment](f, f.Package).Spec.Template.Spec.Containers[0].VolumeMounts, []corev1.VolumeMount{
		{Name: "webhook-cert", MountPath: certDir}, {Name: "apiservice-cert", MountPath: "/apiserver.local.config/certificates"},
	})
	equal(t, "certsRotateAt is set", get[v1alpha1.ClusterServiceVersion](f, f.csv(1)).Status.CertsRotateAt != nil, true)

	validating, mutating := f.configurations(1, 1)
	hook := validating.Items[0].Webhooks[0]
	equal(t, "service", *hook.ClientConfig.Service, admissionv1.ServiceReference{Namespace: f.Namespace, Name: service.Name, Path: new("/validate"), Port: new(int32(443))})
	f.wantTrusted(hook.ClientConfig.CABundle)
	f.wantTrusted(mutating.Items[0].Webhooks[0].ClientConfig.CABundle)
	label := operatorsv1.OperatorGroupLabelPrefix + string(get[operatorsv1.OperatorGroup](f, f.Package).UID)
	equal(t, "namespaceSelector", hook.NamespaceSelector.MatchLabels, map[string]string{label: ""})
	labelled := func(want bool) func(*corev1.Namespace) bool {
		return func(ns *corev1.Namespace) bool { _, ok := ns.Labels[label]; return ok == want }
	}
	get(f, f.Namespace, labelled(true))

	f.publish(second)
	f.awaitProgress(2, done)
	f.configurations(1, 0)
	validating, mutating = f.configurations(2, 1)
	equal(t, "the CA after an upgrade", validating.Items[0].Webhooks[0].ClientConfig.CABundle, hook.ClientConfig.CABundle)
	f.wantTrusted(hook.ClientConfig.CABundle)

	must(t, f.Uninstall(f.ctx, f.csv(2)))
	f.awaitGone(&validating.Items[0], &mutating.Items[0], service, &corev1.Secret{ObjectMeta: f.meta(service.Name + "-cert")})
	get(f, f.Namespace, labelled(false))
}

func TestConversionWebhook(t *testing.T) {
	f := start(t)
	first, second := f.release(1), f.release(2)
	first.addWebhook(v1alpha1.ConversionWebhook)
	second.addWebhook(v1alpha1.ConversionWebhook).WebhookPath = new("/convert")
	wantPath := func(path string) {
		conversion := get[apiextensionsv1.CustomResourceDefinition](f, f.crd()).Spec.Conversion
		if conversion.Strategy != apiextensionsv1.WebhookConverter {
			t.Fatalf("conversion: %+v", conversion)
		}
		config := conversion.Webhook.ClientConfig
		equal(t, "service", *config.Service, apiextensionsv1.ServiceReference{Namespace: f.Namespace, Name: f.Package + "-service", Path: &path, Port: new(int32(443))})
		f.wantTrusted(config.CABundle)
	}
	f.install(first)
	wantPath("/")
	f.publish(second)
	f.awaitProgress(2, done)
	wantPath("/convert")

	must(t, f.Uninstall(f.ctx, f.csv(2)))
	get(f, f.crd(), func(crd *apiextensionsv1.CustomResourceDefinition) bool {
		return crd.Spec.Conversion.Strategy == apiextensionsv1.NoneConverter
	})
}

// Nothing answers these webhooks, so the first would refuse any Deployment that came after it.
func TestWebhooksThatUpstreamAccepts(t *testing.T) {
	f := start(t)
	r := f.release(1)
	r.addWebhook(v1alpha1.ValidatingAdmissionWebhook).Rules = onCreate("apps", "deployments")
	r.addWebhook(v1alpha1.MutatingAdmissionWebhook).Rules = onCreate(admissionv1.GroupName, "mutatingwebhookconfigurations")
	own := corev1.VolumeMount{Name: "webhook-cert", MountPath: "/certs"}
	r.deployment().Template.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{own}
	f.install(r, f.Namespace)
	f.configurations(1, 1)
	equal(t, "mounts", get[appsv1.Deployment](f, f.Package).Spec.Template.Spec.Containers[0].VolumeMounts, []corev1.VolumeMount{
		own, {Name: "apiservice-cert", MountPath: "/apiserver.local.config/certificates"},
	})
}

func TestRefusedWebhooks(t *testing.T) {
	const validating, conversion = v1alpha1.ValidatingAdmissionWebhook, v1alpha1.ConversionWebhook
	const invalid, failed = "InvalidWebhookDescription", "InstallComponentFailed"
	for message, c := range map[string]struct {
		reason string
		change func(*release)
	}{
		"repeated": {invalid, func(r *release) {
			name := r.addWebhook(validating).GenerateName
			r.addWebhook(validating).GenerateName = name
		}},
		"all groups":         {invalid, func(r *release) { r.addWebhook(validating).Rules = onCreate("*", "widgets") }},
		"the OLM group":      {invalid, func(r *release) { r.addWebhook(validating).Rules = onCreate(v1alpha1.GroupName, "subscriptions") }},
		"missing deployment": {failed, func(r *release) { r.addWebhook(validating).DeploymentName = "absent" }},
		"at least one CRD":   {failed, func(r *release) { r.addWebhook(conversion).ConversionCRDs = nil }},
		"does not own":       {failed, func(r *release) { r.addWebhook(conversion).ConversionCRDs = []string{"others.example.com"} }},
		"only AllNamespaces": {failed, func(r *release) {
			modes := r.csv.Spec.InstallModes
			r.addWebhook(conversion)
			r.csv.Spec.InstallModes = modes
		}},
	} {
		t.Run(message, func(t *testing.T) {
			f := start(t)
			r := f.release(1)
			c.change(r)
			f.offer(r)
			f.awaitProgress(1, refused, c.reason, message)
		})
	}
}
