package generate

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/component-helpers/auth/rbac/validation"
)

// The fields of a CSV that are treated apart from the others.
const (
	annotationsField = "metadata.annotations."
	examplesField    = annotationsField + "alm-examples"
	imageField       = annotationsField + "containerImage"
	skipRangeField   = annotationsField + v1alpha1.SkipRangeAnnotationKey
	replacesField    = "spec.replaces"
	skipsField       = "spec.skips"
	deploymentsField = "spec.install.spec.deployments"

	// wholeObject is the one field of any other object.
	wholeObject = "object"
)

var edgeFields = []string{replacesField, skipsField, skipRangeField}

// facts are what a field says, one statement each, so that order and formatting do not count.
type facts map[string]bool

// without returns, in order, the facts that others lacks.
func (f facts) without(others facts) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f)), func(fact string) bool { return others[fact] })
}

// fields are the parts of an object in which an edit is noticed, by their paths.
type fields map[string]facts

// splitFields are the mappings of a CSV whose keys are each a field.
var splitFields = []string{"metadata", "metadata.annotations", "spec", "spec.customresourcedefinitions", "spec.install", "spec.install.spec"}

// fieldsOf leaves out stamps, and the name and version that each release sets anew.
func fieldsOf(o *unstructured.Unstructured) fields {
	content := withoutStamps(o)
	all := fields{}
	if o.GetKind() != v1alpha1.ClusterServiceVersionKind {
		all[wholeObject] = facts{}
		all[wholeObject].add("", content)
		return all
	}
	// A round trip through the type gives the spelling of a generated CSV, and drops what OLM does not read.
	if csv, ok := as[v1alpha1.ClusterServiceVersion](content); ok {
		content, _ = as[map[string]any](&csv)
	}
	for _, path := range []string{"metadata.name", "metadata.namespace", "spec.version", "spec.install.strategy"} {
		unstructured.RemoveNestedField(content, strings.Split(path, ".")...)
	}
	all.split("metadata", content["metadata"])
	all.split("spec", content["spec"])
	return all
}

func (all fields) split(path string, value any) {
	if children, isMap := value.(map[string]any); isMap && slices.Contains(splitFields, path) {
		for key, child := range children {
			all.split(path+"."+key, child)
		}
		return
	}
	if text, isText := value.(string); isText && path == examplesField {
		_ = json.Unmarshal([]byte(text), &value) // what is no JSON stays text
	}
	found := facts{}
	found.add("", value)
	if len(found) > 0 {
		all[path] = found
	}
}

func (f facts) add(path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			f.add(strings.TrimPrefix(path+"."+key, "."), child)
		}
	case []any:
		for _, item := range value {
			f.addItem(path, item)
		}
	case nil:
	default:
		if value != "" && value != false { // generators differ in which empty values they write
			f.state(path, compact(value))
		}
	}
}

// itemKeys are those that tell the items of a list apart.
var itemKeys = []string{"name", "generateName", "serviceAccountName", "path", "type", "kind"}

func (f facts) addItem(path string, item any) {
	object, _ := item.(map[string]any)
	if object["verbs"] != nil {
		rule, _ := as[rbacv1.PolicyRule](object)
		for _, r := range validation.BreakdownRule(rule) {
			target := slices.DeleteFunc(slices.Concat(r.APIGroups, r.Resources, r.ResourceNames, r.NonResourceURLs), func(s string) bool { return s == "" })
			f.state(path, r.Verbs[0]+" "+strings.Join(target, "/"))
		}
		return
	}
	for _, key := range itemKeys {
		if name, isText := object[key].(string); isText && name != "" {
			f.add(fmt.Sprintf("%s[%s]", path, name), object)
			return
		}
	}
	if object != nil {
		f.add(path+"[]", object)
		return
	}
	f.state(path, compact(item))
}

func (f facts) state(path, text string) { f[strings.TrimPrefix(path+": "+text, ": ")] = true }

func compact(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it was read from JSON
	return strings.TrimSpace(text.String())
}

// as converts a value to another type through JSON.
func as[T any](value any) (converted T, ok bool) {
	data, err := json.Marshal(value)
	ok = err == nil && json.Unmarshal(data, &converted) == nil
	return converted, ok
}
