package builtin

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/fn/krm"
)

// createSetters gives each field that has a setter's value the comment by which apply-setters finds it.
func createSetters(list *krm.List) error {
	data, err := settings(list.Config, nil)
	if err != nil {
		return err
	}
	// The longest value comes first, so that one which is a part of it does not take its place.
	names := slices.SortedFunc(maps.Keys(data), func(a, b string) int { return cmp.Or(len(data[b])-len(data[a]), strings.Compare(a, b)) })
	var pairs, listNames []string
	lists := map[string][]string{}
	for _, name := range names {
		if data[name] == "" {
			return fmt.Errorf("the setter %s has no value to look for", name)
		}
		if value, err := krm.Parse(data[name]); err == nil && value.Kind == yaml.SequenceNode {
			lists[name], listNames = valuesOf(value), append(listNames, name)
		} else {
			pairs = append(pairs, data[name], "${"+name+"}")
		}
	}
	replacer := strings.NewReplacer(pairs...)
	patternOf := func(f field) string {
		if f.isList() {
			if i := slices.IndexFunc(listNames, func(name string) bool { return slices.Equal(lists[name], valuesOf(f.value)) }); i >= 0 {
				return "${" + listNames[i] + "}"
			}
		}
		if pattern := replacer.Replace(f.value.Value); f.isScalar() && pattern != f.value.Value && !strings.Contains(pattern, "\n") {
			return pattern
		}
		return ""
	}

	for _, item := range list.Items {
		for _, f := range fieldsOf(item.YNode()) {
			// Within brackets or braces, a value has no line of its own for a comment.
			if slices.ContainsFunc(fieldsInFlow(f.value), func(inner field) bool { return patternOf(inner) != "" }) {
				f.value.Style = 0
			}
			if pattern := patternOf(f); pattern != "" {
				f.comment(setterMark + pattern)
				list.Results = append(list.Results, krm.Info("Added line comment %q", setterMark+pattern).About(item, f.path))
			}
		}
	}
	if list.Results == nil {
		return errors.New("no field has the value of any setter")
	}
	return nil
}

func fieldsInFlow(node *yaml.Node) []field {
	if node.Style&yaml.FlowStyle == 0 {
		return nil
	}
	return fieldsOf(node)
}
