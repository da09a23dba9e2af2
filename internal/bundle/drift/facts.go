package drift

import (
	"encoding/json"
	"path"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/slipway-dev/slipway/internal/bundle"
)

// addRules states each verb on each resource, so that order and grouping do not count.
func (f facts) addRules(scope string, rules []rbacv1.PolicyRule) {
	for _, rule := range rules {
		for _, r := range validation.BreakdownRule(rule) {
			target := strings.Join(r.NonResourceURLs, "")
			if len(r.Resources) > 0 {
				target = path.Join(r.APIGroups[0], r.Resources[0], strings.Join(r.ResourceNames, ""))
			}
			f.add("%s %s%s", r.Verbs[0], target, scope)
		}
	}
}

// csvFacts leaves out images and values of variables, which release scripts set.
func csvFacts(b *bundle.Bundle) facts {
	f := facts{}
	spec := b.CSV.Spec
	for scope, permissions := range map[string][]v1alpha1.StrategyDeploymentPermissions{
		"": spec.InstallStrategy.StrategySpec.Permissions, " cluster-wide": spec.InstallStrategy.StrategySpec.ClusterPermissions,
	} {
		for _, p := range permissions {
			f.addRules(scope+" for "+p.ServiceAccountName, p.Rules)
		}
	}
	for _, d := range b.Deployments() {
		f.add("Deployment %s with selector %s", d.Name, compact(d.Spec.Selector))
	}
	for _, c := range b.Containers() {
		f.add("container %s with command %q", c.Name, c.Command)
		for _, arg := range c.Args {
			name, _, _ := strings.Cut(arg, "=")
			f.add("argument %s of container %s", name, c.Name)
		}
		for _, e := range c.Env {
			f.add("variable %s of container %s", e.Name, c.Name)
		}
	}
	for _, w := range spec.WebhookDefinitions {
		f.add("%s %s at %s", w.Type, w.GenerateName, compact(w.WebhookPath))
	}
	for _, owned := range spec.CustomResourceDefinitions.Owned {
		f.add("owned API %s %s", owned.Name, owned.Version)
	}
	return f
}

// baseFacts states what a base decides about where a bundle can be installed. It leaves out
// the text for catalogs, which breaks nothing, and the edges, which release scripts set.
func baseFacts(b *bundle.Bundle) facts {
	f := facts{}
	spec := b.CSV.Spec
	for _, mode := range spec.InstallModes {
		if mode.Supported {
			f.add("install mode %s", mode.Type)
		}
	}
	if spec.MinKubeVersion != "" {
		f.add("minKubeVersion %s", spec.MinKubeVersion)
	}
	for _, crd := range spec.CustomResourceDefinitions.Required {
		f.add("required CRD %s %s", crd.Name, crd.Version)
	}
	for _, api := range spec.APIServiceDefinitions.Required {
		f.add("required API %s %s", api.Kind, path.Join(api.Group, api.Version))
	}
	for _, api := range spec.APIServiceDefinitions.Owned {
		f.add("owned API %s %s", api.Kind, path.Join(api.Group, api.Version))
	}
	for _, api := range spec.NativeAPIs {
		f.add("native API %s %s", api.Kind, path.Join(api.Group, api.Version))
	}
	return f
}

// crdFacts states a CRD's versions and fields. Unless exact, it leaves out what depends on the generator's version.
func crdFacts(crd *apiextensionsv1.CustomResourceDefinition, exact bool) facts {
	f := facts{}
	f.add("scope %s", crd.Spec.Scope)
	for _, v := range crd.Spec.Versions {
		f.add("version %s (served: %t, stored: %t)", v.Name, v.Served, v.Storage)
		if v.Subresources != nil && v.Subresources.Status != nil {
			f.add("status subresource of %s", v.Name)
		}
		if v.Schema != nil && v.Schema.OpenAPIV3Schema != nil {
			f.addSchema(v.Name, 0, v.Schema.OpenAPIV3Schema, exact)
		}
	}
	return f
}

// ownDepth is how deep the fields of spec and status are. Below them may be imported types,
// whose markers each version of controller-gen reads differently.
const ownDepth = 2

func (f facts) addSchema(at string, depth int, s *apiextensionsv1.JSONSchemaProps, exact bool) {
	f.add("field %s (%s)", at, s.Type)
	if exact || depth <= ownDepth {
		for name, value := range map[string]any{
			"minimum": s.Minimum, "maximum": s.Maximum, "minLength": s.MinLength, "maxLength": s.MaxLength, "minItems": s.MinItems,
			"maxItems": s.MaxItems, "pattern": s.Pattern, "enum": s.Enum, "default": s.Default, "rules": s.XValidations,
		} {
			if text := compact(value); text != "null" && text != `""` {
				f.add("%s of %s is %s", name, at, text)
			}
		}
	}
	for _, name := range s.Required {
		if exact || depth == ownDepth-1 {
			f.add("%s.%s is required", at, name)
		}
	}
	for name, property := range s.Properties {
		// Whether embedded metadata has fields depends on a flag of the generator.
		if exact || name != "metadata" {
			f.addSchema(at+"."+name, depth+1, &property, exact)
		}
	}
	if s.Items != nil && s.Items.Schema != nil {
		f.addSchema(at+"[]", depth+1, s.Items.Schema, exact)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		f.addSchema(at+".*", depth+1, s.AdditionalProperties.Schema, exact)
	}
}

func compact(value any) string {
	data, _ := json.Marshal(value) // API types always marshal
	return string(data)
}
