package catalog

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/slipway-dev/slipway/internal/manifest/rawjson"
)

// The types of property that OLM reads.
const (
	PackageProperty         = "olm.package"
	GVKProperty             = "olm.gvk"
	RequiredPackageProperty = "olm.package.required"
	RequiredGVKProperty     = "olm.gvk.required"
	RequiredLabelProperty   = "olm.label.required"
	ConstraintProperty      = "olm.constraint"
	ObjectProperty          = "olm.bundle.object"
	MetadataProperty        = "olm.csv.metadata"
)

// Property is a typed value that describes a bundle.
type Property struct {
	Type  string          `json:"type"`
	Value json.RawMessage `json:"value"`
}

// NewProperty returns a property with a value that is sure to have a JSON form.
func NewProperty(kind string, value any) Property { return Property{kind, Compact(value)} }

// IsBulky reports whether the property holds a manifest, or most of one.
func (p Property) IsBulky() bool { return p.Type == ObjectProperty || p.Type == MetadataProperty }

// GVK is the value of olm.gvk and olm.gvk.required.
type GVK struct {
	Group   string `json:"group"`
	Kind    string `json:"kind"`
	Version string `json:"version"`
}

// CRDAPI is the API of a CRD that a CSV owns or requires.
func CRDAPI(d v1alpha1.CRDDescription) GVK {
	_, group, _ := strings.Cut(d.Name, ".")
	return GVK{Group: group, Version: d.Version, Kind: d.Kind}
}

// ServiceAPI is the API of an APIService that a CSV owns or requires.
func ServiceAPI(d v1alpha1.APIServiceDescription) GVK {
	return GVK{Group: d.Group, Version: d.Version, Kind: d.Kind}
}

// PackageVersion is the value of olm.package.
type PackageVersion struct {
	PackageName string `json:"packageName"`
	Version     string `json:"version"`
	Release     string `json:"release,omitempty"`
}

// RequiredPackage is the value of olm.package.required.
type RequiredPackage struct {
	PackageName  string `json:"packageName"`
	VersionRange string `json:"versionRange"`
}

// Object is the value of olm.bundle.object.
type Object struct {
	Data []byte `json:"data"`
}

// Values returns the values of the properties of one type. Those that do not decode are left out.
func Values[T any](properties []Property, kind string) (values []T) {
	for _, p := range properties {
		var value T
		if p.Type == kind && json.Unmarshal(p.Value, &value) == nil {
			values = append(values, value)
		}
	}
	return values
}

// Identity is the value of the bundle's olm.package property.
func (b Bundle) Identity() (p PackageVersion) {
	if b.inspected != nil {
		return b.inspected.identity
	}
	if values := Values[PackageVersion](b.Properties, PackageProperty); len(values) > 0 {
		p = values[0]
	}
	return p
}

// Version is the bundle's version, or 0.0.0 if it has no valid one.
func (b Bundle) Version() semver.Version {
	version, _ := semver.Parse(b.Identity().Version)
	return version
}

// Manifests returns the bundle's olm.bundle.object properties as JSON, and which of them is the CSV.
func (b Bundle) Manifests() (all [][]byte, csv []byte) {
	for _, o := range Values[Object](b.Properties, ObjectProperty) {
		data, _ := yaml.ToJSON(o.Data) // validation reports those that are neither
		if all = append(all, data); csv == nil && kindOf(data) == v1alpha1.ClusterServiceVersionKind {
			csv = data
		}
	}
	return all, csv
}

func kindOf(object []byte) string {
	if object = bytes.TrimSpace(object); !bytes.HasPrefix(object, []byte("{")) || !json.Valid(object) {
		return ""
	}
	c := rawjson.Walk(object)
	for key := range c.Members() {
		if string(key) == `"kind"` && c.Peek() == '"' {
			return rawjson.Text(c.Value())
		}
	}
	return ""
}

// Has reports whether the bundle has a property of a type.
func (b Bundle) Has(kind string) bool {
	return slices.ContainsFunc(b.Properties, func(p Property) bool { return p.Type == kind })
}
