package controller

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/host/pki"
)

const (
	// caKey holds the CA's certificate, whatever its name says.
	caKey       = "olmCAKey"
	caHashKey   = "olmcahash"
	defaultPort = 443
)

// frontName is that of the Service in front of a Deployment.
func frontName(deployment string) string {
	return strings.ReplaceAll(deployment, ".", "-") + "-service"
}

// certName is that of the Secret with a Deployment's certificate.
func certName(deployment string) string { return frontName(deployment) + "-cert" }

// servedPorts are those on which a Deployment serves APIs and webhooks.
func (l *lifecycle) servedPorts(deployment string) (ports []corev1.ServicePort) {
	add := func(by string, port int32, target *intstr.IntOrString) {
		if port = cmp.Or(port, defaultPort); by == deployment && !slices.ContainsFunc(ports, func(p corev1.ServicePort) bool { return p.Port == port }) {
			ports = append(ports, corev1.ServicePort{Name: strconv.Itoa(int(port)), Port: port, TargetPort: ptr.Deref(target, intstr.FromInt32(port))})
		}
	}
	for _, d := range l.csv.Spec.APIServiceDefinitions.Owned {
		add(d.DeploymentName, d.ContainerPort, nil)
	}
	for _, w := range l.csv.Spec.WebhookDefinitions {
		add(w.DeploymentName, w.ContainerPort, w.TargetPort)
	}
	return ports
}

// secure puts a Service and a certificate in front of a Deployment that serves APIs or webhooks,
// mounts the certificate in it, and returns the CA. For any other Deployment it returns nil.
func (l *lifecycle) secure(ctx context.Context, w writer, d *appsv1.Deployment) (ca []byte, err error) {
	ports := l.servedPorts(d.Name)
	if len(ports) == 0 || d.Spec.Selector == nil {
		return nil, nil
	}
	service := &corev1.Service{ObjectMeta: ownedMeta(l.csv, frontName(d.Name)), Spec: corev1.ServiceSpec{Selector: d.Spec.Selector.MatchLabels, Ports: ports}}
	secret := &corev1.Secret{ObjectMeta: ownedMeta(l.csv, certName(d.Name)), Type: corev1.SecretTypeTLS}
	// The previous release's is kept, so that both can serve while the Deployment rolls.
	if secret.Data, err = l.goodCertificate(ctx, d.Name); err == nil && secret.Data == nil {
		secret.Data, err = l.issueCertificate(d.Name)
	}
	if err != nil {
		return nil, err
	}
	secret.Annotations = map[string]string{caHashKey: hash(secret.Data[caKey])}
	d.Spec.Template.Spec.ServiceAccountName = cmp.Or(d.Spec.Template.Spec.ServiceAccountName, "default")
	mountCertificate(&d.Spec.Template, secret)
	return secret.Data[caKey], w.putAll(ctx, append([]client.Object{service, secret}, l.serverRoles(d.Spec.Template.Spec.ServiceAccountName, service.Name, secret.Name)...)...)
}

func (l *lifecycle) hostsOf(deployment string) []string {
	host := frontName(deployment) + "." + l.csv.Namespace
	return []string{host, host + ".svc", host + ".svc.cluster.local"}
}

// goodCertificate returns the content of a Deployment's Secret, or nil if that is missing, damaged or near its end.
func (l *lifecycle) goodCertificate(ctx context.Context, deployment string) (map[string][]byte, error) {
	var secret corev1.Secret
	err := l.Get(ctx, client.ObjectKey{Namespace: l.csv.Namespace, Name: certName(deployment)}, &secret)
	if pair := (pki.Pair{Cert: secret.Data[corev1.TLSCertKey], Key: secret.Data[corev1.TLSPrivateKeyKey]}); len(secret.Data[caKey]) == 0 || !pair.Valid(l.hostsOf(deployment)...) {
		return nil, client.IgnoreNotFound(err)
	}
	return secret.Data, nil
}

func (l *lifecycle) certificatesDue(ctx context.Context) (bool, error) {
	for _, d := range l.csv.Spec.InstallStrategy.StrategySpec.DeploymentSpecs {
		if len(l.servedPorts(d.Name)) > 0 {
			if data, err := l.goodCertificate(ctx, d.Name); data == nil {
				return true, err
			}
		}
	}
	return false, nil
}

func (l *lifecycle) issueCertificate(deployment string) (map[string][]byte, error) {
	ca, err := pki.NewCA("olm-selfsigned")
	if err != nil {
		return nil, err
	}
	pair, err := ca.Server(l.hostsOf(deployment)...)
	if err != nil {
		return nil, err
	}
	l.csv.Status.CertsLastUpdated, l.csv.Status.CertsRotateAt = now(), new(metav1.NewTime(time.Now().Add(pki.Lifetime-24*time.Hour)))
	return map[string][]byte{corev1.TLSCertKey: pair.Cert, corev1.TLSPrivateKeyKey: pair.Key, caKey: ca.Cert}, nil
}

// serverRoles are what upstream grants any Deployment that it gives a certificate.
func (l *lifecycle) serverRoles(account, service, secret string) []client.Object {
	subjects := subjectsOf(l.csv.Namespace, account)
	readSecret := []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"secrets"}, ResourceNames: []string{secret}, Verbs: []string{"get"}}}
	return append(grant(ownedMeta(l.csv, secret), readSecret, l.csv.Namespace, account),
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: labelledMeta(l.csv, "", service+"-system:auth-delegator"), Subjects: subjects,
			RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "system:auth-delegator"},
		},
		&rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: service + "-auth-reader", Labels: map[string]string{managedLabel: "true"}}, Subjects: subjects,
			RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: "extension-apiserver-authentication-reader"},
		})
}

// mountCertificate displaces any volume of the same name, and any mount at the same path. As upstream,
// it leaves alone a container that already mounts a volume of that name, wherever that is.
func mountCertificate(template *corev1.PodTemplateSpec, secret *corev1.Secret) {
	template.Annotations[caHashKey] = secret.Annotations[caHashKey]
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
