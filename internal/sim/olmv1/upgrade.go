package olmv1

import (
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/version"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/bundle/static"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/kubeapi/crdschema"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// Upgrade returns what OLM v1's CRD upgrade safety check would refuse on a cluster where old was the first
// release installed: one warning for each CRD. CRDs that Bundle objects to are left out.
func Upgrade(old, next *bundle.Bundle) (findings []finding.Finding) {
	installed := definitions(old)
	for _, crd := range definitions(next) {
		i := slices.IndexFunc(installed, func(d definition) bool { return d.Name == crd.Name })
		if i < 0 {
			continue
		}
		changes := unsafeChanges(installed[i], crd)
		if len(changes) > 0 {
			findings = append(findings, refusal(old, crd, changes))
		}
	}
	return findings
}

// Preflight is the same check, of a CRD against the one that a cluster has.
func Preflight(live, next apiextensionsv1.CustomResourceDefinition) error {
	of := func(crd apiextensionsv1.CustomResourceDefinition) definition {
		return definition{CustomResourceDefinition: crd, converted: crd.Spec.Conversion != nil && crd.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter}
	}
	var reasons []string
	for _, c := range unsafeChanges(of(live), of(next)) {
		reasons = append(reasons, c.String())
	}
	if len(reasons) == 0 {
		return nil
	}
	return fmt.Errorf("validating upgrade for CRD %q: %s", next.Name, strings.Join(reasons[:min(len(reasons), 20)], "\n"))
}

// refusal names a CRD's first change. The others are its evidence, with those that have the same fix together.
func refusal(old *bundle.Bundle, crd definition, changes []change) finding.Finding {
	var fixes []remedy
	alike := map[remedy][]string{}
	for _, c := range changes {
		if alike[c.fix] == nil {
			fixes = append(fixes, c.fix)
		}
		alike[c.fix] = append(alike[c.fix], c.String())
	}
	first := changes[0]
	f := finding.New(finding.Warning, finding.OLMv1, "OLM v1 would not upgrade from %s: CRD %s: %s", old.CSV.Name, crd.Name, first).
		At(crd.source.At(first.at...))
	if len(fixes) == 1 {
		return static.WithMore(f, alike[first.fix]).WithFix("%s", first.fix)
	}

	const shownOfEachKind = 3
	var evidence, steps []string
	alternative := ""
	for _, fix := range fixes {
		lines := alike[fix]
		evidence = append(evidence, lines[:min(len(lines), shownOfEachKind)]...)
		if len(lines) > shownOfEachKind {
			evidence = append(evidence, fmt.Sprintf("and %d more like it", len(lines)-shownOfEachKind))
		}
		steps = append(steps, fix.step)
		if fix.orNewVersion {
			alternative = "; or change the schema in a new version, with a conversion webhook"
		}
	}
	f.Message += fmt.Sprintf(", and %d more that it refuses", len(changes)-1)
	return f.WithEvidence(evidence[1:]...).WithFix("%s%s", strings.Join(steps, "; "), alternative)
}

// definition is a CRD as OLM v1 would apply it.
type definition struct {
	apiextensionsv1.CustomResourceDefinition
	source manifest.Document
	// converted is set when a webhook converts between its versions.
	converted bool
}

func definitions(b *bundle.Bundle) (all []definition) {
	for _, o := range manifest.OfKind(b.Objects, bundle.CRDKind) {
		d := definition{source: o.Source}
		if !isV1(o) || o.Decode(&d.CustomResourceDefinition) != nil {
			continue
		}
		d.converted = d.Spec.Conversion != nil && d.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter ||
			slices.ContainsFunc(b.CSV.Spec.WebhookDefinitions, func(w v1alpha1.WebhookDescription) bool {
				return w.Type == v1alpha1.ConversionWebhook && slices.Contains(w.ConversionCRDs, d.Name)
			})
		all = append(all, d)
	}
	return all
}

func unsafeChanges(old, next definition) (changes []change) {
	if old.Spec.Scope != next.Spec.Scope {
		changes = append(changes, change{
			what: fmt.Sprintf("the scope changes from %s to %s", old.Spec.Scope, next.Spec.Scope), at: []string{"spec", "scope"},
			fix: remedy{step: "keep the scope, and add a new kind with the other"},
		})
	}
	for i, v := range old.Spec.Versions {
		j := slices.IndexFunc(next.Spec.Versions, func(n apiextensionsv1.CustomResourceDefinitionVersion) bool { return n.Name == v.Name })
		if j >= 0 {
			changes = append(changes, compare(v.Name, crdschema.Diff(old.root(i), next.root(j)), true)...)
		} else if v.Storage || slices.Contains(old.Status.StoredVersions, v.Name) {
			changes = append(changes, change{
				what: "the stored version " + v.Name + " is removed", at: []string{"spec", "versions"},
				fix: remedy{step: "keep the version, with served: false, until no cluster lists it in status.storedVersions"},
			})
		}
	}
	if !next.converted {
		// What was already wrong between two versions is let through.
		known := map[string]bool{}
		for _, c := range old.betweenVersions() {
			known[c.String()+c.detail] = true
		}
		for _, c := range next.betweenVersions() {
			if !known[c.String()+c.detail] {
				c.fix = remedy{step: "give the served versions the same schema, or add a conversion webhook"}
				changes = append(changes, c)
			}
		}
	}
	return withoutImplied(changes)
}

// betweenVersions compares each served version with each later one.
func (d definition) betweenVersions() (changes []change) {
	for i, from := range d.Spec.Versions {
		for j, to := range d.Spec.Versions {
			if from.Served && to.Served && version.CompareKubeAwareVersionStrings(from.Name, to.Name) < 0 {
				difference := crdschema.Diff(d.root(i), d.root(j))
				changes = append(changes, compare("from "+from.Name+" to "+to.Name, difference, false)...)
			}
		}
	}
	return changes
}

// root returns the schema of one of the versions.
func (d definition) root(i int) crdschema.Node {
	return crdschema.Root(&d.CustomResourceDefinition, d.Spec.Versions[i].Name)
}
