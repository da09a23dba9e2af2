// Package kubeschema checks objects against the schemas of Kubernetes' own kinds and of CRDs, with no cluster.
package kubeschema

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/xeipuuv/gojsonschema"
)

// builtin is the OpenAPI document of the sandbox's Kubernetes, less its descriptions.
//
//go:generate go test -run TestSchemasAreCurrent -update .
//go:embed schemas.json
var builtin []byte

type document struct {
	// Kinds names the definition of each "apiVersion kind".
	Kinds       map[string]string  `json:"kinds"`
	Definitions map[string]*schema `json:"definitions"`
}

var kubernetes = sync.OnceValue(func() (d document) {
	if err := json.Unmarshal(builtin, &d); err != nil {
		panic(err)
	}
	return d
})

// Problem is a place where an object does not fit its schema.
type Problem struct {
	// Path has dots between its keys and list indexes.
	Path    string
	Message string
	// Unknown is set when the problem is a field that the schema does not have. It is the last step of Path.
	Unknown string
}

// Validator knows Kubernetes' kinds, and those of the CRDs that were added. It is not for concurrent use.
type Validator struct {
	// Strict makes a problem of a field that the schema does not have.
	Strict bool

	custom   map[string]*schema
	compiled map[string]*gojsonschema.Schema
}

// AddCRD adds the kinds of a CustomResourceDefinition, given as JSON.
func (v *Validator) AddCRD(data []byte) error {
	var crd struct {
		Spec struct {
			Group    string
			Names    struct{ Kind string }
			Versions []struct {
				Name   string
				Schema struct{ OpenAPIV3Schema *schema }
			}
		}
	}
	if err := json.Unmarshal(data, &crd); err != nil {
		return err
	}
	if v.custom == nil {
		v.custom = map[string]*schema{}
	}
	for _, version := range crd.Spec.Versions {
		root := cmp.Or(version.Schema.OpenAPIV3Schema, &schema{})
		root.Embedded = true
		v.custom[crd.Spec.Group+"/"+version.Name+" "+crd.Spec.Names.Kind] = root
	}
	return nil
}

// Validate checks an object, given as JSON. known is false if there is no schema for its kind.
func (v *Validator) Validate(object []byte) (problems []Problem, known bool) {
	var header struct{ APIVersion, Kind string }
	_ = json.Unmarshal(object, &header) // without both, the kind is unknown
	compiled, err := v.schemaOf(header.APIVersion + " " + header.Kind)
	if err != nil {
		return []Problem{{Message: fmt.Sprintf("the schema of %s cannot be used: %v", header.Kind, err)}}, true
	} else if compiled == nil {
		return nil, false
	}
	result, err := compiled.Validate(gojsonschema.NewBytesLoader(object))
	if err != nil {
		return []Problem{{Message: err.Error()}}, true
	}
	failures := result.Errors()
	slices.SortFunc(failures, func(a, b gojsonschema.ResultError) int {
		return cmp.Or(cmp.Compare(a.Field(), b.Field()), cmp.Compare(a.Description(), b.Description()))
	})
	for _, e := range failures {
		if _, ok := e.(*gojsonschema.EnumError); ok && e.Value() == nil { // the API server drops a null before it validates
			continue
		}
		p := Problem{Path: strings.TrimPrefix(e.Field(), gojsonschema.STRING_ROOT_SCHEMA_PROPERTY), Message: e.Description()}
		if _, ok := e.(*gojsonschema.AdditionalPropertyNotAllowedError); ok {
			p.Unknown = fmt.Sprint(e.Details()["property"])
			p.Path = strings.TrimPrefix(p.Path+"."+p.Unknown, ".")
		}
		problems = append(problems, p)
	}
	return problems, true
}

func (v *Validator) schemaOf(kind string) (compiled *gojsonschema.Schema, err error) {
	if compiled, ok := v.compiled[kind]; ok {
		return compiled, nil
	}
	if root := cmp.Or(v.custom[kind], kubernetes().Definitions[kubernetes().Kinds[kind]]); root != nil {
		c := converter{strict: v.Strict, definitions: map[string]*jsonSchema{}}
		converted := c.convert(root)
		converted.Definitions = c.definitions
		if compiled, err = gojsonschema.NewSchema(gojsonschema.NewGoLoader(converted)); err != nil {
			return nil, err
		}
	}
	if v.compiled == nil {
		v.compiled = map[string]*gojsonschema.Schema{}
	}
	v.compiled[kind] = compiled
	return compiled, nil
}

// Validate checks an object of one of Kubernetes' own kinds, strictly.
func Validate(object []byte) (problems []Problem, known bool) {
	shared.Lock()
	defer shared.Unlock()
	return shared.Validate(object)
}

var shared = struct {
	sync.Mutex
	Validator
}{Validator: Validator{Strict: true}}
