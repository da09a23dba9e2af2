package builtin

import (
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/krm"
)

// listedSetter is a setter's value and its type, and the number of fields that use it.
type listedSetter struct {
	value, kind string
	count       int
}

func listSetters(list *krm.List) error {
	all := map[string]listedSetter{}
	for name, value := range declaredSetters(list.Items) {
		all[name] = listedSetter{value: value, kind: "str"}
		if node, err := krm.Parse(value); err == nil && node.Kind == yaml.SequenceNode {
			all[name] = listedSetter{value: listText(node), kind: "array"}
		}
	}
	use := func(placeholder, value, kind string) {
		name := strings.Trim(placeholder, "${}")
		setter, isKnown := all[name]
		if !isKnown {
			setter.value = value
		}
		if !isKnown || setter.kind == "str" {
			setter.kind = kind
		}
		setter.count++
		all[name] = setter
	}
	for _, item := range list.Items {
		for _, f := range fieldsOf(item.YNode()) {
			switch pattern := f.setterPattern(); {
			case pattern == "":
			case f.isList():
				use(pattern, listText(f.value), "array")
			case f.isScalar():
				names := placeholder.FindAllString(pattern, -1)
				for i, value := range presentValues(pattern, f.value.Value) {
					use(names[i], value, strings.TrimPrefix(f.value.ShortTag(), "!!"))
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		s := all[name]
		list.Results = append(list.Results, krm.Info("Name: %s, Value: %s, Type: %s, Count: %d", name, s.value, s.kind, s.count))
	}
	if len(all) == 0 {
		list.Results = append(list.Results, krm.Result{Message: "no setters found", Severity: finding.Warning})
	}
	return nil
}

func listText(list *yaml.Node) string { return "[" + strings.Join(valuesOf(list), ", ") + "]" }

// declaredSetters returns the values that the package's Kptfile gives to apply-setters.
func declaredSetters(items []krm.Item) map[string]string {
	fileAt := func(path string) *yaml.Node {
		if i := slices.IndexFunc(items, func(item krm.Item) bool { return item.Path == path }); i >= 0 {
			return items[i].YNode()
		}
		return nil
	}
	values := map[string]string{}
	for _, entry := range at(fileAt(krm.Kptfile), "pipeline/mutators") {
		if strings.Contains(krm.Text(krm.Field(entry, "image")), "apply-setters") {
			maps.Copy(values, krm.Strings(krm.Field(entry, "configMap")))
			maps.Copy(values, krm.Strings(krm.Field(fileAt(krm.Text(krm.Field(entry, "configPath"))), "data")))
		}
	}
	return values
}
