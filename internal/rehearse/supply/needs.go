package supply

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
)

const (
	maxVersionProperty    = "olm.maxOpenShiftVersion"
	servingCertAnnotation = ".openshift.io/serving-cert-secret-name"
)

// Need is an API that a release needs, and what shows that.
type Need struct {
	API API
	// Why is a clause.
	Why string
	At  finding.Position
	// CRDs are the stand-in for an API that slipway does not know.
	CRDs []manifest.Object
	// Implicit is set when the bundle neither declares the need nor holds an object of the API, so that nothing else warns of it.
	Implicit bool
}

// Shown returns the needs that a release's files and samples put beyond doubt. Its dependencies are apart.
func Shown(r *plan.Release, samples []manifest.Object) (needs []Need) {
	b := r.Bundle
	if at, found := openShiftVersions(b); found {
		needs = append(needs, Need{API: OpenShift, Why: "the bundle names OpenShift versions", At: at})
	}
	add := func(group, why string, at finding.Position) {
		if api, known := OfGroup(group); known && !owns(b, group) {
			needs = append(needs, Need{API: api, Why: why, At: at})
		}
	}
	for _, native := range b.CSV.Spec.NativeAPIs {
		add(native.Group, "the bundle lists "+native.Kind+" under nativeAPIs", b.Position("spec", "nativeAPIs"))
	}
	for _, o := range r.Objects {
		add(o.GroupVersionKind().Group, "the release holds "+o.String(), o.Source.At("kind"))
		for key, secret := range o.GetAnnotations() {
			if strings.HasSuffix(key, servingCertAnnotation) && mounts(b, secret) {
				why := "a Deployment mounts Secret " + secret + ", which OpenShift's service CA makes"
				needs = append(needs, Need{API: OpenShift, Why: why, At: o.Source.At("metadata", "annotations"), Implicit: true})
			}
		}
	}
	for _, o := range samples {
		add(o.GroupVersionKind().Group, "there is a sample of kind "+o.GetKind(), o.Source.At("kind"))
	}
	return needs
}

// ShownByVariants returns the needs that only a chart's further files of values have.
func ShownByVariants(r *plan.Release) (needs []Need) {
	for _, variant := range r.Chart.Variants {
		for _, o := range variant.Objects {
			group := o.GroupVersionKind().Group
			if api, known := OfGroup(group); known && api != OpenShift && !owns(r.Bundle, group) && len(manifest.OfKind(r.Objects, o.GetKind())) == 0 {
				needs = append(needs, Need{API: api, Why: "with " + variant.Name + ", the chart holds " + o.String(), At: o.Source.At("kind")})
			}
		}
	}
	return needs
}

func openShiftVersions(b *bundle.Bundle) (finding.Position, bool) {
	if b.Annotations[plan.OpenShiftVersions] != "" {
		return b.AnnotationPosition(plan.OpenShiftVersions), true
	}
	for i, p := range b.Properties {
		if p.Type == maxVersionProperty {
			return b.PropertyPosition(i), true
		}
	}
	return b.Position("metadata", "annotations", "olm.properties"), strings.Contains(b.CSV.Annotations["olm.properties"], maxVersionProperty)
}

// owns reports whether the bundle itself brings CRDs of a group.
func owns(b *bundle.Bundle, group string) bool {
	return slices.ContainsFunc(manifest.OfKind(b.Objects, bundle.CRDKind), func(crd manifest.Object) bool { return GroupOf(crd) == group })
}

// GroupOf returns the API group of a CRD.
func GroupOf(crd manifest.Object) string {
	_, group, _ := strings.Cut(crd.GetName(), ".")
	return group
}

func mounts(b *bundle.Bundle, secret string) bool {
	for _, deployment := range b.Deployments() {
		for _, volume := range deployment.Spec.Template.Spec.Volumes {
			if s := volume.Secret; s != nil && s.SecretName == secret && (s.Optional == nil || !*s.Optional) {
				return true
			}
		}
	}
	return false
}

// Granted returns the APIs on which the bundle gives its operator permissions. It may need them, or use them only where they exist.
func Granted(b *bundle.Bundle) (apis []API) {
	for _, rule := range rulesOf(b) {
		for _, group := range rule.APIGroups {
			if api, known := OfGroup(group); known && !owns(b, group) && !slices.Contains(apis, api) {
				apis = append(apis, api)
			}
		}
	}
	return apis
}

func rulesOf(b *bundle.Bundle) (rules []rbacv1.PolicyRule) {
	strategy := b.CSV.Spec.InstallStrategy.StrategySpec
	for _, permissions := range slices.Concat(strategy.ClusterPermissions, strategy.Permissions) {
		rules = append(rules, permissions.Rules...)
	}
	return rules
}
