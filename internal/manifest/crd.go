package manifest

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// OpenCRD returns a definition of a kind that takes any content, and has a status. Its plural is a guess.
func OpenCRD(kind schema.GroupVersionKind, scope string) Object {
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	crd := Object{Unstructured: &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
		"metadata": map[string]any{"name": plural.GroupResource().String()},
		"spec": map[string]any{
			"group": kind.Group, "scope": scope, "names": map[string]any{"kind": kind.Kind, "plural": plural.Resource},
			"versions": []any{map[string]any{
				"name": kind.Version, "served": true, "storage": true, "subresources": map[string]any{"status": map[string]any{}},
				"schema": map[string]any{"openAPIV3Schema": map[string]any{"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
			}},
		},
	}}}
	if strings.HasSuffix(kind.Group, ".k8s.io") || strings.HasSuffix(kind.Group, ".kubernetes.io") { // the API server wants this of its own domains
		crd.SetAnnotations(map[string]string{"api-approved.kubernetes.io": "unapproved, a stand-in with no schema"})
	}
	return crd
}
