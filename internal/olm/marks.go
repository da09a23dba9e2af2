package olm

import (
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The labels that OLM writes, and that its clients read.
const (
	// OwnerLabel, OwnerNamespaceLabel and OwnerKindLabel name the CSV or the OperatorGroup that an object belongs to.
	OwnerLabel          = "olm.owner"
	OwnerNamespaceLabel = "olm.owner.namespace"
	OwnerKindLabel      = "olm.owner.kind"
	// WebhookNameLabel holds a webhook configuration's name in its CSV.
	WebhookNameLabel = "olm.webhook-description-generate-name"
	// CatalogLabel names the CatalogSource that a pod serves, and UpdateLabel the one that it is about to.
	CatalogLabel = "olm.catalogSource"
	UpdateLabel  = "catalogsource.operators.coreos.com/update"
	// UnpackLabel marks a pod that unpacks a bundle.
	UnpackLabel = "operatorframework.io/bundle-unpack-ref"
	// VersionLabel holds OLM's version, on the package server's CSV.
	VersionLabel = "olm.version"
)

// The annotations that OLM and its clients share.
const (
	// PropertiesAnnotation holds the properties that a CSV had in its catalog.
	PropertiesAnnotation = "operatorframework.io/properties"
	// ExcludeGlobalAnnotation set to "true" on an OperatorGroup keeps the global catalogs out of its namespace's resolution.
	ExcludeGlobalAnnotation = "olm.operatorframework.io/exclude-global-namespace-resolution"
	// AlongsidePrefix starts the annotations that name the CSVs which a CRD came with.
	AlongsidePrefix = "operatorframework.io/installed-alongside-"
)

// RetryPrefix starts the message of an InstallPlan whose step has failed, and will be tried again.
const RetryPrefix = "retrying execution due to error: "

// Originals selects the CSVs that are not copies.
func Originals() client.ListOption {
	selector, _ := labels.Parse("!" + v1alpha1.CopiedLabelKey) // a constant
	return client.MatchingLabelsSelector{Selector: selector}
}

// OwnerLabels are the labels of what OLM creates for a CSV.
func OwnerLabels(namespace, csv string) map[string]string {
	return map[string]string{OwnerLabel: csv, OwnerNamespaceLabel: namespace, OwnerKindLabel: v1alpha1.ClusterServiceVersionKind}
}
