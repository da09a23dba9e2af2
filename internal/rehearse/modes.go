package rehearse

import (
	"context"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
)

func supports(r *plan.Release, mode string) bool {
	return slices.Contains(r.Bundle.CSV.Spec.InstallModes, v1alpha1.InstallMode{Type: v1alpha1.InstallModeType(mode), Supported: true})
}

// chooseModes returns the install modes to try, and whether the user named them. The upgrade is made in the first.
func chooseModes(chain *plan.Plan, given []string) (modes []string, named bool, err error) {
	newest := chain.Newest()
	at := newest.Bundle.Position("spec", "installModes")
	if config := newest.Project.Config; len(given) == 0 && config.Install.Mode != "" {
		given, at = []string{config.Install.Mode}, config.Source.At("install", "mode")
	}
	for _, mode := range given {
		if !supports(newest, mode) {
			return nil, true, finding.Reject(finding.Config, at, "the ClusterServiceVersion does not support "+mode, "choose a mode that it supports")
		}
	}
	candidates := given
	if named = len(given) > 0; !named {
		candidates = project.InstallModes
	}
	// The first that the whole chain supports. If there is none, it is the oldest release's, so
	// that OLM refuses the upgrade as it would for that release's users.
	first := candidates[0]
	for _, releases := range [][]*plan.Release{chain.Releases[:1], chain.Releases} {
		if i := slices.IndexFunc(candidates, func(mode string) bool {
			return !slices.ContainsFunc(releases, func(r *plan.Release) bool { return !supports(r, mode) })
		}); i >= 0 {
			first = candidates[i]
		}
	}
	modes = []string{first}
	for _, mode := range candidates {
		if supports(newest, mode) && !slices.Contains(modes, mode) {
			modes = append(modes, mode)
		}
	}
	return modes, named, nil
}

// targets returns the namespaces that the operator is to watch in a mode; none means all.
func (s *setup) targets(mode string) []string {
	return map[string][]string{"OwnNamespace": {s.namespace}, "SingleNamespace": s.watched[:1], "MultiNamespace": s.watched}[mode]
}

// namespaces are the operator's, and those that it watches in any of the modes.
func (s *setup) namespaces() []string {
	all := []string{s.namespace}
	for _, mode := range s.modes {
		for _, target := range s.targets(mode) {
			if !slices.Contains(all, target) {
				all = append(all, target)
			}
		}
	}
	return all
}

// tryMode installs the new release again in a further mode. What does not depend on the mode has
// been seen, so the CRDs and the catalog stay, and only one round of samples is tried.
func (d *driver) tryMode(ctx context.Context) error {
	if err := d.reset(ctx, true); err != nil {
		return err
	}
	if err := d.install(ctx); err != nil {
		return err
	}
	all := rounds(d.setup.samples[d.step.release])
	round := slices.IndexFunc(all, func(objects []manifest.Object) bool {
		return slices.ContainsFunc(objects, func(o manifest.Object) bool { return d.worked[versionedID(o)] })
	})
	if round < 0 && len(d.setup.crds[d.step.release]) > 0 {
		return nil // no sample could show anything
	}
	if err := d.copyPrerequisites(ctx); err != nil {
		return err
	}
	if err := d.trySamples(ctx, all[max(0, round)]); err != nil {
		return err
	}
	return d.deleteSamples(ctx)
}
