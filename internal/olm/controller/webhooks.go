package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/pki"
)

// caKey holds the CA's certificate, whatever its name says.
const caKey = "olmCAKey"

// checkWebhooks refuses the definitions that upstream does.
func checkWebhooks(csv *v1alpha1.ClusterServiceVersion) error {
	seen := map[string]bool{}
	for _, w := range csv.Spec.WebhookDefinitions {
		if seen[w.GenerateName] {
			return errors.New("CSV contains repeated WebhookDescription name")
		}
		seen[w.GenerateName] = true
		for _, rule := range w.Rules {
			switch {
			case slices.Contains(rule.APIGroups, "*"):
				return errors.New("webhook rules cannot include all groups")
			case slices.Contains(rule.APIGroups, v1alpha1.GroupName):
				return errors.New("webhook rules cannot include the OLM group")
			case slices.Contains(rule.APIGroups, admissionv1.GroupName) && slices.ContainsFunc(rule.Resources, func(r string) bool {
				return r == "*" || r == "MutatingWebhookConfiguration" || r == "ValidatingWebhookConfiguration" // kinds, so the resources pass
			}):
				return errors.New("webhook rules cannot include MutatingWebhookConfiguration or ValidatingWebhookConfiguration resources")
			}
		}
	}
	return nil
}

// webhooks returns the CSV's definitions, with their defaults.
func (l *lifecycle) webhooks() []v1alpha1.WebhookDescription {
	all := slices.Clone(l.csv.Spec.WebhookDefinitions)
	for i := range all {
		all[i].ContainerPort = cmp.Or(all[i].ContainerPort, 443)
	}
	return all
}

// serveWebhooks puts a Service and a certificate in front of a Deployment that serves webhooks,
// mounts the certificate in it, and returns the CA. For any other Deployment it returns nil.
func (l *lifecycle) serveWebhooks(ctx context.Context, d *appsv1.Deployment) (ca []byte, err error) {
	served := slices.DeleteFunc(l.webhooks(), func(w v1alpha1.WebhookDescription) bool { return w.DeploymentName != d.Name })
	if len(served) == 0 || d.Spec.Selector == nil {
		return nil, nil
	}
	service := &corev1.Service{ObjectMeta: ownedMeta(l.csv, d.Namespace, served[0].DomainName()+"-service")}
	service.Spec.Selector = d.Spec.Selector.MatchLabels
	for _, w := range served {
		if !slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == w.ContainerPort }) {
			service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{
				Name: strconv.Itoa(int(w.ContainerPort)), Port: w.ContainerPort, TargetPort: ptr.Deref(w.TargetPort, intstr.FromInt32(w.ContainerPort)),
			})
		}
	}
	secret, err := l.certificate(ctx, service)
	if err != nil {
		return nil, err
	}
	mountCertificate(&d.Spec.Template, secret)
	return secret.Data[caKey], l.putAll(ctx, append(l.serverRoles(d, service.Name, secret.Name), service, secret)...)
}

// certificate keeps the previous release's, so that both can serve while the Deployment rolls.
func (l *lifecycle) certificate(ctx context.Context, service *corev1.Service) (*corev1.Secret, error) {
	secret := &corev1.Secret{ObjectMeta: ownedMeta(l.csv, service.Namespace, service.Name+"-cert"), Type: corev1.SecretTypeTLS}
	var current corev1.Secret
	if err := l.Get(ctx, client.ObjectKeyFromObject(secret), &current); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	if secret.Data = current.Data; len(secret.Data[caKey]) > 0 {
		return secret, nil
	}
	ca, err := pki.NewCA("olm-selfsigned")
	if err != nil {
		return nil, err
	}
	host := service.Name + "." + service.Namespace
	pair, err := ca.Server(host, host+".svc", host+".svc.cluster.local")
	if err != nil {
		return nil, err
	}
	secret.Data = map[string][]byte{corev1.TLSCertKey: pair.Cert, corev1.TLSPrivateKeyKey: pair.Key, caKey: ca.Cert}
	l.csv.Status.CertsLastUpdated, l.csv.Status.CertsRotateAt = now(), new(metav1.NewTime(time.Now().Add(pki.Lifetime-24*time.Hour)))
	return secret, nil
}

// serverRoles are what upstream grants any Deployment that it gives a certificate.
func (l *lifecycle) serverRoles(d *appsv1.Deployment, service, secret string) []client.Object {
	account := cmp.Or(d.Spec.Template.Spec.ServiceAccountName, "default")
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: d.Namespace, Name: account}}
	readSecret := []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"secrets"}, ResourceNames: []string{secret}, Verbs: []string{"get"}}}
	return append(grant(l.csv, d.Namespace, secret, readSecret, account),
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: ownedMeta(l.csv, "", service+"-system:auth-delegator"), Subjects: subjects,
			RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "system:auth-delegator"},
		},
		&rbacv1.RoleBinding{
			ObjectMeta: ownedMeta(l.csv, metav1.NamespaceSystem, service+"-auth-reader"), Subjects: subjects,
			RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: "extension-apiserver-authentication-reader"},
		})
}

