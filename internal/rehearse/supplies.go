package rehearse

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/rehearse/supply"
	"github.com/slipway-dev/slipway/internal/sandbox"
)

// supplies are what a sandbox has beside Kubernetes and the installer.
type supplies struct {
	apis supply.APIs
	// crds are the stand-ins for those.
	crds []manifest.Object
	// isProfileNamed is set if the user chose the sandbox's profile.
	isProfileNamed bool
}

// chooseSupplies settles them: what the user names, and what the files show to be needed.
//
// The sandbox is the cluster of someone who runs the earlier releases. Of the new one, only the dependencies
// count, which OLM would install. Whether it gets by without its other needs is for the upgrade to show.
func (r *rehearsal) chooseSupplies() error {
	config := r.plan.Newest().Project.Config
	r.Profile = cmp.Or(r.Profile, sandbox.Profile(config.Install.Profile))
	r.supplies.isProfileNamed = r.Profile != ""
	r.Profile = cmp.Or(r.Profile, sandbox.Plain)
	r.report.Profile = string(r.Profile)
	if r.Profile == sandbox.OpenShift {
		r.supplies.apis = supply.APIs{supply.OpenShift}
	}
	for _, name := range config.Simulate {
		r.supply(supply.Need{API: supply.API(name), At: config.Source.At("simulate")})
	}

	var needs []supply.Need
	for _, release := range r.plan.Releases {
		if release != r.plan.Newest() {
			needs = append(needs, supply.Shown(release, release.Samples)...)
		}
		if r.plan.Via == plan.OLMv1 && len(release.Webhooks) > 0 {
			needs = append(needs, supply.Need{API: supply.CertManager, Why: "OLM v1 has it issue the webhooks' certificates", At: release.WebhooksAt})
		}
		if release == r.plan.Newest() && release.Chart != nil {
			needs = append(needs, supply.ShownByVariants(release)...)
		}
		dependencies, err := r.plan.Unsupplied(release)
		if err != nil {
			return err
		}
		for _, d := range dependencies {
			if api, known := standInFor(d); known {
				needs = append(needs, supply.Need{API: api, Why: "the bundle depends on " + d.Text, At: release.At})
			}
		}
	}
	for _, need := range needs {
		if !r.canSupply(need.API) {
			continue
		}
		r.supply(need)
		if f, undeclared := r.undeclaredNeed(need); undeclared && need.Implicit {
			r.foreseen = append(r.foreseen, f)
		}
	}
	return nil
}

func standInFor(d plan.Need) (supply.API, bool) {
	if d.Package != "" {
		return supply.OfPackage(d.Package)
	}
	return supply.OfGroup(d.Group)
}

// canSupply reports whether the sandbox lacks an API, and the user's settings leave it open.
func (r *rehearsal) canSupply(api supply.API) bool {
	if r.shared() || r.supplies.apis.Has(api) {
		return false
	}
	for _, crd := range manifest.OfKind(r.plan.Settings.Prerequisites, bundle.CRDKind) {
		if known, _ := supply.OfGroup(supply.GroupOf(crd)); known == api {
			return false // the user brings it
		}
	}
	if api == supply.OpenShift {
		return !r.supplies.isProfileNamed
	}
	return r.plan.Newest().Project.Config.Simulate == nil
}

// supply gives an API to the sandboxes that are started next, and says so.
func (r *rehearsal) supply(need supply.Need) {
	r.supplies.apis = append(r.supplies.apis, need.API)
	r.supplies.crds = slices.Concat(r.supplies.crds, need.API.CRDs(), need.CRDs)
	note := finding.New(finding.Info, finding.Simulated, "%s", need.API.StandIn()).At(need.At)
	if need.Why != "" {
		note = note.WithEvidence("because " + need.Why).WithFix("to do without it, list what is to be simulated under simulate in slipway.yaml, or write simulate: []")
	}
	if need.API == supply.OpenShift {
		r.Profile, r.report.Profile = sandbox.OpenShift, string(sandbox.OpenShift)
		note = note.WithFix("to rehearse on plain Kubernetes, pass --profile kubernetes, or set install.profile in slipway.yaml")
	}
	r.report.Add(report.StageProject, note)
}

// checkDependencies returns an obstacle if a bundle depends on something that the cluster will not have.
func (r *rehearsal) checkDependencies() error {
	if r.plan.Via != plan.OLM { // which alone installs dependencies
		return nil
	}
	for _, release := range r.plan.Releases {
		needs, err := r.plan.Unsupplied(release)
		if err != nil {
			return err
		}
		var unmet []string
		var standIn supply.API
		for _, need := range needs {
			if api, known := standInFor(need); !known || !r.supplies.apis.Has(api) {
				unmet = append(unmet, need.Text)
				standIn = cmp.Or(api, standIn)
			}
		}
		if len(unmet) == 0 {
			continue
		}
		list := strings.Join(unmet, ", ")
		if len(r.plan.Newest().Project.Config.Prerequisites) > 0 {
			r.report.Add(report.StageProject, finding.New(finding.Info, finding.Simulated, "the prerequisites stand in for what the bundle depends on: %s", list))
			continue
		}
		fix := check.SupplyFix
		if !r.shared() {
			fix = r.supplies.apis.OrStandIn(standIn, fix)
		}
		return check.Blocked(finding.New(finding.Warning, finding.OptionalAPI, "the bundle depends on %s, which nothing supplies", list).
			Needing(finding.UnmetDependency, finding.Object{Group: standIn.Group()}).WithFix("%s", fix))
	}
	return nil
}

// undeclaredNeed is the warning for a need that the new release's bundle does not declare. Plain manifests have no way to declare one.
func (r *rehearsal) undeclaredNeed(need supply.Need) (f finding.Finding, undeclared bool) {
	newest := r.plan.Newest()
	// A kind that the profile lacks is still OpenShift's.
	api := need.API
	if known, ok := supply.OfGroup(string(api)); ok {
		api = known
	}
	declared := r.plan.Via != plan.OLM ||
		slices.ContainsFunc(supply.Shown(newest, nil), func(n supply.Need) bool { return n.API == api && !n.Implicit }) ||
		slices.ContainsFunc(newest.Bundle.CSV.Spec.NativeAPIs, func(native metav1.GroupVersionKind) bool { return native.Group == string(api) })
	fix := "use the API only where the cluster serves it, or list it in spec.nativeAPIs or metadata/dependencies.yaml"
	if api == supply.OpenShift {
		fix = "use OpenShift's features only where they exist, or name its versions under " + plan.OpenShiftVersions + " in metadata/annotations.yaml"
	}
	f = finding.New(finding.Warning, finding.OptionalAPI, "the operator needs %s, which its bundle does not declare", api.Title())
	return f.About(finding.Object{Group: api.Group()}).At(newest.At).WithEvidence(need.Why).WithFix("%s", fix), !declared
}
