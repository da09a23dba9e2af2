package builtin

import (
	"errors"

	"sigs.k8s.io/kustomize/api/filters/replacement"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/fn/krm"
)

func applyReplacements(list *krm.List) error {
	var filter replacement.Filter
	if err := decode(list.Config, "replacements", &filter.Replacements); err != nil {
		return err
	} else if krm.Text(krm.Field(list.Config, "kind")) != "ApplyReplacements" {
		return errors.New("its config must be an ApplyReplacements of fn.kpt.dev/v1alpha1")
	}
	nodes := make([]*yaml.RNode, len(list.Items))
	for i, item := range list.Items {
		nodes[i] = item.RNode
	}
	_, err := filter.Filter(nodes)
	return err
}
