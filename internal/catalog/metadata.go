package catalog

import (
	"encoding/json"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Metadata is the value of olm.csv.metadata: what a console shows of a ClusterServiceVersion.
type Metadata struct {
	Annotations    map[string]string                  `json:"annotations,omitempty"`
	APIServices    v1alpha1.APIServiceDefinitions     `json:"apiServiceDefinitions"`
	CRDs           v1alpha1.CustomResourceDefinitions `json:"crdDescriptions"`
	Description    string                             `json:"description,omitempty"`
	DisplayName    string                             `json:"displayName,omitempty"`
	InstallModes   []v1alpha1.InstallMode             `json:"installModes,omitempty"`
	Keywords       []string                           `json:"keywords,omitempty"`
	Labels         map[string]string                  `json:"labels,omitempty"`
	Links          []v1alpha1.AppLink                 `json:"links,omitempty"`
	Maintainers    []v1alpha1.Maintainer              `json:"maintainers,omitempty"`
	Maturity       string                             `json:"maturity,omitempty"`
	MinKubeVersion string                             `json:"minKubeVersion,omitempty"`
	NativeAPIs     []metav1.GroupVersionKind          `json:"nativeAPIs,omitempty"`
	Provider       v1alpha1.AppLink                   `json:"provider"`
}

func metadataOf(csv *v1alpha1.ClusterServiceVersion) Metadata {
	s := csv.Spec
	return Metadata{
		csv.Annotations, s.APIServiceDefinitions, s.CustomResourceDefinitions, s.Description, s.DisplayName, s.InstallModes,
		s.Keywords, csv.Labels, s.Links, s.Maintainers, s.Maturity, s.MinKubeVersion, s.NativeAPIs, s.Provider,
	}
}

// CSV returns a ClusterServiceVersion that holds only the metadata.
func (m Metadata) CSV() *v1alpha1.ClusterServiceVersion {
	return &v1alpha1.ClusterServiceVersion{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.ClusterServiceVersionAPIVersion, Kind: v1alpha1.ClusterServiceVersionKind},
		ObjectMeta: metav1.ObjectMeta{Annotations: m.Annotations, Labels: m.Labels},
		Spec: v1alpha1.ClusterServiceVersionSpec{
			APIServiceDefinitions: m.APIServices, CustomResourceDefinitions: m.CRDs, Description: m.Description, DisplayName: m.DisplayName,
			InstallModes: m.InstallModes, Keywords: m.Keywords, Links: m.Links, Maintainers: m.Maintainers, Maturity: m.Maturity,
			MinKubeVersion: m.MinKubeVersion, NativeAPIs: m.NativeAPIs, Provider: m.Provider,
		},
	}
}

// Metadata returns what the bundle says of its CSV, in either form.
func (b Bundle) Metadata() (Metadata, bool) {
	if values := Values[Metadata](b.Properties, MetadataProperty); len(values) > 0 {
		return values[0], true
	}
	var csv v1alpha1.ClusterServiceVersion
	_, data := b.Manifests()
	ok := json.Unmarshal(data, &csv) == nil
	return metadataOf(&csv), ok
}

// WithMetadata returns the bundle with olm.csv.metadata in place of its manifests. One with no
// image to fetch them from, or with no CSV, stays as it is.
func (b Bundle) WithMetadata() Bundle {
	if m, ok := b.Metadata(); ok && b.Image != "" && !b.Has(MetadataProperty) {
		b.Properties = append(slices.DeleteFunc(slices.Clone(b.Properties), Property.IsBulky), NewProperty(MetadataProperty, m))
	}
	return b
}
