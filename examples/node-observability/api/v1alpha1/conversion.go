package v1alpha1

import (
	"encoding/json"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/conversion"

	"github.com/slipway-dev/slipway/examples/node-observability/api/v1alpha2"
)

// selectorAnnotation carries the selector through this version. Without it, an old client that
// saved a resource would widen that to every worker, and reboot them all.
const selectorAnnotation = "nodeobservability.olm.openshift.io/node-selector"

func everyWorker() map[string]string { return map[string]string{"node-role.kubernetes.io/worker": ""} }

// ConvertTo converts to the stored version.
func (c *NodeObservabilityMachineConfig) ConvertTo(hub conversion.Hub) error {
	next := hub.(*v1alpha2.NodeObservabilityMachineConfig)
	next.ObjectMeta, next.Spec.Debug, next.Status = *c.ObjectMeta.DeepCopy(), c.Spec.Debug, c.Status
	saved, ok := next.Annotations[selectorAnnotation]
	if !ok {
		next.Spec.NodeSelector = everyWorker()
		return nil
	}
	delete(next.Annotations, selectorAnnotation)
	if err := json.Unmarshal([]byte(saved), &next.Spec.NodeSelector); err != nil {
		return fmt.Errorf("reading annotation %s: %w", selectorAnnotation, err)
	}
	return nil
}

// ConvertFrom converts from the stored version.
func (c *NodeObservabilityMachineConfig) ConvertFrom(hub conversion.Hub) error {
	stored := hub.(*v1alpha2.NodeObservabilityMachineConfig)
	c.ObjectMeta, c.Spec.Debug, c.Status = *stored.ObjectMeta.DeepCopy(), stored.Spec.Debug, stored.Status
	if delete(c.Annotations, selectorAnnotation); maps.Equal(stored.Spec.NodeSelector, everyWorker()) {
		return nil
	}
	saved, err := json.Marshal(stored.Spec.NodeSelector)
	metav1.SetMetaDataAnnotation(&c.ObjectMeta, selectorAnnotation, string(saved))
	return err
}
