package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// GuestbookSpec is the guestbook that its user wants.
type GuestbookSpec struct {
	// Title stands above the entries.
	// +kubebuilder:validation:MaxLength=100
	Title string `json:"title"`
}

// GuestbookStatus is the guestbook as it runs.
type GuestbookStatus struct {
	// Conditions has Ready.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Guestbook is a web service that keeps what its visitors write.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
type Guestbook struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec GuestbookSpec `json:"spec"`
	// +optional
	Status GuestbookStatus `json:"status,omitzero"`
}

// GuestbookList is a list of Guestbooks.
// +kubebuilder:object:root=true
type GuestbookList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Guestbook `json:"items"`
}
