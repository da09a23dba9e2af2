package rehearse

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/rehearse/supply"
)

// missingAPI decides whose fault it is that the operator stops for want of an API.
func (d *driver) missingAPI(api check.API, evidence string) error {
	r := d.step.release
	if f, removed := check.Removed(check.Subject{InSource: d.inSource}, api); removed {
		return fault(f.WithEvidence(evidence))
	}
	if f, own := unshippedCRD(r, api); own {
		f.Severity = finding.Error
		return fault(f.WithEvidence(f.Evidence, evidence))
	}
	standIn, _ := supply.OfGroup(api.Group)
	if d.isNewNeed() {
		at := d.inSource(`"` + api.Kind + `"`)
		if i := slices.IndexFunc(r.Bundle.Objects, func(o manifest.Object) bool { return o.GetKind() == api.Kind }); i >= 0 {
			at = r.Bundle.Objects[i].Source.At("kind")
		}
		return fault(finding.New(finding.Error, finding.OptionalAPI, "%s needs %s, which %s did not, so it stops on a cluster where that release works", r, api, d.ran).
			At(at).WithEvidence(evidence).WithFix("use the API only where the cluster serves it, or list it in metadata/dependencies.yaml so that OLM installs it first"))
	}
	return &hindrance{
		Finding: finding.New(finding.Warning, finding.OptionalAPI, "the operator needs %s, which the cluster does not serve", api).
			WithEvidence(evidence).WithFix("%s", d.orStandIn(standIn, "list its CRD under prerequisites in slipway.yaml")),
		lacks: api,
	}
}

// isNewNeed reports whether another release has worked on this cluster, in this install mode.
func (d *driver) isNewNeed() bool {
	return d.ran != nil && d.ran != d.step.release && !d.plan.SameSource && d.step.name != stageInstallMode
}

// unshippedCRD returns the warning for a kind that the project defines and its bundle lacks.
func unshippedCRD(r *plan.Release, api check.API) (finding.Finding, bool) {
	for _, crd := range r.UnshippedCRDs() {
		if crd.Group == api.Group && (api.Kind == "" || api.Kind == crd.Kind) {
			return crd.Finding, true
		}
	}
	return finding.Finding{}, false
}

// mayCreateCRDs reports whether an API that the operator misses may be one that it is about to install.
func mayCreateCRDs(r *plan.Release) bool {
	for _, need := range granted(r) {
		if slices.Contains([]string{crdResource.Resource, "*"}, need.Resource) && slices.Contains([]string{"create", "patch", "*"}, need.Verb) &&
			slices.Contains([]string{crdResource.Group, "*"}, need.Group) {
			return true
		}
	}
	return false
}

// serves reports whether the cluster has an API by now.
func (d *driver) serves(api check.API) bool {
	if api.Kind != "" {
		_, err := d.client.RESTMapper().RESTMapping(api.GroupKind(), strings.Fields(api.Version)...) // any version, if none is known
		return err == nil
	}
	for key := range d.recorder.Snapshot().Objects {
		if key.GroupResource == crdResource && strings.HasSuffix(key.Name, "."+api.Group) {
			return true
		}
	}
	return false
}

// rerun asks for a new sandbox that has further APIs. Only a run can tell that an operator needs one which its files merely allow it to use.
type rerun struct{ needs []supply.Need }

func (*rerun) Error() string { return "the sandbox lacks an API that it can supply" }

// maxSupplied bounds the runs of an operator that misses one API after another.
const maxSupplied = 8

// symptom is something that holds the operator up.
type symptom struct {
	summary string
	// words are the operator's own about it, and lacks the API that it asked for in vain, if any.
	words string
	lacks check.API
}

// symptoms returns what held up the stage that ended with err. Of a release that others came before, only a missing API counts.
func (d *driver) symptoms(err error) (all []symptom) {
	if hindered, ok := errors.AsType[*hindrance](err); ok && !hindered.lacks.Empty() {
		return []symptom{{summary: hindered.Message, lacks: hindered.lacks}}
	}
	if d.step.release != d.plan.Releases[0] || d.simulated {
		return nil
	}
	if faults := finding.From(err); faults != nil {
		if !slices.Contains([]finding.Rule{finding.Crash, finding.Panic, finding.NotReady, finding.NotReconciled}, faults[0].Rule) {
			return nil
		}
		all = append(all, symptom{summary: faults[0].Message, words: check.Complaints(d.subject(d.recorder.Snapshot()).Operator)})
	}
	for _, s := range d.report.Samples {
		if s.Outcome != report.Reconciled {
			lacks, _ := check.UnmatchedAPI(s.Detail)
			if lacks.Kind == s.Kind { // it is the sample that names the API, and not the operator
				lacks = check.API{}
			}
			all = append(all, symptom{summary: fmt.Sprintf("%s %s is %s: %s", s.Kind, s.Name, s.Outcome, s.Detail), words: s.Detail, lacks: lacks})
		}
	}
	return all
}

