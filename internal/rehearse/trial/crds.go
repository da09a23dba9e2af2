package trial

import (
	"context"
	"fmt"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
)

// youngCRD is how long the API server sleeps two seconds before each create of a new CRD's objects, for the sake of its peers.
const youngCRD = 5 * time.Second

// ageCRDs backdates the moment at which the release's CRDs were established. A sandbox's API server has no peers to wait for.
// The sandbox's OLM v0 does this by itself.
func (s *Session) ageCRDs(ctx context.Context) {
	if !s.cluster.Sandbox || s.Plan.Via == plan.OLM || time.Since(s.since) > youngCRD {
		return
	}
	for _, crd := range s.release.CRDs {
		hasSample := len(manifest.OfKind(s.release.Samples, crd.Spec.Names.Kind)) > 0
		live := &apiextensionsv1.CustomResourceDefinition{}
		if !hasSample || s.client.Get(ctx, client.ObjectKey{Name: crd.Name}, live) != nil {
			continue
		}
		i := slices.IndexFunc(live.Status.Conditions, func(c apiextensionsv1.CustomResourceDefinitionCondition) bool {
			return c.Type == apiextensionsv1.Established && time.Since(c.LastTransitionTime.Time) < youngCRD
		})
		if i >= 0 {
			earlier := time.Now().Add(-time.Minute).UTC().Format(time.RFC3339)
			patch := fmt.Appendf(nil, `[{"op":"replace","path":"/status/conditions/%d/lastTransitionTime","value":%q}]`, i, earlier)
			_ = s.client.Status().Patch(ctx, live, client.RawPatch(types.JSONPatchType, patch)) // it only saves time
		}
	}
}
