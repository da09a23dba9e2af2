package builtin

import (
	"cmp"
	"errors"
	"fmt"

	"sigs.k8s.io/kustomize/api/filters/fsslice"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/fn/krm"
)

func setAnnotations(list *krm.List) error {
	annotations, err := settings(list.Config, []string{"SetAnnotations", "SetAnnotationConfig"}, "annotations")
	var further types.FsSlice
	if err := cmp.Or(err, decode(list.Config, "fieldSpecs", &further), decode(list.Config, "additionalAnnotationFields", &further)); err != nil {
		return err
	} else if len(annotations) == 0 {
		return errors.New("its config names no annotation")
	}
	count := 0
	set := func(mapping *yaml.Node) {
		count += len(annotations)
		krm.SetAll(mapping, annotations)
	}
	for _, item := range list.Items {
		for _, owner := range append(templatesOf(item), item.YNode()) {
			set(krm.Ensure(owner, "metadata", "annotations"))
		}
		if err := visit(item, further, yaml.MappingNode, set); err != nil {
			return err
		}
	}
	list.Results = append(list.Results, krm.Info("set %d annotations in total", count))
	return nil
}

// visit calls do for the fields of an item that kustomize's field specs name.
func visit(item krm.Item, fields types.FsSlice, kind yaml.Kind, do func(*yaml.Node)) error {
	_, err := fsslice.Filter{FsSlice: fields, CreateKind: kind, SetValue: func(field *yaml.RNode) error {
		if field.YNode().Kind == kind {
			do(field.YNode())
		} else if !field.IsTaggedNull() {
			return errors.New("the field has another type")
		}
		return nil
	}}.Filter(item.RNode)
	if err != nil {
		return fmt.Errorf("%s: %w", item, err)
	}
	return nil
}
