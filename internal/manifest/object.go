package manifest

import (
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/finding/redact"
)

// Object is a Kubernetes object of any kind.
type Object struct {
	*unstructured.Unstructured
	// Source is the document that the object came from, before any change. It may be empty.
	Source Document
}

// Object reads the document as a Kubernetes object.
func (d Document) Object() (Object, error) {
	var header struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Metadata   struct {
			Name string `json:"name"`
		} `json:"metadata"`
	}
	if err := d.Decode(finding.Manifest, &header); err != nil {
		return Object{}, err
	}
	o := Object{Unstructured: &unstructured.Unstructured{}, Source: d}
	if err := utiljson.Unmarshal(d.JSON, &o.Object); err != nil {
		return Object{}, finding.Reject(finding.Manifest, d.At(), err.Error(), "correct the value")
	}
	// Not the header's: it would take Kind for kind, which Kubernetes does not.
	if o.GetAPIVersion() == "" || o.GetKind() == "" {
		return Object{}, finding.Reject(finding.Manifest, d.At(), "the document has no apiVersion or no kind", "add both, or move the file out of the manifests")
	}
	if o.GetKind() == "Secret" { // every manifest passes here, so nothing that quotes one later can show its values
		redact.Learn(redact.SecretValues(d.JSON)...)
	}
	return o, nil
}

// ReadObjects returns the objects of a file. A List, as kubectl writes it, gives its items.
func ReadObjects(path string) ([]Object, error) {
	documents, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Objects(documents)
}

// ParseObjects is ReadObjects for normalized text.
func ParseObjects(file string, text []byte) ([]Object, error) {
	documents, err := Parse(file, text)
	if err != nil {
		return nil, err
	}
	return Objects(documents)
}

// Objects is ReadObjects for documents that are already read.
func Objects(documents []Document) (objects []Object, err error) {
	for _, d := range documents {
		o, err := d.Object()
		if err != nil {
			return nil, err
		}
		if o.GetKind() != "List" {
			objects = append(objects, o)
			continue
		}
		var list struct {
			Items []json.RawMessage `json:"items"`
		}
		if err := d.Decode(finding.Manifest, &list); err != nil {
			return nil, err
		}
		pos := d.At("items")
		for _, item := range list.Items {
			if o, err = (Document{Pos: pos, JSON: item}).Object(); err != nil {
				return nil, err
			}
			objects = append(objects, o)
		}
	}
	return objects, nil
}

// Decode fills a typed value from the object as it is now.
func (o Object) Decode(v any) error {
	current := o.Source
	var err error
	if current.JSON, err = json.Marshal(o.Object); err != nil {
		return err
	}
	return current.Decode(finding.Manifest, v)
}

// Copy returns an object that can be changed without changing o.
func (o Object) Copy() Object { return Object{o.DeepCopy(), o.Source} }

func (o Object) String() string { return fmt.Sprintf("%s %s", o.GetKind(), o.GetName()) }

// Named returns an object that has only a kind and a name.
func Named(kind, name string) Object {
	return Object{Unstructured: &unstructured.Unstructured{Object: map[string]any{"kind": kind, "metadata": map[string]any{"name": name}}}}
}

// OfKind returns the objects of one kind.
func OfKind(objects []Object, kind string) (found []Object) {
	for _, o := range objects {
		if o.GetKind() == kind {
			found = append(found, o)
		}
	}
	return found
}

// DecodeKind returns the objects of one kind as typed values.
func DecodeKind[T any](objects []Object, kind string) ([]T, error) {
	matching := OfKind(objects, kind)
	values := make([]T, len(matching))
	for i, o := range matching {
		if err := o.Decode(&values[i]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// Original returns the object as its file has it, before kustomize or anything else changed it.
func (d Document) Original() (Object, error) {
	if err := d.convert(); err != nil {
		return Object{}, err
	}
	return d.Object()
}
