package builtin

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/pkg/util"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/fn/krm"
)

func setImage(list *krm.List) error {
	want, err := settings(list.Config, []string{"SetImage"}, "image")
	var further types.FsSlice
	if err := cmp.Or(err, decode(list.Config, "additionalImageFields", &further)); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if !slices.Contains([]string{"name", "newName", "newTag", "digest"}, key) {
			return fmt.Errorf("its config has the key %q: it takes name, newName, newTag and digest", key)
		}
	}
	if want["name"] == "" || want["newName"]+want["newTag"]+want["digest"] == "" {
		return errors.New("its config needs name, and one of newName, newTag and digest")
	}
	count := 0
	set := func(field *yaml.Node) {
		name, _, _ := util.SplitImageName(krm.Text(field))
		if name != want["name"] {
			return
		}
		version := strings.TrimPrefix(field.Value, name)
		if want["digest"] != "" {
			version = "@" + want["digest"]
		} else if want["newTag"] != "" {
			version = ":" + want["newTag"]
		}
		if image := cmp.Or(want["newName"], name) + version; image != field.Value {
			field.Value = image
			count++
		}
	}
	for _, item := range list.Items {
		pods := templatesOf(item)
		if item.GetKind() == "Pod" || item.GetKind() == "PodTemplate" {
			pods = append(at(item.YNode(), "template"), item.YNode())
		}
		for _, pod := range pods {
			for _, container := range append(at(pod, "spec/initContainers"), at(pod, "spec/containers")...) {
				set(krm.Field(container, "image"))
			}
		}
		if err := visit(item, further, yaml.ScalarNode, set); err != nil {
			return err
		}
	}
	list.Results = append(list.Results, krm.Info("summary: updated a total of %d image(s)", count))
	return nil
}
