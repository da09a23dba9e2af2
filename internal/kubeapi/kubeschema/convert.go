package kubeschema

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// schema is the part of an OpenAPI schema that is checked. CEL rules, formats and the combinators are not.
type schema struct {
	limits
	Ref         string             `json:"$ref,omitempty"`
	Type        string             `json:"type,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Values      *schema            `json:"additionalProperties,omitempty"`
	Default     json.RawMessage    `json:"default,omitempty"`
	IntOrString bool               `json:"x-kubernetes-int-or-string,omitempty"`
	Open        bool               `json:"x-kubernetes-preserve-unknown-fields,omitempty"`
	Embedded    bool               `json:"x-kubernetes-embedded-resource,omitempty"`
}

// UnmarshalJSON also takes true and false, which additionalProperties may be.
func (s *schema) UnmarshalJSON(data []byte) error {
	if string(data) == "true" || string(data) == "false" {
		return nil
	}
	type plain schema
	return json.Unmarshal(data, (*plain)(s))
}

// limits mean the same in OpenAPI and in JSON Schema.
type limits struct {
	Enum      []json.RawMessage `json:"enum,omitempty"`
	Pattern   string            `json:"pattern,omitempty"`
	Minimum   json.Number       `json:"minimum,omitempty"`
	Maximum   json.Number       `json:"maximum,omitempty"`
	MinLength int               `json:"minLength,omitempty"`
	MaxLength int               `json:"maxLength,omitempty"`
	MinItems  int               `json:"minItems,omitempty"`
	MaxItems  int               `json:"maxItems,omitempty"`
}

type jsonSchema struct {
	limits
	Ref        string                 `json:"$ref,omitempty"`
	Type       []string               `json:"type,omitempty"`
	Required   []string               `json:"required,omitempty"`
	Properties map[string]*jsonSchema `json:"properties,omitempty"`
	Items      *jsonSchema            `json:"items,omitempty"`
	// Values is a schema, or false.
	Values      any                    `json:"additionalProperties,omitempty"`
	Definitions map[string]*jsonSchema `json:"definitions,omitempty"`
}

const (
	refPrefix = "#/definitions/"
	quantity  = "io.k8s.apimachinery.pkg.api.resource.Quantity"
)

// converter turns OpenAPI into JSON Schema, and gathers the definitions that it meets.
type converter struct {
	strict      bool
	definitions map[string]*jsonSchema
}

func (c converter) convert(s *schema) *jsonSchema {
	if s == nil {
		return &jsonSchema{}
	}
	if s.Ref != "" {
		return c.refer(strings.TrimPrefix(s.Ref, refPrefix))
	}
	out := &jsonSchema{limits: s.limits, Properties: map[string]*jsonSchema{}}
	if _, err := regexp.Compile(s.Pattern); err != nil {
		out.Pattern = ""
	}
	// The API server drops a null, and fills a default in, before it validates.
	if s.IntOrString {
		out.Type = []string{"integer", "string", "null"}
	} else if s.Type != "" {
		out.Type = []string{s.Type, "null"}
	}
	out.Required = slices.DeleteFunc(slices.Clone(s.Required), func(name string) bool { return s.Properties[name] != nil && s.Properties[name].Default != nil })
	for name, property := range s.Properties {
		out.Properties[name] = c.convert(property)
	}
	if s.Embedded {
		out.Properties["apiVersion"], out.Properties["kind"], out.Properties["metadata"] = &jsonSchema{}, &jsonSchema{}, c.refer("io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta")
	}
	if s.Items != nil {
		out.Items = c.convert(s.Items)
	}
	if s.Values != nil {
		out.Values = c.convert(s.Values)
	} else if c.strict && !s.Open && len(s.Properties) > 0 {
		out.Values = false
	}
	return out
}

// refer only ever points into the document, so that no schema is fetched.
func (c converter) refer(name string) *jsonSchema {
	target := kubernetes().Definitions[name]
	switch {
	case target == nil:
		return &jsonSchema{}
	case name == quantity:
		return &jsonSchema{Type: []string{"number", "string", "null"}}
	case c.definitions[name] == nil:
		c.definitions[name] = &jsonSchema{} // it may contain itself
		*c.definitions[name] = *c.convert(target)
	}
	return &jsonSchema{Ref: refPrefix + name}
}
