package static

import (
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/kubeapi/removedapi"
)

func (r *Release) removedAPIs() (found []finding.Finding) {
	for _, o := range r.Objects {
		if removal, gone := removedapi.Find(o.GetAPIVersion(), o.GetKind()); gone && !r.OpenShift().EndsBefore(removal.Release) {
			found = append(found, finding.New(finding.Error, finding.RemovedAPI, "%s is of %s, which Kubernetes %s removed", o, o.GetAPIVersion(), removal.Release).
				At(o.Source.At("apiVersion")).WithFix("%s", removal.Fix()))
		}
	}
	return found
}

// NeedsOldKubernetes returns why only the old versions of OpenShift that a bundle is published for can install it, or "".
func (r *Release) NeedsOldKubernetes() string {
	for _, o := range r.Objects {
		if removal, gone := removedapi.Find(o.GetAPIVersion(), o.GetKind()); gone && r.OpenShift().EndsBefore(removal.Release) {
			return fmt.Sprintf("it is for OpenShift %s, and has %s of %s, which Kubernetes %s removed", r.Annotations[bundle.OpenShiftKey], o, o.GetAPIVersion(), removal.Release)
		}
	}
	return ""
}

// undeclaredAPIs finds objects of kinds that are neither built in, nor the bundle's own, nor asked for.
func (r *Release) undeclaredAPIs() (found []finding.Finding) {
	if r.Annotations[bundle.OpenShiftKey] != "" || slices.ContainsFunc(r.Dependencies, func(p catalog.Property) bool { return p.Type != catalog.GVKProperty }) {
		return nil // the platform or the other operator may bring them
	}
	declared := map[schema.GroupKind]bool{}
	for _, d := range slices.Concat(r.CSV.Spec.CustomResourceDefinitions.Owned, r.CSV.Spec.CustomResourceDefinitions.Required) {
		declared[schema.GroupKind{Group: catalog.CRDAPI(d).Group, Kind: d.Kind}] = true
	}
	for _, gvk := range catalog.Values[catalog.GVK](r.Dependencies, catalog.GVKProperty) {
		declared[schema.GroupKind{Group: gvk.Group, Kind: gvk.Kind}] = true
	}
	for _, gvk := range r.CSV.Spec.NativeAPIs {
		declared[schema.GroupVersionKind(gvk).GroupKind()] = true
	}
	for _, o := range r.Objects {
		gvk := o.GroupVersionKind()
		if kind := gvk.GroupKind(); !declared[kind] && !scheme.Scheme.IsGroupRegistered(gvk.Group) && gvk.Group != "apiextensions.k8s.io" && gvk.Group != v1alpha1.GroupName {
			declared[kind] = true
			found = append(found, finding.New(finding.Warning, finding.OptionalAPI, "the bundle holds %s, so it fails to install on a cluster without %s", o, o.GetAPIVersion()).
				At(o.Source.At("kind")).WithFix("have the operator create it where the API exists, or list the API in spec.nativeAPIs or metadata/dependencies.yaml"))
		}
	}
	return found
}

// clusterScoped are the built-in resources that a Role cannot grant. A Role does reach its own Namespace.
var clusterScoped = strings.Fields(`nodes persistentvolumes storageclasses.storage.k8s.io csidrivers.storage.k8s.io csinodes.storage.k8s.io volumeattachments.storage.k8s.io
	customresourcedefinitions.apiextensions.k8s.io apiservices.apiregistration.k8s.io clusterrolebindings.rbac.authorization.k8s.io priorityclasses.scheduling.k8s.io
	mutatingwebhookconfigurations.admissionregistration.k8s.io validatingwebhookconfigurations.admissionregistration.k8s.io ingressclasses.networking.k8s.io
	runtimeclasses.node.k8s.io certificatesigningrequests.certificates.k8s.io tokenreviews.authentication.k8s.io subjectaccessreviews.authorization.k8s.io`)

// misplacedRules finds cluster-wide resources under permissions, which OLM makes a Role of in every mode but AllNamespaces.
func (r *Release) misplacedRules() (found []finding.Finding) {
	modes := slices.DeleteFunc(r.modes(), func(mode string) bool { return mode == string(v1alpha1.InstallModeTypeAllNamespaces) })
	scoped := slices.Clone(clusterScoped)
	for _, d := range r.crds {
		if d.Spec.Scope == "Cluster" {
			scoped = append(scoped, d.Name)
		}
	}
	strategy := r.CSV.Spec.InstallStrategy.StrategySpec
	for i, p := range strategy.Permissions {
		lost := slices.DeleteFunc(slices.Clone(scoped), func(resource string) bool {
			return !names(p, resource, false) || slices.ContainsFunc(strategy.ClusterPermissions, func(c v1alpha1.StrategyDeploymentPermissions) bool {
				return c.ServiceAccountName == p.ServiceAccountName && names(c, resource, true)
			})
		})
		if len(lost) > 0 && len(modes) > 0 {
			found = append(found, finding.New(finding.Warning, finding.RBAC, "in install mode %s, ServiceAccount %s gets no access to %s: a Role cannot grant what is in no namespace", modes[0], p.ServiceAccountName, strings.Join(lost, ", ")).
				At(r.Position("spec", "install", "spec", "permissions", fmt.Sprint(i))).WithFix("move those rules to a ClusterRole, which becomes clusterPermissions"))
		}
	}
	return found
}

// names reports whether a rule is about a resource, by its name or, if that counts, by a wildcard.
func names(p v1alpha1.StrategyDeploymentPermissions, resource string, wildcards bool) bool {
	wanted := schema.ParseGroupResource(resource)
	has := func(list []string, name string) bool {
		return slices.Contains(list, name) || wildcards && slices.Contains(list, "*")
	}
	for _, rule := range p.Rules {
		if has(rule.APIGroups, wanted.Group) && has(rule.Resources, wanted.Resource) {
			return true
		}
	}
	return false
}