// rerunFor returns a rerun if the stage that ended with err was held up, and an API that can be supplied may be why.
func (d *driver) rerunFor(ctx context.Context, err error) error {
	if d.shared() || len(d.setup.supplied) >= maxSupplied {
		return nil
	}
	next := &rerun{}
	add := func(need supply.Need, s symptom) {
		need.Why = "in a run without it, " + s.summary
		if d.canSupply(need.API) && !slices.ContainsFunc(next.needs, func(other supply.Need) bool { return other.API == need.API }) {
			next.needs = append(next.needs, need)
		}
	}
	// What the operator says of its trouble narrows the choice. If it says nothing, all that it may use is tried.
	isSilent := d.progress() < 2 && check.Tail(d.subject(d.recorder.Snapshot()).Operator) == ""
	for _, s := range d.symptoms(err) {
		if known, ok := supply.OfGroup(s.lacks.Group); ok && !d.has(known) {
			add(supply.Need{API: known}, s)
		} else if need, ok := d.foreignAPI(ctx, s.lacks); ok {
			add(need, s)
		}
		for _, api := range supply.Granted(d.step.release.Bundle) {
			if isSilent || api.MentionedIn(s.words) {
				add(supply.Need{API: api}, s)
			}
		}
	}
	if len(next.needs) == 0 {
		return nil
	}
	return next
}

// foreignAPI returns a stand-in for an API of another project.
func (d *driver) foreignAPI(ctx context.Context, api check.API) (supply.Need, bool) {
	r := d.step.release
	_, isOwn := unshippedCRD(r, api)
	if api.Group == "" || isOwn || slices.Contains(d.setup.groups(), api.Group) {
		return supply.Need{}, false
	}
	var packages []string
	if r.HasSource() {
		packages, _ = d.Builder.Packages(ctx, r.Manager) // without them, the kind that it asked for may still be known
	}
	return supply.Foreign(api.GroupVersionKind, packages, r.Bundle)
}

// progress measures how far the first release has come: 1 once it runs, and 1 more for each sample that it has reconciled.
func (r *rehearsal) progress() (n int) {
	for _, s := range r.report.Stages {
		if s.Name == stageInstall && s.Status == report.Passed {
			n++
		}
	}
	for _, s := range r.report.Samples {
		if s.Stage == stageSamples && s.Outcome == report.Reconciled {
			n++
		}
	}
	return n
}

// undeclaredNeed is the warning for a need that the new release's bundle does not declare.
func (r *rehearsal) undeclaredNeed(need supply.Need) (f finding.Finding, undeclared bool) {
	newest := r.plan.Newest()
	// A kind that the profile lacks is still OpenShift's.
	api := need.API
	if known, ok := supply.OfGroup(string(api)); ok {
		api = known
	}
	declared := slices.ContainsFunc(supply.Shown(newest.Bundle, nil), func(n supply.Need) bool { return n.API == api && !n.Implicit }) ||
		slices.ContainsFunc(newest.Bundle.CSV.Spec.NativeAPIs, func(native metav1.GroupVersionKind) bool { return native.Group == string(api) })
	fix := "use the API only where the cluster serves it, or list it in spec.nativeAPIs or metadata/dependencies.yaml"
	if api == supply.OpenShift {
		fix = "use OpenShift's features only where they exist, or name its versions under " + supply.VersionsAnnotation + " in metadata/annotations.yaml"
	}
	f = finding.New(finding.Warning, finding.OptionalAPI, "the operator needs %s, which its bundle does not declare", api.Title())
	return f.At(newest.Bundle.Position()).WithEvidence(need.Why).WithFix("%s", fix), !declared
}

// apiOfKind returns the API of a bundle's objects of a kind.
func apiOfKind(b *bundle.Bundle, kind string) check.API {
	if objects := manifest.OfKind(b.Objects, kind); len(objects) > 0 {
		return check.API{GroupVersionKind: objects[0].GroupVersionKind()}
	}
	return check.API{GroupVersionKind: schema.GroupVersionKind{Kind: kind}}
}

// apiOfRequirement returns the API behind a requirement of a CSV: a CRD, an APIService, or one of nativeAPIs.
func apiOfRequirement(b *bundle.Bundle, unmet v1alpha1.RequirementStatus) check.API {
	first, rest, _ := strings.Cut(unmet.Name, ".")
	switch unmet.Kind {
	case apiServiceKind.Kind:
		return check.API{GroupVersionKind: schema.GroupVersionKind{Group: rest, Version: first}}
	case bundle.CRDKind:
		for _, required := range b.CSV.Spec.CustomResourceDefinitions.Required {
			if required.Name == unmet.Name {
				return check.API{GroupVersionKind: schema.GroupVersionKind{Group: rest, Version: required.Version, Kind: required.Kind}}
			}
		}
	}
	return check.API{GroupVersionKind: schema.GroupVersionKind{Group: unmet.Group, Version: unmet.Version, Kind: unmet.Kind}}
}
