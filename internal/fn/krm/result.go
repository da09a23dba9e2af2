package krm

import (
	"cmp"
	"fmt"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/finding"
)

// Result is something that a function has to say.
type Result struct {
	Message  string            `yaml:"message"`
	Severity finding.Severity  `yaml:"severity,omitempty"`
	Ref      *Ref              `yaml:"resourceRef,omitempty"`
	Field    *ResultField      `yaml:"field,omitempty"`
	File     *ResultFile       `yaml:"file,omitempty"`
	Tags     map[string]string `yaml:"tags,omitempty"`
	// Pos is its place, where a function inside slipway knows that better than the fields tell.
	Pos finding.Position `yaml:"-"`
}

// Ref names an object.
type Ref struct {
	APIVersion string `yaml:"apiVersion,omitempty"`
	Kind       string `yaml:"kind,omitempty"`
	Name       string `yaml:"name,omitempty"`
	Namespace  string `yaml:"namespace,omitempty"`
}

// ResultField names a field of that object.
type ResultField struct {
	Path     string `yaml:"path,omitempty"`
	Current  any    `yaml:"currentValue,omitempty"`
	Proposed any    `yaml:"proposedValue,omitempty"`
}

// ResultFile names a document.
type ResultFile struct {
	Path  string `yaml:"path,omitempty"`
	Index int    `yaml:"index,omitempty"`
}

// Info returns a result that is no fault.
func Info(format string, args ...any) Result {
	return Result{Message: fmt.Sprintf(format, args...), Severity: finding.Info}
}

// Ref returns what names the item in a result.
func (i Item) Ref() Ref { return Ref{i.GetApiVersion(), i.GetKind(), i.GetName(), i.GetNamespace()} }

// About returns r as a result about a field of an item.
func (r Result) About(item Item, field string) Result {
	r.Ref, r.File = new(item.Ref()), &ResultFile{item.Path, max(item.Index, 0)}
	if field != "" {
		r.Field = &ResultField{Path: field}
	}
	return r
}

// decodeResults also reads the form of 2020, where the list is in an object and a name is under metadata.
func decodeResults(node *yaml.Node) (results []Result, err error) {
	if node = cmp.Or(Field(node, "items"), node); node == nil || node.Kind == yaml.MappingNode {
		return nil, nil
	}
	if err := expand(node); err != nil {
		return nil, err
	}
	var decoded []*Result // a null keeps its place only among pointers
	if err := node.Decode(&decoded); err != nil {
		return nil, err
	}
	for i, r := range decoded {
		if r == nil {
			continue
		}
		if metadata := Field(node.Content[i], "resourceRef", "metadata"); metadata != nil {
			r.Ref.Name, r.Ref.Namespace = Text(Field(metadata, "name")), Text(Field(metadata, "namespace"))
		}
		if suggested := Field(node.Content[i], "field", "suggestedValue"); suggested != nil {
			r.Field.Proposed = Text(suggested)
		}
		results = append(results, *r)
	}
	return results, nil
}
