package olm

import (
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
)

// IsConnected reports whether OLM is connected to a catalog.
func IsConnected(source *v1alpha1.CatalogSource) bool {
	state := source.Status.GRPCConnectionState
	return state != nil && state.LastObservedState == "READY"
}

// LastFailure looks back through a CSV's history, because one that cannot be installed goes round
// through Pending and InstallReady. A start from RequirementsUnknown means that the cause has gone.
func LastFailure(history []v1alpha1.ClusterServiceVersionCondition) (v1alpha1.ClusterServiceVersionCondition, bool) {
	for _, c := range slices.Backward(history) {
		if c.Phase == v1alpha1.CSVPhaseFailed {
			return c, true
		}
		if c.Phase != v1alpha1.CSVPhasePending && c.Phase != v1alpha1.CSVPhaseInstallReady || c.Reason == v1alpha1.CSVReasonRequirementsUnknown {
			break
		}
	}
	return v1alpha1.ClusterServiceVersionCondition{}, false
}

// DeploymentFound is as good as Present, for an APIService that the CSV owns.
const DeploymentFound v1alpha1.StatusReason = "DeploymentFound"

// Unmet returns the requirements that keep a CSV from installing.
func Unmet(all []v1alpha1.RequirementStatus) []v1alpha1.RequirementStatus {
	return slices.DeleteFunc(slices.Clone(all), func(r v1alpha1.RequirementStatus) bool {
		return r.Status == v1alpha1.RequirementStatusReasonPresent || r.Status == DeploymentFound
	})
}
