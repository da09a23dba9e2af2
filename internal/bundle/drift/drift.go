// Package drift finds committed files that differ in meaning from what they were generated from.
// It never compares bytes: each version of a generator writes its own.
package drift

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project/codegen"
)

const maxEvidence = 8

// facts is what an object means, one statement each.
type facts map[string]bool

func (f facts) add(format string, args ...any) { f[fmt.Sprintf(format, args...)] = true }

// comparison collects the differences between committed files and one origin.
type comparison struct {
	origin, fix string
	findings    []finding.Finding
}

func (c *comparison) compare(what string, pos finding.Position, committed, fresh facts) {
	var lines []string
	for _, fact := range slices.Sorted(maps.Keys(fresh)) {
		if !committed[fact] {
			lines = append(lines, "only in "+c.origin+": "+fact)
		}
	}
	for _, fact := range slices.Sorted(maps.Keys(committed)) {
		if !fresh[fact] {
			lines = append(lines, "only here: "+fact)
		}
	}
	if len(lines) > maxEvidence {
		lines = append(lines[:maxEvidence], fmt.Sprintf("and %d more", len(lines)-maxEvidence))
	}
	if len(lines) > 0 {
		c.findings = append(c.findings, finding.New(finding.Warning, finding.Stale, "%s differs from %s; the rehearsal uses what is committed", what, c.origin).
			At(pos).WithEvidence(lines...).WithFix("%s", c.fix))
	}
}

// compareCRDs passes over committed CRDs that the origin lacks: projects also ship those of others.
func (c *comparison) compareCRDs(committed, fresh []manifest.Object, describe func(crd *apiextensionsv1.CustomResourceDefinition) facts) error {
	for _, o := range manifest.OfKind(committed, bundle.CRDKind) {
		for _, other := range manifest.OfKind(fresh, bundle.CRDKind) {
			// A v1beta1 CRD has its schema elsewhere, and is refused for its API version anyway.
			if o.GetName() != other.GetName() || o.GetAPIVersion() != other.GetAPIVersion() {
				continue
			}
			var have, want apiextensionsv1.CustomResourceDefinition
			if err := o.Decode(&have); err != nil {
				return err
			}
			if err := other.Decode(&want); err != nil {
				return err
			}
			c.compare("CRD "+o.GetName(), o.Source.At("spec", "versions"), describe(&have), describe(&want))
		}
	}
	return nil
}

// FromSource compares committed CRDs and the manager's role with those generated from the Go source.
func FromSource(committed, generated []manifest.Object) ([]finding.Finding, error) {
	c := comparison{origin: "the Go source", fix: "run `make manifests` and commit the result"}
	if err := c.compareCRDs(committed, generated, func(crd *apiextensionsv1.CustomResourceDefinition) facts { return crdFacts(crd, false) }); err != nil {
		return nil, err
	}
	have, pos, err := managerRules(committed)
	if err != nil {
		return nil, err
	}
	want, _, err := managerRules(generated)
	// A project with no markers, or no generated role, writes its roles by hand.
	if len(have) > 0 && len(want) > 0 {
		c.compare("the manager's role", pos, have, want)
	}
	return c.findings, err
}

func managerRules(objects []manifest.Object) (f facts, pos finding.Position, err error) {
	f = facts{}
	for _, o := range objects {
		// The name as written: kustomize adds a prefix, and other roles end in the same words.
		if original, err := o.Source.Original(); err != nil || original.GetName() != codegen.RoleName || !strings.HasSuffix(o.GetKind(), "Role") {
			continue
		}
		var role rbacv1.ClusterRole
		if err := o.Decode(&role); err != nil {
			return nil, pos, err
		}
		f.addRules("", role.Rules)
		pos = o.Source.At("rules")
	}
	return f, pos, nil
}

// FromConfig compares a committed bundle with the one that config/ generates.
func FromConfig(committed, generated *bundle.Bundle) ([]finding.Finding, error) {
	c := comparison{origin: "config/", fix: "run `make bundle` and commit the result, unless the difference is meant"}
	c.compare("the bundle's ClusterServiceVersion", committed.Position("spec", "install"), csvFacts(committed), csvFacts(generated))
	if !generated.HasDerivedModes() {
		base := comparison{origin: "its base", fix: c.fix}
		base.compare("the bundle's ClusterServiceVersion", generated.Position("spec"), baseFacts(committed), baseFacts(generated))
		c.findings = append(c.findings, base.findings...)
	}
	err := c.compareCRDs(committed.Objects, generated.Objects, func(crd *apiextensionsv1.CustomResourceDefinition) facts { return crdFacts(crd, true) })
	return c.findings, err
}
