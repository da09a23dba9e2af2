package check

import (
	"slices"

	"github.com/slipway-dev/slipway/internal/bundle/static"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
)

// onlyUnderOLM are the rules of package static that rest on what OLM does.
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
	return slices.DeleteFunc(found, func(f finding.Finding) bool {
		if p.Via != plan.OLM {
			return slices.Contains(onlyUnderOLM, f.Rule)
		}
		isNamed := func(secret manifest.Object) bool { return secret.GetName() == f.Object.Name }
		return f.Rule == finding.WebhookCert && slices.ContainsFunc(manifest.OfKind(p.Settings.Prerequisites, "Secret"), isNamed)
	})
}