// mountCertificate displaces any volume of the same name, and any mount at the same path. As upstream,
// it leaves alone a container that already mounts a volume of that name, wherever that is.
func mountCertificate(template *corev1.PodTemplateSpec, secret *corev1.Secret) {
	template.Annotations["olmcahash"] = hash(secret.Data[caKey])
	pod := &template.Spec
	for _, v := range []struct{ name, path, file string }{
		{"apiservice-cert", "/apiserver.local.config/certificates", "apiserver"},
		{"webhook-cert", "/tmp/k8s-webhook-server/serving-certs", "tls"},
	} {
		pod.Volumes = append(slices.DeleteFunc(pod.Volumes, func(o corev1.Volume) bool { return o.Name == v.name }), corev1.Volume{
			Name: v.name, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret.Name, Items: []corev1.KeyToPath{
				{Key: corev1.TLSCertKey, Path: v.file + ".crt"}, {Key: corev1.TLSPrivateKeyKey, Path: v.file + ".key"},
			}}},
		})
		for i := range pod.Containers {
			c := &pod.Containers[i]
			mount := corev1.VolumeMount{Name: v.name, MountPath: v.path}
			if j := slices.IndexFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == v.name || m.MountPath == v.path }); j < 0 {
				c.VolumeMounts = append(c.VolumeMounts, mount)
			} else if c.VolumeMounts[j].Name != v.name {
				c.VolumeMounts[j] = mount
			}
		}
	}
}

func (l *lifecycle) register(ctx context.Context, w v1alpha1.WebhookDescription, ca []byte) error {
	if ca == nil {
		return fmt.Errorf("the install strategy is missing deployment %s for webhook %s", w.DeploymentName, w.GenerateName)
	}
	if w.Type == v1alpha1.ConversionWebhook {
		return l.registerConversion(ctx, w, ca)
	}
	selector, err := l.group.NamespaceLabelSelector()
	if err != nil {
		return err
	}
	meta := ownedMeta(l.csv, "", w.GenerateName+"-"+hash(l.csv.UID)[:5])
	meta.Labels[olm.WebhookNameLabel], meta.Labels["olm.webhook-description-hash"] = w.GenerateName, hash(w)
	var configuration client.Object = &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: meta, Webhooks: []admissionv1.ValidatingWebhook{w.GetValidatingWebhook(l.csv.Namespace, selector, ca)},
	}
	if w.Type == v1alpha1.MutatingAdmissionWebhook {
		configuration = &admissionv1.MutatingWebhookConfiguration{
			ObjectMeta: meta, Webhooks: []admissionv1.MutatingWebhook{w.GetMutatingWebhook(l.csv.Namespace, selector, ca)},
		}
	}
	return l.putAll(ctx, configuration)
}

func (l *lifecycle) registerConversion(ctx context.Context, w v1alpha1.WebhookDescription, ca []byte) error {
	for _, mode := range l.csv.Spec.InstallModes {
		if mode.Supported != (mode.Type == v1alpha1.InstallModeTypeAllNamespaces) {
			return errors.New("CSVs with a ConversionWebhook must support only AllNamespaces")
		}
	}
	if len(w.ConversionCRDs) == 0 {
		return fmt.Errorf("conversion webhook %s must have at least one CRD specified", w.GenerateName)
	}
	for _, name := range w.ConversionCRDs {
		if !l.csv.OwnsCRD(name) {
			return fmt.Errorf("csv %s does not own CRD %s", l.csv.Name, name)
		}
		if err := l.setConversion(ctx, name, &apiextensionsv1.CustomResourceConversion{
			Strategy: apiextensionsv1.WebhookConverter,
			Webhook: &apiextensionsv1.WebhookConversion{ConversionReviewVersions: w.AdmissionReviewVersions, ClientConfig: &apiextensionsv1.WebhookClientConfig{
				CABundle: ca,
				Service:  &apiextensionsv1.ServiceReference{Namespace: l.csv.Namespace, Name: w.DomainName() + "-service", Path: cmp.Or(w.WebhookPath, new("/")), Port: &w.ContainerPort},
			}},
		}); err != nil {
			return err
		}
	}
	return nil
}

// resetConversion keeps stored objects readable once their webhook has gone.
func (l *lifecycle) resetConversion(ctx context.Context) error {
	for _, w := range l.csv.Spec.WebhookDefinitions {
		for _, name := range w.ConversionCRDs {
			if err := l.setConversion(ctx, name, &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.NoneConverter}); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}

func (l *lifecycle) setConversion(ctx context.Context, name string, conversion *apiextensionsv1.CustomResourceConversion) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var crd apiextensionsv1.CustomResourceDefinition
		if err := l.Get(ctx, client.ObjectKey{Name: name}, &crd); err != nil {
			return err
		}
		crd.Spec.Conversion = conversion
		return l.Update(ctx, &crd)
	})
}
