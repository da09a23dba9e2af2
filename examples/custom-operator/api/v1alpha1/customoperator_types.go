package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// CustomOperatorSpec is the Deployment that is wanted.
type CustomOperatorSpec struct {
	// replicas is how many pods to run.
	// +kubebuilder:validation:Minimum=0
	// +required
	Replicas int32 `json:"replicas"`

	// deploymentName names the Deployment. The default is this object's name, followed by -deployment.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	// +optional
	DeploymentName string `json:"deploymentName,omitempty"`
}

// CustomOperatorStatus is what the operator last saw.
type CustomOperatorStatus struct {
	// readyReplicas is how many pods are Ready.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas"`

	// conditions has Ready, which is True when exactly the wanted pods are.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Replicas",type=integer,JSONPath=`.spec.replicas`
// +kubebuilder:printcolumn:name="Ready",type=integer,JSONPath=`.status.readyReplicas`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name becomes a label, so it may have at most 63 characters"

// CustomOperator keeps a Deployment of nginx at a number of replicas.
type CustomOperator struct {
	metav1.TypeMeta `json:",inline"`

	// metadata is a standard object metadata
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec defines the desired state of CustomOperator
	// +required
	Spec CustomOperatorSpec `json:"spec"`

	// status defines the observed state of CustomOperator
	// +optional
	Status CustomOperatorStatus `json:"status,omitzero"`
}

// +kubebuilder:object:root=true

// CustomOperatorList contains a list of CustomOperator
type CustomOperatorList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []CustomOperator `json:"items"`
}

func init() {
	SchemeBuilder.Register(func(s *runtime.Scheme) error {
		s.AddKnownTypes(SchemeGroupVersion, &CustomOperator{}, &CustomOperatorList{})
		return nil
	})
}
