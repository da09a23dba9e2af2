package plan

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/bundle/drift"
	"github.com/slipway-dev/slipway/internal/bundle/static"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/pipeline"
	"github.com/slipway-dev/slipway/internal/host/gotool"
	"github.com/slipway-dev/slipway/internal/kubeapi/permission"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project/codegen"
	"github.com/slipway-dev/slipway/internal/project/postedit"
)

// CompareWithConfig warns where a committed bundle lags config/. Broken YAML there is an error, as is
// a pipeline that fails, since the next `make bundle` would fail on it.
func (r *Release) CompareWithConfig(ctx context.Context) ([]finding.Finding, error) {
	if !r.HasSource() || r.rendered != nil || !r.Project.Has("config") {
		return nil, nil
	}
	findings, err := r.compareWithConfig(ctx)
	if invalid := finding.From(err); len(invalid) > 0 && !slices.Contains([]finding.Rule{finding.Syntax, finding.Function, finding.Script}, invalid[0].Rule) {
		return []finding.Finding{finding.New(finding.Info, finding.Stale, "the bundle was not compared with config/: %s", invalid[0].Message).At(invalid[0].Position)}, nil
	}
	return findings, err
}

func (r *Release) compareWithConfig(ctx context.Context) (_ []finding.Finding, err error) {
	rendered, err := pipeline.Render(ctx, r.Project)
	if err != nil {
		return nil, err
	}
	r.rendered = rendered
	generated, _, err := bundle.Generate(rendered.Objects, r.bundleOptions(r.shipped.Package()).Like(r.shipped))
	if err != nil {
		return nil, err
	}
	generated, err = generated.WithPostEdits(r.shipped, postedit.After(postedit.OperatorSDK, r.Project.Dir))
	if err != nil {
		return nil, err
	}
	stale, err := drift.FromConfig(r.shipped, generated)
	return append(stale, slices.DeleteFunc(rendered.Notes, func(f finding.Finding) bool { return f.Rule != finding.Function })...), err
}

// CompareWithSource warns where committed CRDs and roles lag the Go source's markers.
func (r *Release) CompareWithSource(ctx context.Context, scratch string) []finding.Finding {
	settings := r.Project.Config.Generators
	if settings.Disabled || !r.HasSource() {
		return nil
	}
	committed := r.shipped.Objects
	if r.rendered != nil {
		committed = drift.AsWritten(r.rendered.Objects)
	}
	if r.manifests != nil { // a CRD that is written by hand has no reason to be like the generator's
		committed = slices.DeleteFunc(committed, func(o manifest.Object) bool {
			return o.GetKind() == bundle.CRDKind && o.GetAnnotations()["controller-gen.kubebuilder.io/version"] == ""
		})
		committed = r.withoutCRDPatches(ctx, committed)
	}
	paths := settings.Paths
	if len(paths) == 0 {
		paths = r.markerPaths()
	}
	generated, err := codegen.Manifests(ctx, gotool.Module{Dir: r.Project.Dir, Scratch: scratch}, paths...)
	var findings []finding.Finding
	if err == nil {
		generated = drift.WithEdits(committed, generated, postedit.After(postedit.ControllerGen, r.Project.Dir))
		findings, err = drift.FromSource(committed, generated)
	}
	if dir, _ := r.Origin(); err == nil && r.manifests != nil && dir != r.Project.Path(defaultDir) {
		for i := range findings {
			findings[i].Fix = "generate the CRDs again, and bring them into " + r.Form()
		}
		findings = append(findings, r.rolesBehindMarkers(generated)...)
	}
	if err != nil && ctx.Err() == nil {
		message, _, _ := strings.Cut(err.Error(), "\n")
		return []finding.Finding{finding.New(finding.Info, finding.Stale, "the manifests were not compared with the Go source: %s", message).
			WithFix("set generators.paths in slipway.yaml, or generators.disabled")}
	}
	return findings
}

// withoutCRDPatches replaces each CRD that is as config/crd builds it by the generator's file behind that.
// A chart or an installer is often a copy of the result, and what the patches change is no drift.
func (r *Release) withoutCRDPatches(ctx context.Context, shipped []manifest.Object) []manifest.Object {
	const dir = "config/crd"
	if !r.Project.IsKustomization(dir) {
		return shipped
	}
	patched, err := r.Project.ReadObjects(ctx, []string{dir})
	if err != nil {
		return shipped // nothing that ships this way needs it to build
	}
	shipped = slices.Clone(shipped)
	for _, crd := range manifest.OfKind(patched, bundle.CRDKind) {
		i := slices.IndexFunc(shipped, func(o manifest.Object) bool { return o.String() == crd.String() })
		if i < 0 {
			continue
		}
		built := []manifest.Object{crd}
		if differences, err := drift.FromSource(shipped[i:i+1], built); err == nil && len(differences) == 0 {
			shipped[i] = drift.AsWritten(built)[0]
		}
	}
	return shipped
}

// rolesBehindMarkers warns of what the RBAC markers ask for, and the roles of a chart or an installer do not give at the same scope.
func (r *Release) rolesBehindMarkers(generated []manifest.Object) []finding.Finding {
	rulesOf := func(all []v1alpha1.StrategyDeploymentPermissions) (rules []rbacv1.PolicyRule) {
		for _, p := range all {
			rules = append(rules, p.Rules...)
		}
		return rules
	}
	strategy := r.shipped.CSV.Spec.InstallStrategy.StrategySpec
	granted := rulesOf(strategy.ClusterPermissions)
	// An operator that may not list its own kinds everywhere is installed for one namespace.
	if !slices.ContainsFunc(r.CRDs, func(crd CRD) bool {
		return permission.Allows(granted, permission.Need{Group: crd.Spec.Group, Resource: crd.Spec.Names.Plural, Verb: "list"})
	}) {
		granted = append(granted, rulesOf(strategy.Permissions)...)
	}
	roles, _ := manifest.DecodeKind[rbacv1.ClusterRole](generated, "ClusterRole") // the generator wrote them
	var missing []permission.Need
	for _, role := range roles {
		ofResources := slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return len(rule.NonResourceURLs) > 0 })
		for _, need := range permission.Expand("", ofResources) {
			// A marker that has one of the operator's kinds in another group is a slip, and no request could need it.
			isMisspelt := slices.ContainsFunc(r.CRDs, func(crd CRD) bool {
				resource, _, _ := strings.Cut(need.Resource, "/")
				return crd.Spec.Names.Plural == resource && crd.Spec.Group != need.Group && strings.Contains(need.Group, crd.Spec.Group)
			})
			if !isMisspelt && !permission.Allows(granted, need) {
				missing = append(missing, need)
			}
		}
	}
	var lines []string
	for _, m := range permission.Markers(missing) {
		lines = append(lines, strings.Join(m.Verbs, ", ")+" on "+strings.TrimSuffix(m.Resource+"."+m.Group, "."))
	}
	if len(lines) == 0 {
		return nil
	}
	f := finding.New(finding.Warning, finding.RBAC, "the roles of %s lack what the RBAC markers ask for: %s", r.Form(), lines[0])
	return []finding.Finding{static.WithMore(f, lines).At(r.RulesAt).WithFix("bring in the rules of config/rbac/role.yaml, or remove the markers that are not needed")}
}

// markerPaths are the project's own packages, by import path: "./..." would take in every
// module below it too, such as tools and examples. API modules that it splits off are among them.
func (r *Release) markerPaths() []string {
	prefix := r.Project.Module + filepath.ToSlash(strings.TrimPrefix(r.Project.Dir, r.Project.ModuleDir))
	return []string{prefix + "/..."}
}
