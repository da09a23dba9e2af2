// Package crdschema works with the schemas of CRDs: it walks them, compares them, and derives objects from them.
package crdschema

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// Schema is that of one field, or of a whole object.
type Schema = apiextensionsv1.JSONSchemaProps

// Node is a field's schema, which is nil if there is no such field, and its path in the CRD.
type Node struct {
	Schema *Schema
	At     []string
}

// Root returns the schema of one of a CRD's versions.
func Root(crd *apiextensionsv1.CustomResourceDefinition, version string) Node {
	for i, v := range crd.Spec.Versions {
		if v.Name != version {
			continue
		}
		n := Node{At: []string{"spec", "versions", strconv.Itoa(i), "schema", "openAPIV3Schema"}}
		if v.Schema != nil {
			n.Schema = v.Schema.OpenAPIV3Schema
		}
		return n
	}
	return Node{}
}

// Children returns the schemas directly below n, by what each adds to a field's name.
func (n Node) Children() map[string]Node {
	s, all := n.Schema, map[string]Node{}
	if s == nil {
		return all
	}
	add := func(name string, child *Schema, at ...string) {
		if child != nil {
			all[name] = Node{child, slices.Concat(n.At, at)}
		}
	}
	for name, child := range s.Properties {
		add("."+name, &child, "properties", name)
	}
	if s.Items != nil {
		add("[]", s.Items.Schema, "items")
	}
	if s.AdditionalProperties != nil {
		add(".*", s.AdditionalProperties.Schema, "additionalProperties")
	}
	add(".not()", s.Not, "not")
	for keyword, list := range map[string][]Schema{"allOf": s.AllOf, "anyOf": s.AnyOf, "oneOf": s.OneOf} {
		for i := range list {
			add(fmt.Sprintf(".%s(%d)", keyword, i), &list[i], keyword, strconv.Itoa(i))
		}
	}
	return all
}

// Walk visits n and every schema below it, parents first. A field's name starts with a dot.
func (n Node) Walk(visit func(field string, n Node)) { n.walk("", visit) }

func (n Node) walk(field string, visit func(string, Node)) {
	if n.Schema == nil {
		return
	}
	visit(field, n)
	children := n.Children()
	for _, name := range slices.Sorted(maps.Keys(children)) {
		children[name].walk(field+name, visit)
	}
}

// KeepsAnything reports whether the API server stores fields that the schema does not name.
func KeepsAnything(s *Schema) bool {
	return s.XPreserveUnknownFields != nil && *s.XPreserveUnknownFields || s.AdditionalProperties != nil
}
