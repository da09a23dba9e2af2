package conformance

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// lag names work that OLM has yet to get to, so that no snapshot is recorded halfway.
// A busy upstream can be still for longer than a snapshot is held.
func (r *run) lag() string {
	for kind, lags := range map[string]func(*unstructured.Unstructured) bool{
		"InstallPlan": planLags, "ClusterServiceVersion": r.csvLags, "Subscription": r.subscriptionLags,
	} {
		for _, o := range r.own(kind) {
			if lags(o) {
				return "OLM has not finished with " + kind + " " + o.GetName()
			}
		}
	}
	return ""
}

func planLags(plan *unstructured.Unstructured) bool {
	phase := at(plan.Object, "status.phase")
	return phase == nil || phase == "Installing"
}

func (r *run) csvLags(csv *unstructured.Unstructured) bool {
	phase, reason := at(csv.Object, "status.phase"), at(csv.Object, "status.reason")
	if from := csv.GetLabels()[copiedFromLabel]; from != "" {
		return !r.some("ClusterServiceVersion/"+from+"/"+csv.GetName(), fields{"status.phase": phase})
	}
	available := r.some("Deployment/"+csv.GetNamespace()+"/*", fields{"metadata.labels.olm.owner": csv.GetName(), "status.availableReplicas": 1})
	return phase == "Succeeded" && r.lacksRoles(csv) || slices.Contains([]any{nil, "InstallReady", "Deleting"}, phase) ||
		slices.Contains([]any{"RequirementsUnknown", "NeedsReinstall"}, reason) ||
		phase == "Installing" && (available || reason != "InstallWaiting")
}

// lacksRoles reports whether a CSV's CRDs lack the roles that upstream adds on a later look at it.
func (r *run) lacksRoles(csv *unstructured.Unstructured) bool {
	owned, _ := at(csv.Object, "spec.customresourcedefinitions.owned").([]any)
	return slices.ContainsFunc(owned, func(crd any) bool {
		return !r.some(fmt.Sprint("ClusterRole/", at(crd, "name"), "-", at(crd, "version"), "-crdview"), nil)
	})
}

func (r *run) subscriptionLags(sub *unstructured.Unstructured) bool {
	has := func(condition fields) bool {
		return mismatch(sub.Object, fields{"status.conditions": []any{condition}}) == ""
	}
	csvs, current := "ClusterServiceVersion/"+sub.GetNamespace()+"/", at(sub.Object, "status.currentCSV")
	exists, latest := r.some(fmt.Sprint(csvs, current), nil), at(sub.Object, "status.state") == "AtLatestKnown"
	plan := fmt.Sprint("InstallPlan/", sub.GetNamespace(), "/", at(sub.Object, "status.installPlanRef.name"))
	unapproved := r.some(plan, fields{"status.phase": "RequiresApproval"})

	behindCSV := exists && at(sub.Object, "status.installedCSV") != current || latest && !exists
	behindCatalogs := !has(fields{"type": "CatalogSourcesUnhealthy"}) || has(fields{"status": "False", "reason": "CatalogSources*"})
	behindPlan := has(fields{"type": "InstallPlanPending"}) != unapproved || unapproved && !has(fields{"reason": "RequiresApproval"})
	unresolved := has(fields{"type": "BundleUnpacking"}) && !has(fields{"type": "ResolutionFailed"}) ||
		has(fields{"message": "*not referenced by a subscription*"}) && len(r.find(csvs+"*")) == 1
	return behindCSV || behindCatalogs || behindPlan || latest && unresolved
}

func (r *run) some(ref string, want fields) bool {
	return slices.ContainsFunc(r.find(ref), func(o *unstructured.Unstructured) bool { return mismatch(o.Object, want) == "" })
}
