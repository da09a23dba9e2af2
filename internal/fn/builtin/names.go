package builtin

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/fn/krm"
)

// affix is the config of ensure-name-substring.
type affix struct {
	text     string
	isSuffix bool
	fields   types.FsSlice
}

func affixOf(config *yaml.Node) (a affix, err error) {
	data, err := settings(config, []string{"EnsureNameSubstring"})
	if err := cmp.Or(err, decode(config, "fieldSpecs", &a.fields), decode(config, "additionalNameFields", &a.fields)); err != nil {
		return a, err
	}
	mode, text := cmp.Or(data["editMode"], "prepend"), data["substring"]
	if krm.Text(krm.Field(config, "kind")) == "ConfigMap" {
		if len(data) != 1 {
			return a, errors.New("its config must have one key, prepend or append")
		}
		for key, value := range data {
			mode, text = key, value
		}
	}
	switch {
	case mode != "prepend" && mode != "append":
		return a, fmt.Errorf("it can prepend or append, and not %s", mode)
	case text == "":
		return a, errors.New("its config has no substring")
	}
	a.text, a.isSuffix = text, mode == "append"
	return a, nil
}

func (a affix) on(name string) string {
	switch {
	case strings.Contains(name, a.text):
		return name
	case a.isSuffix:
		return name + a.text
	}
	return a.text + name
}

// keepsName are the kinds whose names mean something to others than their users.
var keepsName = []string{"CustomResourceDefinition", "APIService", "Namespace", krm.Kptfile}

func ensureNameSubstring(list *krm.List) error {
	a, err := affixOf(list.Config)
	if err != nil {
		return err
	}
	items := slices.DeleteFunc(slices.Clone(list.Items), func(item krm.Item) bool { return item.GetKind() == krm.Kptfile || item.GetName() == "" })
	earlier, renamed := make([]string, len(items)), map[identity]bool{}
	for i, item := range items {
		if earlier[i] = item.GetName(); slices.Contains(keepsName, item.GetKind()) {
			continue
		}
		renamed[identity{group: item.Group(), kind: item.GetKind(), name: earlier[i]}] = true
		krm.Set(krm.Field(item.YNode(), "metadata"), "name", a.on(earlier[i]))
		if err := visit(item, a.fields, yaml.ScalarNode, func(field *yaml.Node) { field.Value = a.on(field.Value) }); err != nil {
			return err
		}
	}
	for _, item := range items {
		editDependencies(item, func(steps []string) {
			kind, name := len(steps)-2, len(steps)-1
			if kind > 0 && renamed[identity{group: steps[0], kind: steps[kind], name: steps[name]}] {
				steps[name] = a.on(steps[name])
			}
		})
	}
	return followRenames(items, earlier)
}

// batchSize is how many items kustomize gets at a time, since its time grows with their square.
const batchSize = 50

// followRenames corrects the fields that name an item by its earlier name. Only kustomize knows which those are, and it tells only by a build.
func followRenames(items []krm.Item, earlier []string) error {
	bearers := map[string][]int{}
	for i, name := range earlier {
		bearers[name] = append(bearers[name], i)
	}
	// These are made first, so that no batch sees what an earlier one has corrected.
	texts := make([][]byte, len(items))
	for i, item := range items {
		var err error
		if texts[i], err = asRenamed(item, i, earlier[i]); err != nil {
			return err
		}
	}
	for first := 0; first < len(items); first += batchSize {
		end := min(first+batchSize, len(items))
		needed := map[int]bool{}
		for i := first; i < end; i++ {
			needed[i] = true
			for _, f := range fieldsOf(items[i].YNode()) {
				for _, bearer := range bearers[f.value.Value] {
					needed[bearer] = true
				}
			}
		}
		var text []byte
		for _, i := range slices.Sorted(maps.Keys(needed)) {
			text = fmt.Appendf(text, "---\n%s\n", texts[i])
		}
		built, err := kustomized(text)
		if err != nil {
			return fmt.Errorf("following the new names: %w", err)
		}
		for _, node := range built {
			if i, err := strconv.Atoi(node.GetAnnotations()[positionKey]); err == nil && first <= i && i < end {
				takeStrings(items[i].YNode(), node.YNode())
			}
		}
	}
	return nil
}

// positionKey tells which item an object of a build stands for.
const positionKey = "slipway.dev/item"

// asRenamed returns an item with the notes that kustomize's own transformers leave on what they rename.
func asRenamed(item krm.Item, position int, earlier string) ([]byte, error) {
	const note = "internal.config.kubernetes.io/"
	item = item.Copy()
	item.RemoveAnnotation(krm.LocalConfig) // a build would drop it
	annotations := krm.Ensure(item.YNode(), "metadata", "annotations")
	krm.Set(annotations, positionKey, strconv.Itoa(position))
	if earlier != item.GetName() {
		krm.Set(annotations, note+"previousNames", earlier)
		krm.Set(annotations, note+"previousKinds", item.GetKind())
		krm.Set(annotations, note+"previousNamespaces", cmp.Or(item.GetNamespace(), "default"))
	}
	return krm.JSON(item.YNode())
}

func kustomized(documents []byte) ([]*yaml.RNode, error) {
	files := filesys.MakeFsInMemory()
	if err := cmp.Or(files.WriteFile("items.yaml", documents), files.WriteFile("kustomization.yaml", []byte("resources: [items.yaml]"))); err != nil {
		return nil, err
	}
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, ".")
	if err != nil {
		return nil, err
	}
	return built.ToRNodeSlice(), nil
}

// takeStrings gives each string of a tree the value that another tree has in the same place.
func takeStrings(node, from *yaml.Node) {
	if from == nil || from.Kind != node.Kind {
		return
	}
	if node.ShortTag() == yaml.NodeTagString && from.ShortTag() == yaml.NodeTagString {
		node.Value = from.Value
	}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 1 {
			takeStrings(child, krm.Field(from, node.Content[i-1].Value))
		} else if node.Kind == yaml.SequenceNode && i < len(from.Content) {
			takeStrings(child, from.Content[i])
		}
	}
}
