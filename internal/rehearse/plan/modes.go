package plan

import (
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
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

// KeepsSamplesAtHome reports whether a release's samples may rely on being in the operator's namespace:
// one of them names it, a prerequisite is there that cannot be copied to another, or none of its own kinds is in any namespace.
func (s *Settings) KeepsSamplesAtHome(r *Release) bool {
	namesHome := func(o manifest.Object) bool { return o.GetNamespace() == s.Home }
	staysHome := func(o manifest.Object) bool {
		isElsewhere := o.GetNamespace() != "" && !namesHome(o)
		return !isElsewhere && !slices.Contains(copiedOrClusterWide, o.GetKind())
	}
	canBeApart := func(o manifest.Object) bool {
		crd, isOwn := r.CRDOf(o.GroupVersionKind().GroupKind())
		return isOwn && crd.Spec.Scope == apiextensionsv1.NamespaceScoped && o.GetNamespace() == ""
	}
	return slices.ContainsFunc(r.Samples, namesHome) || slices.ContainsFunc(s.Prerequisites, staysHome) || !slices.ContainsFunc(r.Samples, canBeApart)
}

// copiedOrClusterWide are the usual kinds of prerequisite that a sample can reach from any namespace.
var copiedOrClusterWide = []string{
	"Secret", "ConfigMap", bundle.CRDKind, "Namespace", "Node", "StorageClass", "PriorityClass", "ClusterRole", "ClusterRoleBinding",
}

// Namespaces are the operator's, and those that hold samples in any of the modes.
func (s *Settings) Namespaces() []string {
	all := []string{s.Namespace}
	for _, mode := range s.Modes {
		targets := s.Targets(mode)
		if len(targets) == 0 {
			targets = []string{s.Apart}
		}
		for _, target := range targets {
			if !slices.Contains(all, target) {
				all = append(all, target)
			}
		}
	}
	return all
}
