// Package olmv1 has the decisions of OLM v1, as pure functions: which bundle an extension gets, what that is converted to, and which
// bundles and changes to CRDs are refused. It follows operator-controller with its default feature gates.
package olmv1

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// Bundle returns a warning for each reason that OLM v1 has not to install a bundle.
func Bundle(b *bundle.Bundle) []finding.Finding {
	c := checker{Bundle: b}
	c.dependencies()
	return append(unsupported(b), c.findings...)
}

// unsupported leaves out dependencies, which OLM v1 knows of only from a catalog. The Quote of each finding is the bare reason.
func unsupported(b *bundle.Bundle) []finding.Finding {
	c := checker{Bundle: b}
	c.modes()
	c.deployments()
	c.objects()
	c.webhooks()
	return c.findings
}

type checker struct {
	*bundle.Bundle
	findings []finding.Finding
}

func (c *checker) refuse(pos finding.Position, fix, format string, args ...any) {
	reason := fmt.Sprintf(format, args...)
	f := finding.New(finding.Warning, finding.OLMv1, "OLM v1 would not install %s: %s", c.CSV.Name, reason)
	c.findings = append(c.findings, f.At(pos).Quoting(reason).WithFix("%s", fix))
}

func (c *checker) modes() {
	if !slices.Contains(c.CSV.Spec.InstallModes, v1alpha1.InstallMode{Type: v1alpha1.InstallModeTypeAllNamespaces, Supported: true}) {
		c.refuse(c.Position("spec", "installModes"), "let the operator watch every namespace, and set supported: true for AllNamespaces",
			"it does not support the install mode AllNamespaces")
	}
}

// dependencies finds all that a catalog would list as olm.gvk.required, olm.package.required or olm.constraint.
func (c *checker) dependencies() {
	const fix = "remove the dependency, have users install it first, and let the operator report when it is missing"
	for i, crd := range c.CSV.Spec.CustomResourceDefinitions.Required {
		c.refuse(c.Position("spec", "customresourcedefinitions", "required", strconv.Itoa(i)), fix, "it depends on the CRD %s", crd.Name)
	}
	for i, api := range c.CSV.Spec.APIServiceDefinitions.Required {
		c.refuse(c.Position("spec", "apiservicedefinitions", "required", strconv.Itoa(i)), fix, "it depends on the APIService %s", api.GetName())
	}
	declared := func(p bundle.Property, pos finding.Position) {
		c.refuse(pos, fix, "it declares the dependency %s %s", p.Type, catalog.Canonical(p.Value))
	}
	for i, d := range c.Dependencies {
		if d.Type == catalog.GVKProperty || d.Type == catalog.PackageProperty || isRequirement(d) {
			declared(d, c.DependencyPosition(i))
		}
	}
	for i, p := range c.Properties {
		if isRequirement(p) {
			declared(p, c.PropertyPosition(i))
		}
	}
	text, ok := c.CSV.Annotations["olm.properties"]
	if !ok {
		return
	}
	var annotated []bundle.Property
	pos := c.Position("metadata", "annotations", "olm.properties")
	if json.Unmarshal([]byte(text), &annotated) != nil {
		c.refuse(pos, "correct the JSON, or remove the annotation", "olm.properties is not a JSON array of properties")
	}
	for _, p := range annotated {
		if isRequirement(p) {
			declared(p, pos)
		}
	}
}

func isRequirement(p bundle.Property) bool {
	return p.Type == catalog.RequiredGVKProperty || p.Type == catalog.RequiredPackageProperty || p.Type == catalog.ConstraintProperty
}

func (c *checker) deployments() {
	seen := map[string]bool{}
	for _, d := range c.Deployments() {
		if seen[d.Name] {
			c.refuse(c.DeploymentPosition(d.Name), "rename one of them", "it has two Deployments named %s", d.Name)
		} else if len(validation.IsDNS1123Subdomain(d.Name)) > 0 {
			c.refuse(c.DeploymentPosition(d.Name), nameFix, "%q is not a valid name for a Deployment", d.Name)
		}
		seen[d.Name] = true
	}
	for i, api := range c.CSV.Spec.APIServiceDefinitions.Owned {
		c.refuse(c.Position("spec", "apiservicedefinitions", "owned", strconv.Itoa(i)), "serve the API as a CRD, or have the operator create the APIService",
			"it owns the APIService %s", api.GetName())
	}
}

const nameFix = "use lower-case letters, digits, dots and dashes, with a letter or a digit at each end"

func (c *checker) objects() {
	shipped := map[string]bool{}
	for _, o := range c.Objects {
		switch {
		case !slices.Contains(bundle.Kinds, o.GetKind()):
			c.refuse(o.Source.At("kind"), "have the operator create it, and delete this file", "a bundle cannot hold %s", o)
		case o.GetKind() != bundle.CRDKind:
		case shipped[o.GetName()]:
			c.refuse(o.Source.At("metadata", "name"), "delete one of the files", "it has the CRD %s twice", o.GetName())
		default:
			shipped[o.GetName()] = true
			if !isV1(o) {
				c.refuse(o.Source.At("apiVersion"), "move the CRD to apiextensions.k8s.io/v1", "the CRD %s is %s, which Kubernetes does not serve", o.GetName(), o.GetAPIVersion())
			} else if faults := finding.From(o.Decode(&apiextensionsv1.CustomResourceDefinition{})); faults != nil {
				c.refuse(faults[0].Position, faults[0].Fix, "the CRD %s cannot be read: %s", o.GetName(), faults[0].Message)
			}
		}
	}
	for i, owned := range c.CSV.Spec.CustomResourceDefinitions.Owned {
		if !shipped[owned.Name] {
			c.refuse(c.Position("spec", "customresourcedefinitions", "owned", strconv.Itoa(i)), "ship the CRD, or remove this entry", "it owns the CRD %s, but does not ship it", owned.Name)
			shipped[owned.Name] = true // once for all its versions
		}
	}
}

func isV1(crd manifest.Object) bool {
	return crd.GetAPIVersion() == apiextensionsv1.SchemeGroupVersion.String()
}
