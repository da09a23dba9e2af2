package rehearse

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/supply"
	"github.com/slipway-dev/slipway/internal/sandbox"
)

const profileFix = "pass --profile openshift, or set install.profile in slipway.yaml"

// chooseSupplies settles what the sandbox has beside Kubernetes and OLM: what the user names, and what the files show to be needed.
//
// It is the cluster of someone who runs the earlier releases. Of the new one, only the dependencies
// count, which OLM would install. Whether it gets by without its other needs is for the upgrade to show.
func (r *rehearsal) chooseSupplies() error {
	config := r.plan.Newest().Project.Config
	r.Profile = cmp.Or(r.Profile, sandbox.Profile(config.Install.Profile))
	r.setup.namedProfile = r.Profile != ""
	r.Profile = cmp.Or(r.Profile, sandbox.Plain)
	r.report.Profile = string(r.Profile)
	for _, name := range config.Simulate {
		r.supply(supply.Need{API: supply.API(name), At: config.Source.At("simulate")})
	}

	var needs []supply.Need
	for _, rel := range r.plan.Releases {
		if rel != r.plan.Newest() {
			needs = append(needs, supply.Shown(rel.Bundle, r.setup.samples[rel])...)
		}
		dependencies, err := r.plan.Unsupplied(rel)
		if err != nil {
			return err
		}
		for _, d := range dependencies {
			if api, known := standInFor(d); known {
				needs = append(needs, supply.Need{API: api, Why: "the bundle depends on " + d.Text, At: rel.Bundle.Position()})
			}
		}
	}
	for _, need := range needs {
		if r.canSupply(need.API) {
			r.supply(need)
			if f, undeclared := r.undeclaredNeed(need); undeclared && need.Implicit {
				r.foreseen = append(r.foreseen, f)
			}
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

// has reports whether the sandbox has an API.
func (r *rehearsal) has(api supply.API) bool {
	inProfile := r.Profile == sandbox.OpenShift && (api == supply.OpenShift || api == supply.Prometheus)
	return inProfile || slices.Contains(r.setup.supplied, api)
}

// canSupply reports whether the sandbox lacks an API, and the user's settings leave it open.
func (r *rehearsal) canSupply(api supply.API) bool {
	if r.shared() || r.has(api) {
		return false
	}
	for _, crd := range manifest.OfKind(r.setup.prerequisites, bundle.CRDKind) {
		if known, _ := supply.OfGroup(supply.GroupOf(crd)); known == api {
			return false // the user brings it
		}
	}
	if api == supply.OpenShift {
		return !r.setup.namedProfile
	}
	return r.plan.Newest().Project.Config.Simulate == nil
}

// supply gives an API to the sandbox that is started next, and says so.
func (r *rehearsal) supply(need supply.Need) {
	r.setup.supplied = append(r.setup.supplied, need.API)
	r.setup.standIns = slices.Concat(r.setup.standIns, need.API.CRDs(), need.CRDs)
	note := finding.New(finding.Info, finding.Simulated, "%s", need.API.StandIn()).At(need.At)
	if need.Why != "" {
		note = note.WithEvidence("because " + need.Why).WithFix("to do without it, list what is to be simulated under simulate in slipway.yaml, or write simulate: []")
	}
	if need.API == supply.OpenShift {
		r.Profile, r.report.Profile = sandbox.OpenShift, string(sandbox.OpenShift)
		note = note.WithFix("to rehearse on plain Kubernetes, pass --profile kubernetes, or set install.profile in slipway.yaml")
	}
	r.report.Add(stageProject, note)
}

const supplyFix = "pass a bundle or a catalog that supplies it to --dependency, or list its CRDs under prerequisites in slipway.yaml"

// checkDependencies returns an obstacle if a bundle depends on something that the cluster will not have.
func (r *rehearsal) checkDependencies() error {
	for _, rel := range r.plan.Releases {
		needs, err := r.plan.Unsupplied(rel)
		if err != nil {
			return err
		}
		var unmet []string
		fix := supplyFix
		for _, need := range needs {
			if api, known := standInFor(need); !known || !r.has(api) {
				unmet, fix = append(unmet, need.Text), r.orStandIn(api, supplyFix)
			}
		}
		switch {
		case len(unmet) == 0:
		case len(r.plan.Newest().Project.Config.Prerequisites) > 0:
			r.report.Add(stageProject, finding.New(finding.Info, finding.Simulated, "the prerequisites stand in for what the bundle depends on: %s", strings.Join(unmet, ", ")))
		default:
			return obstacle(finding.New(finding.Warning, finding.OptionalAPI, "the bundle depends on %s, which nothing supplies", strings.Join(unmet, ", ")).WithFix("%s", fix))
		}
	}
	return nil
}

// orStandIn puts the setting that supplies an API before a fix, if the sandbox could have it.
func (r *rehearsal) orStandIn(api supply.API, fix string) string {
	switch {
	case api == "" || r.shared() || r.has(api):
		return fix
	case api == supply.OpenShift:
		return profileFix + "; or " + fix
	}
	return "list " + string(api) + " under simulate in slipway.yaml; or " + fix
}

// addNodes gives the sandbox the nodes that samples ask for, as copies of one that it has.
func (d *driver) addNodes(ctx context.Context) error {
	if d.shared() || len(d.setup.nodes) == 0 {
		return nil
	}
	var present corev1.NodeList
	if err := d.client.List(ctx, &present); err != nil {
		return err
	}
	model := present.Items[slices.IndexFunc(present.Items, func(n corev1.Node) bool { return n.Status.Capacity != nil })]
	for i, wanted := range d.setup.nodes {
		if slices.ContainsFunc(present.Items, func(n corev1.Node) bool {
			return n.Name == wanted.Name || wanted.Name == "" && labels.SelectorFromSet(wanted.Labels).Matches(labels.Set(n.Labels))
		}) {
			continue
		}
		name := cmp.Or(wanted.Name, "selected-"+strconv.Itoa(i))
		node := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: maps.Clone(model.Labels)}, Status: *model.Status.DeepCopy()}
		delete(node.Labels, "node-role.kubernetes.io/control-plane")
		delete(node.Labels, "node-role.kubernetes.io/master")
		node.Labels[corev1.LabelHostname] = strings.TrimRight(name[:min(len(name), 63)], "-.")
		maps.Copy(node.Labels, wanted.Labels)
		if err := d.client.Create(ctx, &node); err != nil {
			return fmt.Errorf("adding node %s: %w", name, err)
		}
		present.Items = append(present.Items, node)
		d.note(finding.New(finding.Info, finding.Simulated, "the sandbox has a node %s, since sample %s asks for it", name, wanted.Sample).At(wanted.At))
	}
	return nil
}
