package static

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/kubeapi/crdschema"
)

// IsCost reports whether the API server's refusal of a CRD is about the cost of its CEL rules.
func IsCost(refusal string) bool {
	return strings.Contains(refusal, "cost") && (strings.Contains(refusal, "exceeds budget") || strings.Contains(refusal, "cost limit"))
}

// costlyRules asks the API server's own validation. It gives one finding for each CRD, since one rule can cause several refusals.
func (r *Release) costlyRules() (found []finding.Finding) {
	for _, d := range r.crds {
		if text := d.object.Source.JSON; r.IsOfSeries() && !bytes.Contains(text, []byte("x-kubernetes-validations")) {
			continue
		}
		type rule struct {
			text, field string
			at          []string
		}
		var rules []rule
		for _, v := range d.Spec.Versions {
			crdschema.Root(d.CustomResourceDefinition, v.Name).Walk(func(field string, n crdschema.Node) {
				for i, validation := range n.Schema.XValidations {
					rules = append(rules, rule{validation.Rule, field, slices.Concat(n.At, []string{"x-kubernetes-validations", fmt.Sprint(i)})})
				}
			})
		}
		if len(rules) == 0 {
			continue
		}
		for _, refusal := range bundle.Derived(r.Bundle, d.object, d.refusals) {
			if !IsCost(refusal.Detail) {
				continue
			}
			// The server's path has the same steps below the version, some of them in brackets.
			_, path, _ := strings.Cut(strings.NewReplacer("[", ".", "]", "").Replace(refusal.Field), "openAPIV3Schema.")
			culprit := rules[max(0, slices.IndexFunc(rules, func(c rule) bool { return strings.HasPrefix(path, strings.Join(c.at[5:], ".")+".") }))]
			pos := d.object.Source.At(culprit.at...)
			if r.InSource != nil {
				pos = cmp.Or(r.InSource(culprit.text), pos)
			}
			found = append(found, finding.New(finding.Error, finding.CEL, "the API server refuses CRD %s: a CEL rule on %s could cost too much", d.Name, strings.TrimPrefix("the object"+culprit.field, "the object.")).
				At(pos).WithEvidence("rule: "+culprit.text, refusal.Detail).
				WithFix("bound the lists, maps and strings that it reads and lies in, with +kubebuilder:validation:MaxItems, MaxProperties and MaxLength").
				OrInBundle("bound the lists, maps and strings that it reads and lies in, with maxItems, maxProperties and maxLength"))
			break
		}
	}
	return found
}

func (d definition) refusals() field.ErrorList {
	defaulted, crd := d.DeepCopy(), &apiextensions.CustomResourceDefinition{}
	apiextensionsv1.SetDefaults_CustomResourceDefinition(defaulted)
	if apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(defaulted, crd, nil) != nil {
		return nil
	}
	return validation.ValidateCustomResourceDefinition(context.Background(), crd)
}
