// Package v1alpha1 is the first API of the operator, which has no selector.
//
// +kubebuilder:object:generate=true
// +groupName=nodeobservability.olm.openshift.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of this API.
var GroupVersion = schema.GroupVersion{Group: "nodeobservability.olm.openshift.io", Version: "v1alpha1"}

// AddToScheme registers this API's kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &NodeObservabilityMachineConfig{}, &NodeObservabilityMachineConfigList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
