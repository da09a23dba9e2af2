package scorecard

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/bundle/validate"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// builtin is a test. Its error is a fault of the bundle that keeps it from judging.
type builtin struct {
	name string
	run  func(subject) ([]finding.Finding, error)
}

var builtins = []builtin{
	{"basic-check-spec", subject.checkSpec},
	{"olm-bundle-validation", func(s subject) ([]finding.Finding, error) { return validate.Default(s.source), nil }},
	{"olm-crds-have-validation", subject.haveValidation},
	{"olm-crds-have-resources", subject.haveResources},
	{"olm-spec-descriptors", subject.specDescriptors},
	{"olm-status-descriptors", subject.statusDescriptors},
}

type subject struct {
	*bundle.Bundle
	source bundle.Source
}

const marker = "+operator-sdk:csv:customresourcedefinitions"

func problem(severity finding.Severity, pos finding.Position, fix, format string, args ...any) finding.Finding {
	return finding.New(severity, finding.Listing, format, args...).At(pos).WithFix("%s", fix)
}

// fields returns the keys of an example's spec or status.
func fields(example manifest.Object, part string) []string {
	values, _ := example.Object[part].(map[string]any)
	return slices.Sorted(maps.Keys(values))
}

func noSpec(severity finding.Severity, example manifest.Object) finding.Finding {
	return problem(severity, example.Source.At(), "give the sample in config/samples a spec", "the example %s has no spec", example)
}

func (s subject) checkSpec() (findings []finding.Finding, _ error) {
	examples, err := s.Examples()
	for _, example := range examples {
		if example.Object["spec"] == nil {
			findings = append(findings, noSpec(finding.Warning, example))
		}
	}
	return append(findings, finding.From(err)...), nil
}

func (s subject) haveValidation() (findings []finding.Finding, err error) {
	examples, err := s.Examples()
	if err != nil {
		return nil, err
	}
	crds, err := s.CRDs()
	if err != nil {
		return nil, err
	}
	for i, o := range manifest.OfKind(s.Objects, bundle.CRDKind) {
		var v1beta1 struct { // has one schema for all its versions
			Spec struct {
				Validation *apiextensionsv1.CustomResourceValidation `json:"validation"`
			} `json:"spec"`
		}
		if err := o.Decode(&v1beta1); err != nil {
			return nil, err
		}
		for j, version := range crds[i].Spec.Versions {
			if version.Schema == nil {
				version.Schema = v1beta1.Spec.Validation
			}
			for _, example := range examples {
				if gvk := example.GroupVersionKind(); strings.EqualFold(gvk.Kind, crds[i].Spec.Names.Kind) && strings.EqualFold(gvk.Version, version.Name) {
					findings = append(findings, undeclared(example, version, o.Source.At("spec", "versions", strconv.Itoa(j)))...)
				}
			}
		}
	}
	return findings, nil
}

// undeclared finds the fields of an example's spec and status that a version's schema lacks.
func undeclared(example manifest.Object, version apiextensionsv1.CustomResourceDefinitionVersion, pos finding.Position) (findings []finding.Finding) {
	if version.Schema == nil || version.Schema.OpenAPIV3Schema == nil {
		return []finding.Finding{problem(finding.Warning, pos, "give it an openAPIV3Schema", "%s %s has no schema", example.GetKind(), version.Name)}
	}
	for _, part := range []string{"spec", "status"} {
		for _, field := range fields(example, part) {
			if _, ok := version.Schema.OpenAPIV3Schema.Properties[part].Properties[field]; !ok {
				findings = append(findings, problem(finding.Error, pos, "add the field to the CRD's schema, or remove it from the sample",
					"the schema of %s %s lacks %s.%s, which an example has", example.GetKind(), version.Name, part, field))
			}
		}
	}
	return findings
}

func (s subject) ownedAt(i int) finding.Position {
	return s.Position("spec", "customresourcedefinitions", "owned", strconv.Itoa(i))
}

func (s subject) haveResources() (findings []finding.Finding, _ error) {
	for i, owned := range s.CSV.Spec.CustomResourceDefinitions.Owned {
		if len(owned.Resources) == 0 {
			findings = append(findings, problem(finding.Error, s.ownedAt(i), "list what the operator creates, with a marker on the kind's Go type: "+marker+":resources={{Deployment,v1}}",
				"%s %s lists no resources", owned.Kind, owned.Version))
		}
	}
	return findings, nil
}

// eachExample checks each example against the CSV's entry for its kind, which it must have.
func (s subject) eachExample(check func(manifest.Object, v1alpha1.CRDDescription, finding.Position) []finding.Finding) (findings []finding.Finding, err error) {
	examples, err := s.Examples()
	owned := s.CSV.Spec.CustomResourceDefinitions.Owned
	for _, example := range examples {
		gvk := example.GroupVersionKind()
		if i := slices.IndexFunc(owned, func(d v1alpha1.CRDDescription) bool { return d.Kind == gvk.Kind && d.Version == gvk.Version }); i >= 0 {
			findings = append(findings, check(example, owned[i], s.ownedAt(i))...)
		} else {
			findings = append(findings, problem(finding.Error, example.Source.At(), "list its CRD as owned, or remove the example",
				"the example %s is of %s, which the bundle does not own", example, example.GetAPIVersion()))
		}
	}
	return findings, err
}

func (s subject) specDescriptors() ([]finding.Finding, error) {
	return s.eachExample(func(example manifest.Object, owned v1alpha1.CRDDescription, pos finding.Position) (findings []finding.Finding) {
		if _, ok := example.Object["spec"].(map[string]any); !ok {
			return []finding.Finding{noSpec(finding.Error, example)}
		}
		for _, field := range fields(example, "spec") {
			if !slices.ContainsFunc(owned.SpecDescriptors, func(d v1alpha1.SpecDescriptor) bool { return d.Path == field }) {
				findings = append(findings, problem(finding.Error, pos, "mark each field in the Go type with "+marker+":type=spec",
					"%s %s has no spec descriptor for %s", owned.Kind, owned.Version, field))
			}
		}
		return findings
	})
}

func (s subject) statusDescriptors() ([]finding.Finding, error) {
	return s.eachExample(func(example manifest.Object, owned v1alpha1.CRDDescription, pos finding.Position) []finding.Finding {
		switch {
		case len(fields(example, "status")) == 0:
			return []finding.Finding{problem(finding.Warning, example.Source.At(), "", "an example of %s has no status, so it does not test the descriptors", owned.Kind)}
		case len(owned.StatusDescriptors) == 0:
			return []finding.Finding{problem(finding.Error, pos, "mark the fields of the status with "+marker+":type=status", "%s %s has no status descriptors", owned.Kind, owned.Version)}
		}
		return nil
	})
}
