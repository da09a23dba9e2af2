package plan

import (
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/project"
)

func (r *Release) supports(mode string) bool {
	return slices.Contains(r.Bundle.CSV.Spec.InstallModes, v1alpha1.InstallMode{Type: v1alpha1.InstallModeType(mode), Supported: true})
}

// chooseModes returns the install modes to try, and whether the user named them. The upgrade is made in the first.
func (p *Plan) chooseModes(given []string) (modes []string, named bool, err error) {
	if p.Via != OLM {
		return []string{""}, false, nil
	}
	newest := p.Newest()
	at := newest.Bundle.Position("spec", "installModes")
	if config := newest.Project.Config; len(given) == 0 && config.Install.Mode != "" {
		given, at = []string{config.Install.Mode}, config.Source.At("install", "mode")
	}
	for _, mode := range given {
		if !newest.supports(mode) {
			return nil, true, finding.Reject(finding.Config, at, "the ClusterServiceVersion does not support "+mode, "choose a mode that it supports")
		}
	}
	named = len(given) > 0
	candidates := given
	if !named {
		candidates = project.InstallModes
	}
	// The first that the whole chain supports. If there is none, it is the oldest release's, so
	// that OLM refuses the upgrade as it would for that release's users.
	first := candidates[0]
	for _, releases := range [][]*Release{p.Releases[:1], p.Releases} {
		if i := slices.IndexFunc(candidates, func(mode string) bool {
			return !slices.ContainsFunc(releases, func(r *Release) bool { return !r.supports(mode) })
		}); i >= 0 {
			first = candidates[i]
		}
	}
	modes = []string{first}
	for _, mode := range candidates {
		if newest.supports(mode) && !slices.Contains(modes, mode) {
			modes = append(modes, mode)
		}
	}
	return modes, named, nil
}

// Targets returns the namespaces that the operator is to watch in an install mode. None means all.
func (s *Settings) Targets(mode string) []string {
	switch v1alpha1.InstallModeType(mode) {
	case v1alpha1.InstallModeTypeOwnNamespace:
		return []string{s.Namespace}
	case v1alpha1.InstallModeTypeSingleNamespace:
		return s.watched[:1]
	case v1alpha1.InstallModeTypeMultiNamespace:
		return s.watched
	}
	return nil
}

// SampleNamespace is where a sample goes that names no namespace, or one that cannot be used.
func (s *Settings) SampleNamespace(mode string) string {
	if targets := s.Targets(mode); len(targets) > 0 {
		return targets[0]
	}
	return s.Namespace
}

// Namespaces are the operator's, and those that it watches in any of the modes.
func (s *Settings) Namespaces() []string {
	all := []string{s.Namespace}
	for _, mode := range s.Modes {
		for _, target := range s.Targets(mode) {
			if !slices.Contains(all, target) {
				all = append(all, target)
			}
		}
	}
	return all
}
