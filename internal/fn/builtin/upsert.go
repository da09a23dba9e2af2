package builtin

import (
	"errors"
	"slices"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/fn/krm"
)

const targetPath = "config.kubernetes.io/target-path"

// functionKeys are the annotations that make an object a function's config.
var functionKeys = []string{krm.FunctionKey, krm.OldFunctionKey}

// upsertResource puts its config, or each item of that, in the place of the object with the same identity, or else adds it.
func upsertResource(list *krm.List) error {
	if list.Config == nil {
		return errors.New("it has no config: give it the object with --fn-config or configPath")
	}
	objects := []*yaml.Node{list.Config}
	if krm.Text(krm.Field(list.Config, "kind")) == "List" {
		objects = at(list.Config, "items")
	}
	for _, object := range objects {
		next := krm.Item{RNode: yaml.NewRNode(object), Index: krm.Unplaced}
		next.Path = next.Annotation(targetPath)
		for _, key := range append([]string{targetPath}, functionKeys...) {
			next.RemoveAnnotation(key)
		}
		isNew := true
		for i, item := range list.Items {
			isConfig := slices.ContainsFunc(functionKeys, func(key string) bool { return item.Annotation(key) != "" })
			if !isConfig && identityOf(item) == identityOf(next) && (next.Path == "" || next.Path == item.Path) {
				list.Items[i].RNode, isNew = next.Copy().RNode, false
			}
		}
		if isNew {
			list.Items = append(list.Items, next)
		}
	}
	return nil
}

// identity is the same for an object in any version of its API.
type identity struct{ group, kind, namespace, name string }

func identityOf(item krm.Item) identity {
	return identity{item.Group(), item.GetKind(), item.GetNamespace(), item.GetName()}
}
