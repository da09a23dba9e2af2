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
func Validate(s *Schema, value any) field.ErrorList { return NewValidator(s).Validate(value) }

// Validator is a schema that is ready for many values.
type Validator struct{ upstream validation.SchemaValidator }

// NewValidator returns one that refuses nothing for a schema which the API server would refuse.
func NewValidator(s *Schema) Validator {
	upstream, _, _ := validation.NewSchemaValidator(internal(s)) // nil if it is refused
	return Validator{upstream}
}

// Validate is the function of that name.
func (v Validator) Validate(value any) field.ErrorList {
	if v.upstream == nil {
		return nil
	}
	refusals := validation.ValidateCustomResource(nil, value, v.upstream)
	slices.SortFunc(refusals, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	return refusals
}

// Pruned returns the fields of an object that the API server would drop under a schema, sorted.
func Pruned(s *Schema, object map[string]any) []string { return NewPruner(s).Pruned(object) }

// Prune drops those fields from an object, and returns it.
func Prune(s *Schema, object map[string]any) map[string]any {
	NewPruner(s).prune(object)
	return object
}

// Pruner is a schema that is ready for many objects.
type Pruner struct{ structural *structuralschema.Structural }

// NewPruner returns one that drops nothing for a schema which the API server would refuse.
func NewPruner(s *Schema) Pruner {
	converted := internal(s)
	if converted == nil {
		return Pruner{}
	}
	structural, _ := structuralschema.NewStructural(converted) // nil if it is refused
	return Pruner{structural}
}

// Pruned is the function of that name.
func (p Pruner) Pruned(object map[string]any) []string { return p.prune(runtime.DeepCopyJSON(object)) }

func (p Pruner) prune(object map[string]any) (dropped []string) {
	if p.structural == nil {
		return nil
	}
	return pruning.PruneWithOptions(object, p.structural, true, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
}
