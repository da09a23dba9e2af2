package static

import (
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/kubeapi/crdschema"
	"github.com/slipway-dev/slipway/internal/kubeapi/permission"
	"github.com/slipway-dev/slipway/internal/project"
)

// Selectors finds the Deployments that keep their name and change their selector, which is immutable.
func (r *Release) Selectors(previous *Release) (found []finding.Finding) {
	for _, next := range r.Deployments() {
		for _, old := range previous.Deployments() {
			was, is := metav1.FormatLabelSelector(old.Spec.Selector), metav1.FormatLabelSelector(next.Spec.Selector)
			if old.Name == next.Name && was != is {
				found = append(found, finding.New(finding.Error, finding.Selector, "the selector of Deployment %s has changed, so the upgrade from %s never completes", next.Name, previous.Name).
					About(finding.Object{Kind: "Deployment", Name: next.Name}).At(r.DeploymentPosition(next.Name, "spec", "selector")).
					WithEvidence(previous.Name+": "+was, r.Name+": "+is).WithFix("restore the selector, or give the Deployment a new name too"))
			}
		}
	}
	return found
}

func (r *Release) modes() (supported []string) {
	for _, m := range r.CSV.Spec.InstallModes {
		if m.Supported && slices.Contains(project.InstallModes, string(m.Type)) {
			supported = append(supported, string(m.Type))
		}
	}
	return supported
}

func (r *Release) installModes(previous *Release) []finding.Finding {
	kept := r.modes()
	dropped := slices.DeleteFunc(previous.modes(), func(mode string) bool { return slices.Contains(kept, mode) })
	if len(dropped) == 0 {
		return nil
	}
	return []finding.Finding{finding.New(finding.Error, finding.InstallMode, "%s no longer supports %s, so such installs of %s cannot upgrade", r.Name, strings.Join(dropped, " or "), previous.Name).
		At(r.Position("spec", "installModes")).WithEvidence(previous.Name+": "+strings.Join(previous.modes(), ", "), r.Name+": "+strings.Join(kept, ", ")).
		WithFix("keep the mode, or publish this release in a new channel that the earlier one is not in")}
}

// migrates reports whether a release may rewrite a CRD's list of stored versions, as it must after moving the objects.
func (r *Release) migrates(crd string) bool {
	return slices.ContainsFunc(r.CSV.Spec.InstallStrategy.StrategySpec.ClusterPermissions, func(p v1alpha1.StrategyDeploymentPermissions) bool {
		return slices.ContainsFunc([]string{"update", "patch"}, func(verb string) bool {
			return permission.Allows(p.Rules, permission.Need{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions/status", Verb: verb, Name: crd})
		})
	})
}

func (r *Release) storedVersions(earlier []*Release) (found []finding.Finding) {
	for _, next := range r.crds {
		reported := map[string]bool{}
		for i, release := range earlier {
			old, had := release.crd(next.Name)
			// Whether a later release does migrate is for a rehearsal to see.
			if !had || slices.ContainsFunc(earlier[i+1:], func(later *Release) bool { return later.migrates(next.Name) }) {
				continue
			}
			for _, v := range old.Spec.Versions {
				if !v.Storage || reported[v.Name] || len(next.Spec.Versions) == 0 || crdschema.Root(next.CustomResourceDefinition, v.Name).At != nil {
					continue
				}
				reported[v.Name] = true
				found = append(found, finding.New(finding.Error, finding.StoredVersion, "CRD %s drops version %s, which %s stored, so a cluster that ever ran that cannot upgrade", next.Name, v.Name, release.Name).
					At(next.object.Source.At("spec", "versions")).WithEvidence("no release since may change the CRD's status.storedVersions").
					WithFix("keep %s with served: false (+kubebuilder:unservedversion), until a release has migrated the objects and status.storedVersions", v.Name).
					OrInBundle("keep "+v.Name+" with served: false, until a release has migrated the objects and status.storedVersions"))
			}
		}
	}
	return found
}

// schemas gives warnings, unless a sample shows the loss: whether a stored object has such a value shows in a cluster.
func (r *Release) schemas(previous *Release) (found []finding.Finding) {
	for _, next := range r.crds {
		old, had := previous.crd(next.Name)
		if !had || old.CustomResourceDefinition == next.CustomResourceDefinition { // as in a bundle.Series
			continue
		}
		lost := r.lostFields(previous, next)
		if r.OnlyErrors {
			found = append(found, lost...)
			continue
		}
		changes := map[string][]crdschema.Change{}
		for _, v := range old.Spec.Versions {
			changes[v.Name] = crdschema.Compare(crdschema.Root(old.CustomResourceDefinition, v.Name), crdschema.Root(next.CustomResourceDefinition, v.Name))
		}
		for _, kind := range []struct {
			effect      crdschema.Effect
			rule        finding.Rule
			result, fix string
		}{
			{crdschema.Tightened, finding.Schema, "one stored object that does not fit stops the upgrade", "keep the schema as loose as it was, and refuse new values with a CEL rule or a webhook"},
			{crdschema.Removed, finding.Pruned, "stored objects lose data", "keep the field, and say in its description that it is deprecated"},
		} {
			if kind.effect == crdschema.Removed && len(lost) > 0 {
				found = append(found, lost...)
				continue
			}
			var all []string
			var pos finding.Position
			for _, v := range old.Spec.Versions {
				for _, c := range changes[v.Name] {
					if c.Effect != kind.effect || !v.Served || c.Effect == crdschema.Removed && strings.HasPrefix(c.Field, "status.") {
						continue
					}
					if all = append(all, fmt.Sprintf("%s (%s) %s", c.Field, v.Name, c.What)); len(all) == 1 {
						pos = r.fieldPosition(next, v.Name, c.Field, c.At)
					}
				}
			}
			if len(all) > 0 {
				f := finding.New(finding.Warning, kind.rule, "CRD %s has changed since %s so that %s: %s", next.Name, previous.Name, kind.result, all[0])
				found = append(found, WithMore(f, all).About(finding.Object{Kind: bundle.CRDKind, Name: next.Name}).At(pos).WithFix("%s", kind.fix))
			}
		}
	}
	return found
}
