package install

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// Shipped holds the objects that releases bring, by resource and name.
type Shipped map[[2]string]bool

// Add notes some objects.
func (s Shipped) Add(objects []manifest.Object) {
	for _, o := range objects {
		resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind()) // right for every kind of Kubernetes' own
		s[[2]string{resource.Resource, o.GetName()}] = true
	}
}

// Has reports whether an object is one of them, as installed for a namespace, or is a custom resource of one.
func (s Shipped) Has(key record.Key, namespace string) bool {
	if s[[2]string{"customresourcedefinitions", key.GroupResource.String()}] {
		return true
	}
	return s.Lists(key, namespace)
}

// Lists reports whether an object is one of them, as installed for a namespace.
func (s Shipped) Lists(key record.Key, namespace string) bool {
	isInPlace := key.Namespace == namespace || key.Namespace == "" && key.Resource != "namespaces"
	return isInPlace && s[[2]string{key.Resource, key.Name}]
}

// FoundationsFirst orders objects so that namespaces come before CRDs, and those before all others.
func FoundationsFirst(a, b manifest.Object) int {
	rank := func(o manifest.Object) int { return -slices.Index([]string{bundle.CRDKind, "Namespace"}, o.GetKind()) }
	return rank(a) - rank(b)
}
