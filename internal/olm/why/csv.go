package why

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/slipway-dev/slipway/internal/olm"
)

// installing explains a CSV that does not run, or whose predecessor has not gone.
func (in *inquiry) installing() *Diagnosis {
	csv, old := in.csv, in.old
	if csv == nil {
		return nil
	}
	if d := in.refused(csv); d != nil {
		return d
	}
	if old != nil && csv.Status.Phase == v1alpha1.CSVPhasePending && old.Status.Phase != v1alpha1.CSVPhaseSucceeded && old.Status.Phase != v1alpha1.CSVPhaseReplacing {
		if d := in.unhealthy(old); d != nil {
			d.Message = fmt.Sprintf("the upgrade to %s cannot start while the old version is unwell: %s", csv.Name, d.Message)
			return d
		}
	}
	if d := in.unhealthy(csv); d != nil {
		return d
	}
	if old != nil {
		return progressing("%s runs, and OLM is about to remove %s", csv.Name, old.Name)
	}
	return nil
}

// unhealthy returns nil for a CSV that has Succeeded and whose pods run.
func (in *inquiry) unhealthy(csv *v1alpha1.ClusterServiceVersion) *Diagnosis {
	if d := in.workloads(csv); d != nil {
		return d
	}
	switch status := csv.Status; {
	case status.Phase == v1alpha1.CSVPhaseSucceeded:
		return nil
	case status.Reason == v1alpha1.CSVReasonInstallCheckFailed:
		return in.startOver(stuck(NotReady, "%s did not become ready in time: %s", csv.Name, status.Message), "if nothing in the cluster can cure that, release a version that starts")
	default:
		return progressing("%s is %s: %s", csv.Name, cmp.Or(status.Phase, "new"), cmp.Or(status.Message, "OLM has not yet looked at it"))
	}
}

var deploymentInError = regexp.MustCompile(`Deployment\.apps "([^"]+)"`)

// refused explains a CSV whose Deployments OLM does not write.
func (in *inquiry) refused(csv *v1alpha1.ClusterServiceVersion) *Diagnosis {
	status, since := csv.Status, csv.CreationTimestamp.Time
	if d := in.installMode(csv); d != nil {
		return d
	}
	if status.Reason == v1alpha1.CSVReasonOperatorConditionNotUpgradeable {
		override := `'{"spec":{"overrides":[{"type":"Upgradeable","status":"True","reason":"Override","message":"allowed by hand"}]}}'`
		return in.after(since, moment, stuck(NotUpgradeable, "%s holds back its upgrade to %s: %s", csv.Spec.Replaces, csv.Name, status.Message).
			fix("wait until the operator allows it, or overrule it", in.kubectl("patch operatorcondition", csv.Spec.Replaces, "--type merge -p", override)))
	}
	if unmet := unmetRequirements(status); status.Reason == v1alpha1.CSVReasonRequirementsNotMet && unmet != nil {
		grace := while // for the plan's objects to reach OLM's caches
		if slices.ContainsFunc(unmet, func(text string) bool { return strings.HasPrefix(text, v1alpha1.ClusterServiceVersionKind) }) {
			grace = 0 // its minKubeVersion
		}
		return in.after(since, grace, stuck(Requirements, "%s waits for what the cluster lacks: %s", csv.Name, strings.Join(unmet, "; ")).fix("supply that, and OLM goes on by itself"))
	}
	present := v1alpha1.ClusterServiceVersionCondition{Phase: status.Phase, Reason: status.Reason, Message: status.Message}
	failure, failed := olm.LastFailure(append(slices.Clone(status.Conditions), present))
	if !failed {
		return nil
	}
	d := stuck(CSVFailed, "%s fails with %s: %s", csv.Name, failure.Reason, failure.Message).saying(failure.Message)
	switch m := deploymentInError.FindStringSubmatch(failure.Message); failure.Reason {
	case v1alpha1.CSVReasonComponentFailed:
		if m != nil && strings.Contains(failure.Message, "spec.selector") && strings.Contains(failure.Message, "immutable") {
			return stuck(Selector, "%s changes the selector of Deployment %s, which cannot be changed, so OLM tries for ever while the old pods run on", csv.Name, m[1]).
				fix("delete the Deployment, and OLM makes the new one; a release should keep the selector or rename the Deployment", in.kubectl("delete deployment", m[1])).saying(failure.Message)
		}
		return in.after(since, while, in.startOver(d, "unless the cause is in the cluster, release a corrected bundle"))
	case v1alpha1.CSVReasonComponentFailedNoRetry:
		return d.fix("grant the OperatorGroup's ServiceAccount that permission, and OLM tries again")
	case v1alpha1.CSVReasonOwnerConflict, v1alpha1.CSVReasonInterOperatorGroupOwnerConflict, v1alpha1.CSVReasonCannotModifyStaticOperatorGroupProvidedAPIs:
		return in.after(since, moment, d.fix("only one operator may provide an API to a namespace: uninstall the other, or give the OperatorGroups targets that do not overlap", "kubectl get clusterserviceversions -A -l '!olm.copiedFrom'"))
	case v1alpha1.CSVReasonNoTargetNamespaces:
		return in.after(since, moment, d.fix("label a namespace to match the selector of OperatorGroup "+in.Groups[0].Name+", or change the selector"))
	case v1alpha1.CSVReasonInvalidInstallModes, v1alpha1.CSVReasonInvalidStrategy, v1alpha1.CSVReasonInvalidWebhookDescription:
		return in.startOver(d, "release a corrected bundle; `slipway bundle validate` finds this fault")
	}
	return nil // its group has been put right, or its pods say more
}

func unmetRequirements(status v1alpha1.ClusterServiceVersionStatus) (unmet []string) {
	for _, r := range olm.Unmet(status.RequirementStatus) {
		name := strings.TrimSpace(r.Kind + " " + r.Name)
		if r.Name == "" {
			name = fmt.Sprintf("API %s/%s %s", r.Group, r.Version, r.Kind)
		}
		unmet = append(unmet, fmt.Sprintf("%s (%s)", name, strings.TrimSuffix(string(r.Status)+": "+r.Message, ": ")))
	}
	return unmet
}
