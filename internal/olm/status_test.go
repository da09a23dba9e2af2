package olm_test

import (
	"testing"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/slipway-dev/slipway/internal/olm"
)

func TestAnOwnedAPIServiceWithItsDeploymentIsMet(t *testing.T) {
	got := olm.Unmet([]v1alpha1.RequirementStatus{
		{Name: "owned", Status: olm.DeploymentFound},
		{Name: "there", Status: v1alpha1.RequirementStatusReasonPresent},
		{Name: "missing", Status: v1alpha1.RequirementStatusReasonNotPresent},
	})
	if len(got) != 1 || got[0].Name != "missing" {
		t.Errorf("unmet: %v", got)
	}
}
