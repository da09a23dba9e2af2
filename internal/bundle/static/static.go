// Package static finds the ways in which releases break that their files show, with nothing running.
package static

import (
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/kubeapi/crdschema"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// Release is a bundle under check.
type Release struct {
	*bundle.Bundle
	// Name is how messages call it.
	Name string
	// InSource returns where the Go source has a text, and Field where it declares a field. Either may be nil, or find nothing.
	InSource func(text string) finding.Position
	Field    func(kind, version, path string) finding.Position
	// Samples start as the bundle's examples.
	Samples []manifest.Object
	// Applied are the objects that reach a cluster as they are. They start as the bundle's.
	Applied []manifest.Object
	// OnlyErrors lets the checks leave out warnings that take long to find.
	OnlyErrors bool

	crds []definition
}

// definition is a CRD, and where it is written.
type definition struct {
	*apiextensionsv1.CustomResourceDefinition
	object manifest.Object
	// pruners are made as they are needed, by version.
	pruners map[string]crdschema.Pruner
}

// Of prepares a bundle for the checks. CRDs and examples that cannot be decoded are left out: validation reports them.
func Of(b *bundle.Bundle, name string) *Release {
	r := &Release{Bundle: b, Name: name, Applied: b.Objects}
	r.Samples, _ = b.Examples()
	for _, o := range manifest.OfKind(b.Objects, bundle.CRDKind) {
		crd := bundle.Derived(b, o, func() *apiextensionsv1.CustomResourceDefinition {
			if crd := new(apiextensionsv1.CustomResourceDefinition); o.Decode(crd) == nil {
				return crd
			}
			return nil
		})
		if crd != nil {
			r.crds = append(r.crds, definition{crd, o, bundle.Derived(b, o, func() map[string]crdschema.Pruner { return map[string]crdschema.Pruner{} })})
		}
	}
	return r
}

// Alone returns what is wrong with a release, whatever came before it.
func (r *Release) Alone() []finding.Finding {
	return slices.Concat(r.retiredImages(), r.misplacedRules(), r.removedAPIs(), r.undeclaredAPIs(), r.conversions(), r.certificates(),
		r.podSecurity(), r.costlyRules(), r.prunedFields(), r.size(), r.danglingBindings(), r.hostPorts(), r.shutOutWebhooks(), r.strictBudgets())
}

// After returns what would break the upgrade to a release along a chain of earlier ones, oldest first.
func (r *Release) After(earlier ...*Release) []finding.Finding {
	previous := earlier[len(earlier)-1]
	return slices.Concat(r.Selectors(previous), r.installModes(previous), r.storedVersions(earlier), r.schemas(previous), r.roleRefs(previous))
}

func (r *Release) crd(name string) (definition, bool) {
	if i := slices.IndexFunc(r.crds, func(d definition) bool { return d.Name == name }); i >= 0 {
		return r.crds[i], true
	}
	return definition{}, false
}

// fieldPosition is where a field is declared in Go, or else where the CRD has it.
func (r *Release) fieldPosition(d definition, version, field string, at []string) finding.Position {
	if r.Field != nil {
		if pos := r.Field(d.Spec.Names.Kind, version, field); pos.File != "" {
			return pos
		}
	}
	return d.object.Source.At(at...)
}

// shown is how many items of one kind a finding lists. An embedded pod template can bring hundreds.
const shown = 8

// WithMore adds to a finding about the first of some items that there are others.
func WithMore(f finding.Finding, items []string) finding.Finding {
	if len(items) < 2 {
		return f
	}
	f.Message += fmt.Sprintf(", and %d more like it", len(items)-1)
	return f.WithEvidence(items[1:min(shown+1, len(items))]...)
}
