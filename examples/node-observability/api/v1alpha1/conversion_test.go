package v1alpha1

import (
	"errors"
	"maps"
	"testing"

	"github.com/slipway-dev/slipway/examples/node-observability/api/v1alpha2"
)

func TestAnOldClientKeepsTheSelector(t *testing.T) {
	for _, selector := range []map[string]string{everyWorker(), {"zone": "a"}, {}} {
		var stored, saved v1alpha2.NodeObservabilityMachineConfig
		var old NodeObservabilityMachineConfig
		stored.Spec.NodeSelector, stored.Spec.Debug.EnableCrioProfiling = selector, true
		if err := errors.Join(old.ConvertFrom(&stored), old.ConvertTo(&saved)); err != nil {
			t.Fatal(err)
		}
		if !maps.Equal(saved.Spec.NodeSelector, selector) || !saved.Spec.Debug.EnableCrioProfiling || len(saved.Annotations) > 0 {
			t.Errorf("%v came back as %+v", selector, saved)
		}
	}
}

func TestTheOldVersionMeansEveryWorker(t *testing.T) {
	var stored v1alpha2.NodeObservabilityMachineConfig
	if err := new(NodeObservabilityMachineConfig).ConvertTo(&stored); err != nil || len(stored.Spec.NodeSelector) != 1 || stored.Spec.NodeSelector["node-role.kubernetes.io/worker"] != "" {
		t.Errorf("got %v, %v", stored.Spec.NodeSelector, err)
	}
}
