package krm

import "slices"

// Selector matches the objects that have all its fields.
type Selector struct {
	APIVersion  string            `json:"apiVersion" yaml:"apiVersion,omitempty"`
	Kind        string            `json:"kind" yaml:"kind,omitempty"`
	Name        string            `json:"name" yaml:"name,omitempty"`
	Namespace   string            `json:"namespace" yaml:"namespace,omitempty"`
	Labels      map[string]string `json:"labels" yaml:"labels,omitempty"`
	Annotations map[string]string `json:"annotations" yaml:"annotations,omitempty"`
}

// IsEmpty reports whether the selector asks for nothing.
func (s Selector) IsEmpty() bool {
	return s.APIVersion+s.Kind+s.Name+s.Namespace == "" && len(s.Labels)+len(s.Annotations) == 0
}

func (s Selector) matches(item Item) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	has := func(field string, want map[string]string) bool {
		for key, value := range want {
			if got := Field(item.YNode(), "metadata", field, key); got == nil || Text(got) != value {
				return false
			}
		}
		return true
	}
	return is(s.APIVersion, item.GetApiVersion()) && is(s.Kind, item.GetKind()) && is(s.Name, item.GetName()) && is(s.Namespace, item.GetNamespace()) &&
		has("labels", s.Labels) && has("annotations", s.Annotations)
}

// Selection is the objects that match any selector, or all if there is none, less those that match any exclusion.
type Selection struct {
	Selectors []Selector `json:"selectors" yaml:"selectors,omitempty"`
	Exclude   []Selector `json:"exclude" yaml:"exclude,omitempty"`
}

// Has reports whether an item is selected.
func (s Selection) Has(item Item) bool {
	return (len(s.Selectors) == 0 || slices.ContainsFunc(s.Selectors, func(by Selector) bool { return by.matches(item) })) &&
		!slices.ContainsFunc(s.Exclude, func(by Selector) bool { return !by.IsEmpty() && by.matches(item) })
}
