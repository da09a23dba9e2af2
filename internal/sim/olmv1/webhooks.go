package olmv1

import (
	"slices"
	"strconv"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

func (c *checker) webhooks() {
	all := c.CSV.Spec.WebhookDefinitions
	converted := map[string]bool{}
	for i, w := range all {
		at := func(path ...string) finding.Position {
			return c.Position(append([]string{"spec", "webhookdefinitions", strconv.Itoa(i)}, path...)...)
		}
		if !slices.ContainsFunc(c.Deployments(), func(d v1alpha1.StrategyDeploymentSpec) bool { return d.Name == w.DeploymentName }) {
			c.refuse(at("deploymentName"), "name one of the bundle's Deployments", "webhook %s is served by Deployment %q, which it does not have", w.GenerateName, w.DeploymentName)
		}
		if len(validation.IsDNS1123Subdomain(w.GenerateName)) > 0 {
			c.refuse(at("generateName"), nameFix, "%q is not a valid name for a webhook", w.GenerateName)
		}
		if slices.ContainsFunc(all[:i], func(o v1alpha1.WebhookDescription) bool { return o.Type == w.Type && o.GenerateName == w.GenerateName }) {
			c.refuse(at("generateName"), "rename one of them", "it has two webhooks of type %s named %s", w.Type, w.GenerateName)
		}
		if w.Type == v1alpha1.ConversionWebhook {
			c.conversion(w, at("conversionCRDs"), converted)
			continue
		}
		for j, rule := range w.Rules {
			if what := forbidden(rule.Rule); what != "" {
				c.refuse(at("rules", strconv.Itoa(j)), "narrow the rule to the groups and resources that the operator handles", "webhook %s intercepts %s", w.GenerateName, what)
			}
		}
	}
}

// forbidden names what a rule covers that would let a webhook lock OLM out, or keep itself from being removed.
func forbidden(rule admissionv1.Rule) string {
	for _, group := range rule.APIGroups {
		switch group {
		case "*":
			return "every API group"
		case "olm.operatorframework.io":
			return "OLM's own API group"
		case admissionv1.GroupName:
			for _, resource := range rule.Resources {
				if kind := strings.TrimSuffix(strings.ToLower(resource), "s"); resource == "*" || kind == "mutatingwebhookconfiguration" || kind == "validatingwebhookconfiguration" {
					return "webhook configurations"
				}
			}
		}
	}
	return ""
}

// conversion checks a conversion webhook, and adds its CRDs to those that are converted.
func (c *checker) conversion(w v1alpha1.WebhookDescription, pos finding.Position, converted map[string]bool) {
	if slices.ContainsFunc(c.CSV.Spec.InstallModes, func(m v1alpha1.InstallMode) bool {
		return m.Supported && m.Type != v1alpha1.InstallModeTypeAllNamespaces
	}) {
		c.refuse(c.Position("spec", "installModes"), "support AllNamespaces alone", "it has the conversion webhook %s, and supports other install modes than AllNamespaces", w.GenerateName)
	}
	for _, name := range w.ConversionCRDs {
		if !c.CSV.OwnsCRD(name) {
			c.refuse(pos, "list the CRD as owned, or remove it here", "webhook %s converts the CRD %s, which it does not own", w.GenerateName, name)
		}
		if converted[name] {
			c.refuse(pos, "list the CRD once, under one webhook", "the CRD %s has two conversion webhooks", name)
		}
		converted[name] = true
		for _, crd := range manifest.OfKind(c.Objects, bundle.CRDKind) {
			if keeps, _, _ := unstructured.NestedBool(crd.Object, "spec", "preserveUnknownFields"); keeps && crd.GetName() == name {
				c.refuse(crd.Source.At("spec", "preserveUnknownFields"), "remove preserveUnknownFields", "the CRD %s has a conversion webhook, and preserves unknown fields", name)
			}
		}
	}
}
