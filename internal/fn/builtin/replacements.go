package builtin

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/filters/replacement"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"
	"sigs.k8s.io/kustomize/kyaml/utils"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/fn/krm"
)

func replacementsOf(config *yaml.Node) (all []types.Replacement, err error) {
	if krm.Text(krm.Field(config, "kind")) != "ApplyReplacements" {
		return nil, errors.New("its config must be an ApplyReplacements of fn.kpt.dev/v1alpha1")
	}
	err = decode(config, "replacements", &all)
	return all, err
}

func applyReplacements(list *krm.List) error {
	replacements, err := replacementsOf(list.Config)
	if err != nil {
		return err
	}
	nodes := make([]*yaml.RNode, len(list.Items))
	for i, item := range list.Items {
		nodes[i] = item.RNode
	}
	_, err = replacement.Filter{Replacements: replacements}.Filter(nodes)
	return err
}

// labelSelectors names them if a config has any, since applyFirstReplacements does not.
func labelSelectors(config *yaml.Node) string {
	for _, selector := range append(at(config, "replacements/targets/select"), at(config, "replacements/targets/reject")...) {
		if cmp.Or(krm.Field(selector, "labelSelector"), krm.Field(selector, "annotationSelector")) != nil {
			return "selectors of labels and annotations in this version"
		}
	}
	return ""
}

// applyFirstReplacements is v0.1.0 and v0.1.1, which have the replacements of kustomize 4.4. Unlike today's library, those
// pass over a target that lacks the field, match names literally, and give the target the source's type.
func applyFirstReplacements(list *krm.List) error {
	replacements, err := replacementsOf(list.Config)
	if err != nil {
		return err
	}
	for _, r := range replacements {
		if r.Source == nil || r.Targets == nil {
			return errors.New("each replacement needs a source and targets")
		}
		value, err := sourceValue(list.Items, r.Source)
		if err != nil {
			return err
		}
		for _, target := range r.Targets {
			if target.Select == nil {
				return errors.New("each target needs select")
			}
			for _, item := range list.Items {
				isRejected := slices.ContainsFunc(target.Reject, func(s *types.Selector) bool { return isSelected(item, s.ResId) })
				if !isSelected(item, target.Select.ResId) || isRejected {
					continue
				}
				if err := replaceIn(item, target, value); err != nil {
					return fmt.Errorf("%s: %w", item, err)
				}
			}
		}
	}
	return nil
}

func isSelected(item krm.Item, selector resid.ResId) bool {
	group, version := resid.ParseGroupVersion(item.GetApiVersion())
	id := resid.ResId{Gvk: resid.Gvk{Group: group, Version: version, Kind: item.GetKind()}, Name: item.GetName(), Namespace: item.GetNamespace()}
	return id.IsSelectedBy(selector)
}

func sourceValue(items []krm.Item, source *types.SourceSelector) (*yaml.Node, error) {
	sources := slices.DeleteFunc(slices.Clone(items), func(item krm.Item) bool { return !isSelected(item, source.ResId) })
	if len(sources) != 1 {
		return nil, fmt.Errorf("the source %s must select one object, and selects %d", source, len(sources))
	}
	path := cmp.Or(source.FieldPath, types.DefaultReplacementFieldPath)
	field, err := sources[0].Pipe(yaml.Lookup(utils.SmarterPathSplitter(path, ".")...))
	if err != nil || field.IsNilOrEmpty() {
		return nil, cmp.Or(err, fmt.Errorf("the source %s has no %s", sources[0], path))
	}
	value := yaml.CopyYNode(field.YNode())
	if o := source.Options; o != nil && o.Delimiter != "" {
		parts := strings.Split(value.Value, o.Delimiter)
		if value.Kind != yaml.ScalarNode || o.Index < 0 || o.Index >= len(parts) {
			return nil, fmt.Errorf("%s of %s has no part %d between %q", path, sources[0], o.Index, o.Delimiter)
		}
		value.Value = parts[o.Index]
	}
	return value, nil
}

func replaceIn(item krm.Item, target *types.TargetSelector, source *yaml.Node) error {
	paths, o := target.FieldPaths, cmp.Or(target.Options, &types.FieldOptions{})
	if len(paths) == 0 {
		paths = []string{types.DefaultReplacementFieldPath}
	}
	for _, path := range paths {
		getter := yaml.Lookup(utils.SmarterPathSplitter(path, ".")...)
		if o.Create {
			getter.Create = source.Kind
		}
		found, err := item.Pipe(getter)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		} else if found == nil {
			continue
		}
		field, value := found.YNode(), yaml.CopyYNode(source)
		if o.Delimiter != "" {
			if field.Kind != yaml.ScalarNode {
				return fmt.Errorf("%s is no scalar, so it takes no delimiter", path)
			}
			value.Value = strings.Join(withPart(strings.Split(field.Value, o.Delimiter), o.Index, source.Value), o.Delimiter)
			value.Tag = yaml.NodeTagString
		}
		value.HeadComment, value.LineComment, value.FootComment = field.HeadComment, field.LineComment, field.FootComment
		*field = *value
	}
	return nil
}

// withPart replaces one part. An index before the first or after the last adds a part there.
func withPart(parts []string, index int, part string) []string {
	switch {
	case index < 0:
		return slices.Insert(parts, 0, part)
	case index >= len(parts):
		return append(parts, part)
	}
	parts[index] = part
	return parts
}
