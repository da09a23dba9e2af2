package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The conditions of a ReverseWordsApp. Each is the other's opposite.
const (
	ConditionReady              = "Ready"
	ConditionDeploymentNotReady = "ReverseWordsDeploymentNotReady"
)

// ReverseWordsAppSpec is the app that is wanted.
type ReverseWordsAppSpec struct {
	// Replicas is the number of pods. 0 is treated as 1.
	// +kubebuilder:validation:Minimum=0
	Replicas int32 `json:"replicas"`

	// AppVersion is the tag of the app's image.
	// +kubebuilder:default=latest
	// +kubebuilder:validation:Pattern=`^\w[\w.-]{0,127}$`
	// +optional
	AppVersion string `json:"appVersion,omitempty"`
}

// ReverseWordsAppStatus is the app as it runs.
type ReverseWordsAppStatus struct {
	// AppPods are the names of the pods that are starting or running.
	// +optional
	AppPods []string `json:"appPods,omitempty"`

	// Conditions has Ready, which is True when every wanted pod runs the wanted version.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ReverseWordsApp is a web service that reverses words.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.spec.appVersion`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 55 && !self.metadata.name.contains('.')",message="the name becomes part of a Service's: at most 55 characters, and no dots"
type ReverseWordsApp struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ReverseWordsAppSpec `json:"spec"`
	// +optional
	Status ReverseWordsAppStatus `json:"status,omitzero"`
}

// ReverseWordsAppList is a list of ReverseWordsApp.
//
// +kubebuilder:object:root=true
type ReverseWordsAppList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ReverseWordsApp `json:"items"`
}
