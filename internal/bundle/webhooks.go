package bundle

import (
	"cmp"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// addWebhooks turns webhook configurations and CRD conversions into the CSV's webhook definitions.
func (g *generator) addWebhooks() error {
	services, err := manifest.DecodeKind[corev1.Service](g.inputs, "Service")
	if err != nil {
		return err
	}
	definitions := g.conversionWebhooks(services)
	for _, kind := range []struct {
		name string
		is   v1alpha1.WebhookAdmissionType
	}{{"MutatingWebhookConfiguration", v1alpha1.MutatingAdmissionWebhook}, {"ValidatingWebhookConfiguration", v1alpha1.ValidatingAdmissionWebhook}} {
		for _, o := range manifest.OfKind(g.inputs, kind.name) {
			// A validating webhook's fields are a subset of a mutating one's.
			var configuration admissionv1.MutatingWebhookConfiguration
			if err := o.Decode(&configuration); err != nil {
				return err
			}
			g.absorbed[key(kind.name, o.GetName())] = true
			for _, w := range configuration.Webhooks {
				service := w.ClientConfig.Service
				if service == nil {
					g.notes = append(g.notes, finding.New(finding.Info, finding.Dropped, "dropped webhook %s: OLM serves only those behind a Service", w.Name).At(o.Source.At()))
					continue
				}
				if w.NamespaceSelector != nil && w.NamespaceSelector.Size() > 0 || len(w.MatchConditions) > 0 {
					g.notes = append(g.notes, finding.New(finding.Warning, finding.Dropped, "dropped the namespaceSelector and matchConditions of webhook %s: OLM calls it for every namespace that the operator watches", w.Name).
						At(o.Source.At("webhooks")).WithFix("use an objectSelector, or filter in the webhook"))
				}
				d := g.served(services, service.Name, service.Port, service.Path)
				d.Type, d.GenerateName, d.Rules, d.ObjectSelector = kind.is, w.Name, w.Rules, w.ObjectSelector
				d.FailurePolicy, d.MatchPolicy, d.TimeoutSeconds, d.ReinvocationPolicy = w.FailurePolicy, w.MatchPolicy, w.TimeoutSeconds, w.ReinvocationPolicy
				d.SideEffects = cmp.Or(w.SideEffects, d.SideEffects)
				if len(w.AdmissionReviewVersions) > 0 {
					d.AdmissionReviewVersions = w.AdmissionReviewVersions
				}
				definitions = append(definitions, d)
			}
		}
	}
	slices.SortStableFunc(definitions, func(a, b v1alpha1.WebhookDescription) int { return strings.Compare(a.GenerateName, b.GenerateName) })
	g.CSV.Spec.WebhookDefinitions = definitions
	return nil
}

func (g *generator) conversionWebhooks(services []corev1.Service) (definitions []v1alpha1.WebhookDescription) {
	crds := slices.Clone(g.crds)
	slices.SortFunc(crds, func(a, b apiextensionsv1.CustomResourceDefinition) int { return strings.Compare(a.Name, b.Name) })
	for _, crd := range crds {
		conversion := crd.Spec.Conversion
		if conversion == nil || conversion.Webhook == nil || conversion.Webhook.ClientConfig == nil || conversion.Webhook.ClientConfig.Service == nil {
			continue
		}
		service := conversion.Webhook.ClientConfig.Service
		if !slices.ContainsFunc(services, func(s corev1.Service) bool { return s.Name == service.Name }) {
			continue
		}
		d := g.served(services, service.Name, service.Port, service.Path)
		i := slices.IndexFunc(definitions, func(o v1alpha1.WebhookDescription) bool {
			return o.DeploymentName == d.DeploymentName && o.ContainerPort == d.ContainerPort && ptr.Equal(o.WebhookPath, d.WebhookPath)
		})
		if i < 0 {
			d.Type, d.GenerateName, d.AdmissionReviewVersions = v1alpha1.ConversionWebhook, "c.kb.io", conversion.Webhook.ConversionReviewVersions
			i, definitions = len(definitions), append(definitions, d)
		}
		definitions[i].ConversionCRDs = append(definitions[i].ConversionCRDs, crd.Name)
		definitions[i].GenerateName = strings.TrimSuffix(definitions[i].GenerateName, ".kb.io") + crd.Spec.Names.Plural + ".kb.io"
	}
	return definitions
}

// served starts a definition for a webhook behind a Service: which Deployment answers, and on which port.
func (g *generator) served(services []corev1.Service, name string, port *int32, path *string) v1alpha1.WebhookDescription {
	d := v1alpha1.WebhookDescription{
		DeploymentName: strings.TrimSuffix(name, "-service"), ContainerPort: ptr.Deref(port, 443), WebhookPath: path,
		SideEffects: new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1beta1"},
	}
	i := slices.IndexFunc(services, func(s corev1.Service) bool { return s.Name == name })
	if i < 0 {
		return d
	}
	for _, p := range services[i].Spec.Ports {
		if p.Port == d.ContainerPort && p.TargetPort != (intstr.IntOrString{}) {
			d.TargetPort = &p.TargetPort
		}
	}
	selector := labels.SelectorFromSet(services[i].Spec.Selector)
	for _, deployment := range g.Deployments() {
		if selector.Matches(labels.Set(deployment.Spec.Template.Labels)) {
			d.DeploymentName = deployment.Name
			break
		}
	}
	return d
}
