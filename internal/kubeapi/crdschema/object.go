package crdschema

import (
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func internal(s *Schema) *apiextensions.JSONSchemaProps {
	out := &apiextensions.JSONSchemaProps{}
	if s == nil || apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(s, out, nil) != nil {
		return nil
	}
	return out
}

// Validate returns why a schema refuses a value, as OLM asks before an upgrade: with no defaults, and no CEL.
func Validate(s *Schema, value any) field.ErrorList {
	validator, _, err := validation.NewSchemaValidator(internal(s))
	if err != nil {
		return nil // the API server refuses such a CRD itself
	}
	refusals := validation.ValidateCustomResource(nil, value, validator)
	slices.SortFunc(refusals, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	return refusals
}

// Pruned returns the fields of an object that the API server would drop under a schema, sorted.
func Pruned(s *Schema, object map[string]any) []string { return prune(s, runtime.DeepCopyJSON(object)) }

// Prune drops those fields from an object, and returns it.
func Prune(s *Schema, object map[string]any) map[string]any {
	prune(s, object)
	return object
}

func prune(s *Schema, object map[string]any) (dropped []string) {
	converted := internal(s)
	if converted == nil {
		return nil
	}
	structural, err := structuralschema.NewStructural(converted)
	if err != nil {
		return nil
	}
	return pruning.PruneWithOptions(object, structural, true, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
}
