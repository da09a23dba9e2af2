package check

import (
	"slices"

	"github.com/slipway-dev/slipway/internal/bundle/static"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/sim/olmv1"
)

// onlyUnderOLM are the rules of package static that rest on what OLM v0 does.
var onlyUnderOLM = []finding.Rule{
	finding.RBAC, finding.OptionalAPI, finding.InstallMode, finding.Conversion, finding.WebhookCert, finding.Size, finding.Schema,
}

// Foresee returns what the files show to be wrong with a release, and with the upgrades that lead to it.
func Foresee(p *plan.Plan, r *plan.Release) []finding.Finding {
	var chain []*static.Release
	for _, each := range p.Releases[:slices.Index(p.Releases, r)+1] {
		s := static.Of(each.Bundle, each.String())
		s.Samples, s.Applied = each.Samples, each.Objects
		if each.HasSource() {
			s.InSource, s.Field = each.Project.FindInSource, each.Project.FindField
		}
		chain = append(chain, s)
	}
	last := len(chain) - 1
	found := chain[last].Alone()
	// The operator may install a CRD itself, or keep its controller off, so only a run makes an error of this.
	for _, crd := range r.UnshippedCRDs() {
		if slices.Contains(r.Project.ControlledKinds, crd.Kind) && !r.MayCreateCRDs() {
			found = append(found, crd.Finding)
		}
	}
	if previous := p.Before(r); previous != nil && !p.SameSource {
		found = append(found, chain[last].After(chain[:last]...)...)
		found = append(found, static.Of(r.Shipped(), r.String()).OldImages(static.Of(previous.Shipped(), previous.String()))...)
	}
	found = slices.DeleteFunc(found, func(f finding.Finding) bool {
		if f.Rule == finding.WebhookCert && p.Via.HasBundle() {
			isNamed := func(secret manifest.Object) bool { return secret.GetName() == f.Object.Name }
			return slices.ContainsFunc(manifest.OfKind(p.Settings.Prerequisites, "Secret"), isNamed)
		}
		return p.Via != plan.OLM && slices.Contains(onlyUnderOLM, f.Rule)
	})
	switch p.Via {
	case plan.Helm:
		return append(found, foreseeChart(p, r)...)
	case plan.Manifests:
		return append(found, tooLargeToApply(r)...)
	case plan.OLMv1:
		install, upgrade := OLMv1Refusals(p, r)
		for _, f := range slices.Concat(install, upgrade) {
			f.Severity = finding.Error
			found = append(found, f)
		}
	case plan.OLM:
	}
	return found
}

// OLMv1Refusals returns, as warnings, why OLM v1 would not install a release's bundle, and why it would not upgrade to that.
func OLMv1Refusals(p *plan.Plan, r *plan.Release) (install, upgrade []finding.Finding) {
	if previous := p.Before(r); previous != nil && !p.SameSource {
		upgrade = olmv1.Upgrade(previous.Bundle, r.Bundle)
	}
	return olmv1.Bundle(r.Bundle), upgrade
}
