package static

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// CertificateDir is where OLM mounts tls.crt and tls.key in a Deployment that serves a webhook.
const CertificateDir = "/tmp/k8s-webhook-server/serving-certs"

func (r *Release) conversions() (found []finding.Finding) {
	var converted []string
	for _, w := range r.CSV.Spec.WebhookDefinitions {
		if w.Type == v1alpha1.ConversionWebhook {
			converted = append(converted, w.ConversionCRDs...)
		}
	}
	if modes := r.modes(); len(converted) > 0 && !slices.Equal(modes, []string{string(v1alpha1.InstallModeTypeAllNamespaces)}) {
		found = append(found, finding.New(finding.Error, finding.InstallMode, "OLM installs a conversion webhook only if AllNamespaces is the one supported mode").
			At(r.Position("spec", "installModes")).WithFix("support AllNamespaces alone, or give the versions of %s the same schema and no conversion", converted[0]))
	}
	for _, d := range r.crds {
		if c := d.Spec.Conversion; c != nil && c.Strategy == apiextensionsv1.WebhookConverter && len(d.Spec.Versions) > 1 && !slices.Contains(converted, d.Name) {
			found = append(found, finding.New(finding.Warning, finding.Conversion, "CRD %s has a conversion webhook that OLM does not know of, so it outlives the operator, and objects can then be neither listed nor deleted", d.Name).
				At(d.object.Source.At("spec", "conversion")).WithFix("declare it in the ClusterServiceVersion, as a webhookdefinition of type ConversionWebhook"))
		}
	}
	return found
}

var certificateWords = regexp.MustCompile(`(?i)cert|tls`)

// certificates finds mounted Secrets of the kind that cert-manager makes, which nothing makes under OLM.
func (r *Release) certificates() (found []finding.Finding) {
	for _, d := range r.Deployments() {
		pod := d.Spec.Template.Spec
		serves := slices.ContainsFunc(r.CSV.Spec.WebhookDefinitions, func(w v1alpha1.WebhookDescription) bool { return w.DeploymentName == d.Name }) ||
			slices.ContainsFunc(r.CSV.Spec.APIServiceDefinitions.Owned, func(a v1alpha1.APIServiceDescription) bool { return a.DeploymentName == d.Name })
		for i, v := range pod.Volumes {
			if v.Secret == nil || ptr.Deref(v.Secret.Optional, false) || r.creates(v.Secret.SecretName) || serves && (v.Name == "webhook-cert" || v.Name == "apiservice-cert") {
				continue
			}
			var at string
			for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
				if j := slices.IndexFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == v.Name && (!serves || m.MountPath != CertificateDir) }); j >= 0 {
					at = cmp.Or(at, c.VolumeMounts[j].MountPath)
				}
			}
			if at != "" && certificateWords.MatchString(v.Secret.SecretName+at) {
				found = append(found, finding.New(finding.Warning, finding.WebhookCert, "Deployment %s mounts Secret %s at %s, and nothing in the bundle creates it", d.Name, v.Secret.SecretName, at).
					At(r.DeploymentPosition(d.Name, "spec", "template", "spec", "volumes", strconv.Itoa(i))).
					About(finding.Object{Version: "v1", Kind: "Secret", Name: v.Secret.SecretName}).
					WithFix("remove the volume, and read a webhook's tls.crt and tls.key from %s, where OLM puts them", CertificateDir))
			}
		}
	}
	return found
}

// creates reports whether the bundle holds a Secret, or a Service that asks OpenShift for it.
func (r *Release) creates(secret string) bool {
	return slices.ContainsFunc(r.Objects, func(o manifest.Object) bool {
		asked := o.GetAnnotations()
		return o.GetKind() == "Secret" && o.GetName() == secret ||
			asked["service.beta.openshift.io/serving-cert-secret-name"] == secret || asked["service.alpha.openshift.io/serving-cert-secret-name"] == secret
	})
}
