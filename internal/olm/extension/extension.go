// Package extension is the API of OLM v1: ClusterCatalog and ClusterExtension, in upstream's standard feature set.
// It works the same against upstream's operator-controller and against the sandbox's.
package extension

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The API's names.
const (
	Group       = "olm.operatorframework.io"
	Kind        = "ClusterExtension"
	CatalogKind = "ClusterCatalog"
	// NameLabel has each catalog's name, by which an extension can select it.
	NameLabel = Group + "/metadata.name"
	// The labels of each object that an extension has installed.
	OwnerKindLabel = Group + "/owner-kind"
	OwnerNameLabel = Group + "/owner-name"
)

// The version, and the two resources.
var (
	Version    = schema.GroupVersion{Group: Group, Version: "v1"}
	Extensions = schema.GroupResource{Group: Group, Resource: "clusterextensions"}
	Catalogs   = schema.GroupResource{Group: Group, Resource: "clustercatalogs"}
)

// The types of conditions.
const (
	Installed   = "Installed"
	Progressing = "Progressing"
	Serving     = "Serving"
	Deprecated  = "Deprecated"
)

// The reasons of condition Progressing, which is True at rest too.
const (
	Succeeded  = "Succeeded"
	Retrying   = "Retrying"
	RollingOut = "RollingOut"
)

// The values of a spec that change what OLM does.
const (
	Unavailable   = "Unavailable"
	SelfCertified = "SelfCertified"
	NoEnforcement = "None"
)

// ClusterCatalog makes a catalog's image known to the cluster.
type ClusterCatalog struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              CatalogSpec   `json:"spec"`
	Status            CatalogStatus `json:"status,omitzero"`
}

// CatalogSpec is what its author sets.
type CatalogSpec struct {
	Source           CatalogSource `json:"source"`
	Priority         int32         `json:"priority,omitempty"`
	AvailabilityMode string        `json:"availabilityMode,omitempty"`
}

// CatalogSource is always an image.
type CatalogSource struct {
	Type  string      `json:"type"`
	Image ImageSource `json:"image"`
}

// ImageSource names one.
type ImageSource struct {
	Ref                 string `json:"ref"`
	PollIntervalMinutes int    `json:"pollIntervalMinutes,omitempty"`
}

// CatalogStatus is what OLM says of a catalog.
type CatalogStatus struct {
	Conditions     []metav1.Condition `json:"conditions,omitempty"`
	ResolvedSource *CatalogSource     `json:"resolvedSource,omitempty"`
	LastUnpacked   *metav1.Time       `json:"lastUnpacked,omitempty"`
}

// NewCatalog returns a catalog with the defaults.
func NewCatalog(name, image string) *ClusterCatalog {
	return &ClusterCatalog{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: CatalogSpec{Source: CatalogSource{Type: "Image", Image: ImageSource{Ref: image}}}}
}

// IsCurrent reports whether the catalog is served as its present spec asks.
func (c *ClusterCatalog) IsCurrent() bool {
	progress := meta.FindStatusCondition(c.Status.Conditions, Progressing)
	return progress != nil && progress.Reason == Succeeded && progress.ObservedGeneration == c.Generation && meta.IsStatusConditionTrue(c.Status.Conditions, Serving)
}

// ClusterExtension asks for a package to be installed and kept up to date.
type ClusterExtension struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec   `json:"spec"`
	Status            Status `json:"status,omitzero"`
}

// Spec is what its author sets.
type Spec struct {
	Namespace string `json:"namespace"`
	// ServiceAccount is ignored since v1.11 of upstream, and was required before.
	ServiceAccount ServiceAccount `json:"serviceAccount,omitzero"`
	Source         Source         `json:"source"`
	Install        Install        `json:"install,omitzero"`
}

// ServiceAccount names one in the extension's namespace.
type ServiceAccount struct {
	Name string `json:"name"`
}

// Source is always a catalog.
type Source struct {
	SourceType string `json:"sourceType"`
	Catalog    Filter `json:"catalog"`
}

// Filter says which bundles may be installed.
type Filter struct {
	PackageName string `json:"packageName"`
	// Version is a range in Masterminds' syntax.
	Version                 string                `json:"version,omitempty"`
	Channels                []string              `json:"channels,omitempty"`
	Selector                *metav1.LabelSelector `json:"selector,omitempty"`
	UpgradeConstraintPolicy string                `json:"upgradeConstraintPolicy,omitempty"`
}

// Install holds the checks before an install or an upgrade.
type Install struct {
	Preflight struct {
		CRDUpgradeSafety struct {
			Enforcement string `json:"enforcement"`
		} `json:"crdUpgradeSafety"`
	} `json:"preflight"`
}

// Status is what OLM says of an extension.
type Status struct {
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	Install    *InstallStatus     `json:"install,omitempty"`
}

// InstallStatus says what is installed.
type InstallStatus struct {
	Bundle Bundle `json:"bundle"`
}

// Bundle names one.
type Bundle struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// New returns an extension that follows every channel of a package.
func New(name, pkg, namespace string) *ClusterExtension {
	return &ClusterExtension{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       Spec{Namespace: namespace, Source: Source{SourceType: "Catalog", Catalog: Filter{PackageName: pkg}}},
	}
}

// InstalledBundle is empty if there is none.
func (e *ClusterExtension) InstalledBundle() Bundle {
	if e.Status.Install == nil {
		return Bundle{}
	}
	return e.Status.Install.Bundle
}

// Selects reports whether an extension may take its bundles from a catalog.
func (e *ClusterExtension) Selects(c *ClusterCatalog) bool {
	written := e.Spec.Source.Catalog.Selector
	selector, err := metav1.LabelSelectorAsSelector(written)
	return written == nil || err == nil && selector.Matches(labels.Set(c.Labels))
}
