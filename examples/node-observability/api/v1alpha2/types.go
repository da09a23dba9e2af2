package v1alpha2

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The conditions.
const (
	// DebugEnabled says whether profiling has been asked of the nodes.
	DebugEnabled = "DebugEnabled"
	// DebugReady says whether it is on, on all of them.
	DebugReady = "Ready"
)

// The reasons of the conditions.
const (
	ReasonEnabled    = "Enabled"
	ReasonDisabled   = "Disabled"
	ReasonReady      = "Ready"
	ReasonInProgress = "Progressing"
	// ReasonFailed means that a node degraded, and profiling was taken back. It stays until the spec changes.
	ReasonFailed = "Failed"
	// ReasonBlocked means that a pool is paused or cannot render its configuration.
	ReasonBlocked = "Blocked"
	// ReasonNoNodes means that the selector is empty, or matches no node that can be profiled.
	ReasonNoNodes = "NoNodes"
	// ReasonConflict means that an older resource is in charge.
	ReasonConflict = "Conflict"
)

// NodeObservabilityMachineConfigSpec says what to profile, and where.
type NodeObservabilityMachineConfigSpec struct {
	// +optional
	Debug NodeObservabilityDebug `json:"debug,omitzero"`
	// NodeSelector holds the labels of the nodes to configure. An empty one selects none.
	NodeSelector map[string]string `json:"nodeSelector"`
}

// NodeObservabilityDebug lists the services that can be profiled.
type NodeObservabilityDebug struct {
	// EnableCrioProfiling has CRI-O serve profiles on its socket. A change reboots the nodes, one at a time.
	// +optional
	EnableCrioProfiling bool `json:"enableCrioProfiling,omitempty"`
}

// NodeObservabilityMachineConfigStatus says how far the nodes have got.
type NodeObservabilityMachineConfigStatus struct {
	// Conditions are DebugEnabled and Ready.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// LastReconcile is when the conditions last changed.
	// +nullable
	LastReconcile metav1.Time `json:"lastReconcile"`
}

// NodeObservabilityMachineConfig turns CRI-O's profiling on or off for some nodes. Of several, the oldest is in charge.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=nobmc
// +kubebuilder:storageversion
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type NodeObservabilityMachineConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec NodeObservabilityMachineConfigSpec `json:"spec,omitzero"`
	// +optional
	Status NodeObservabilityMachineConfigStatus `json:"status,omitzero"`
}

// Hub marks the version that the others convert through.
func (*NodeObservabilityMachineConfig) Hub() {}

// NodeObservabilityMachineConfigList is a list of them.
//
// +kubebuilder:object:root=true
type NodeObservabilityMachineConfigList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NodeObservabilityMachineConfig `json:"items"`
}
