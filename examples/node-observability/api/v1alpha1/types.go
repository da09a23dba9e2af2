package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/examples/node-observability/api/v1alpha2"
)

// NodeObservabilityMachineConfigSpec says what to profile.
type NodeObservabilityMachineConfigSpec struct {
	// +optional
	Debug v1alpha2.NodeObservabilityDebug `json:"debug,omitzero"`
}

// NodeObservabilityMachineConfig turns CRI-O's profiling on or off for every worker.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=nobmc
type NodeObservabilityMachineConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec NodeObservabilityMachineConfigSpec `json:"spec,omitzero"`
	// +optional
	Status v1alpha2.NodeObservabilityMachineConfigStatus `json:"status,omitzero"`
}

// NodeObservabilityMachineConfigList is a list of them.
//
// +kubebuilder:object:root=true
type NodeObservabilityMachineConfigList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NodeObservabilityMachineConfig `json:"items"`
}
