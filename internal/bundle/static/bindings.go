package static

import (
	"regexp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// binding is a RoleBinding or a ClusterRoleBinding, and where it is written.
type binding struct {
	rbacv1.RoleBinding
	object manifest.Object
}

func (r *Release) bindings() (all []binding) {
	for _, o := range slices.Concat(manifest.OfKind(r.Applied, "RoleBinding"), manifest.OfKind(r.Applied, "ClusterRoleBinding")) {
		if b := (binding{object: o}); o.Decode(&b.RoleBinding) == nil { // validation reports any other
			all = append(all, b)
		}
	}
	return all
}

// roleRefs finds the bindings that keep their name and change their role, which is immutable.
func (r *Release) roleRefs(previous *Release) (found []finding.Finding) {
	for _, next := range r.bindings() {
		for _, old := range previous.bindings() {
			was, is := old.RoleRef.Kind+" "+old.RoleRef.Name, next.RoleRef.Kind+" "+next.RoleRef.Name
			if old.Kind != next.Kind || old.Namespace != next.Namespace || old.Name != next.Name || was == is {
				continue
			}
			f := finding.New(finding.Error, finding.RoleRef, "the roleRef of %s has changed, so the upgrade from %s never completes", next.object, previous.Name)
			found = append(found, f.About(finding.Object{Kind: next.Kind, Name: next.Name}).At(next.object.Source.At("roleRef")).
				WithEvidence(previous.Name+": "+was, r.Name+": "+is).WithFix("restore the roleRef, or give the binding a new name too"))
		}
	}
	return found
}

// builtInRole matches the roles that Kubernetes or OpenShift has.
var builtInRole = regexp.MustCompile(`^(system:|cluster-|openshift|prometheus-k8s|(admin|edit|view|self-provisioner|extension-apiserver-authentication-reader)$)`)

// danglingBindings finds a binding to a role that neither the release nor a cluster has. The API server takes it, and it grants nothing.
func (r *Release) danglingBindings() (found []finding.Finding) {
	for _, b := range r.bindings() {
		ref := b.RoleRef
		isShipped := slices.ContainsFunc(manifest.OfKind(r.Applied, ref.Kind), func(o manifest.Object) bool { return o.GetName() == ref.Name })
		// OLM makes roles for each version of each CRD, and a dependency may bring any.
		isOLMs := slices.ContainsFunc(r.crds, func(d definition) bool { return strings.HasPrefix(ref.Name, d.Name+"-") })
		if isShipped || isOLMs || builtInRole.MatchString(ref.Name) || len(r.Dependencies) > 0 {
			continue
		}
		f := finding.New(finding.Warning, finding.RoleRef, "%s binds %s %s, which the release does not have, so it grants nothing", b.object, ref.Kind, ref.Name)
		found = append(found, f.About(finding.Object{Kind: b.Kind, Name: b.Name}).At(b.object.Source.At("roleRef", "name")).
			WithFix("correct the role's name or kind, or ship the role"))
	}
	return found
}
