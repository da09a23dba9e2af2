// Package mco has the fields of the Machine Config Operator's API that this operator uses.
// Since it lacks the others, its objects must be changed by a patch and never by an update.
//
// +kubebuilder:object:generate=true
// +kubebuilder:skip
package mco

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The annotations in which the MCO keeps a node's progress.
const (
	CurrentConfig = "machineconfiguration.openshift.io/currentConfig"
	DesiredConfig = "machineconfiguration.openshift.io/desiredConfig"
	State         = "machineconfiguration.openshift.io/state"
	Reason        = "machineconfiguration.openshift.io/reason"
)

// AddToScheme registers the kinds.
func AddToScheme(s *runtime.Scheme) error {
	gv := schema.GroupVersion{Group: "machineconfiguration.openshift.io", Version: "v1"}
	s.AddKnownTypes(gv, &MachineConfig{}, &MachineConfigList{}, &MachineConfigPool{}, &MachineConfigPoolList{})
	metav1.AddToGroupVersion(s, gv)
	return nil
}

// MachineConfig is a piece of a node's configuration, or all of it once rendered.
//
// +kubebuilder:object:root=true
type MachineConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              MachineConfigSpec `json:"spec"`
}

// MachineConfigSpec holds an Ignition config.
type MachineConfigSpec struct {
	Config runtime.RawExtension `json:"config"`
}

// MachineConfigList is a list of them.
//
// +kubebuilder:object:root=true
type MachineConfigList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []MachineConfig `json:"items"`
}

// MachineConfigPool gives some nodes the merger of some MachineConfigs.
//
// +kubebuilder:object:root=true
type MachineConfigPool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              PoolSpec   `json:"spec"`
	Status            PoolStatus `json:"status,omitzero"`
}

// PoolSpec says which nodes and which configs.
type PoolSpec struct {
	MachineConfigSelector *metav1.LabelSelector `json:"machineConfigSelector,omitempty"`
	NodeSelector          *metav1.LabelSelector `json:"nodeSelector,omitempty"`
	Paused                bool                  `json:"paused"`
	Configuration         Configuration         `json:"configuration"`
}

// Configuration names a rendered config, and what went into it.
type Configuration struct {
	Name   string                   `json:"name,omitempty"`
	Source []corev1.ObjectReference `json:"source,omitempty"`
}

// PoolStatus trails the nodes by some seconds.
type PoolStatus struct {
	ObservedGeneration      int64       `json:"observedGeneration,omitempty"`
	MachineCount            int32       `json:"machineCount"`
	UnavailableMachineCount int32       `json:"unavailableMachineCount"`
	Conditions              []Condition `json:"conditions,omitempty"`
}

// Condition is one of a pool's.
type Condition struct {
	Type    string                 `json:"type"`
	Status  metav1.ConditionStatus `json:"status"`
	Message string                 `json:"message"`
}

// MachineConfigPoolList is a list of them.
//
// +kubebuilder:object:root=true
type MachineConfigPoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []MachineConfigPool `json:"items"`
}
