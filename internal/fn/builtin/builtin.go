// Package builtin has the common functions of kpt's catalog, which run in process under their images' names.
package builtin

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/fn/krm"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// settings returns the data of a ConfigMap, or else the mapping at a path in a config of the function's own kind.
func settings(config *yaml.Node, kinds []string, path ...string) (map[string]string, error) {
	switch kind := krm.Text(krm.Field(config, "kind")); {
	case config == nil:
		return nil, errors.New("it has no config: give it key=value after --, or a configMap or configPath")
	case kind == "ConfigMap":
		return krm.Strings(krm.Field(config, "data")), nil
	case slices.Contains(kinds, kind):
		return krm.Strings(krm.Field(config, path...)), nil
	default:
		return nil, fmt.Errorf("its config is a %s, and must be a %s", kind, strings.Join(append([]string{"ConfigMap"}, kinds...), " or a "))
	}
}

// decode fills v from one field of a config, if it has that.
func decode(config *yaml.Node, field string, v any) error {
	node := krm.Field(config, field)
	if node == nil {
		return nil
	}
	data, err := krm.JSON(node)
	if err != nil {
		return err
	}
	if _, message, fix := manifest.Unmarshal(data, v); message != "" {
		return fmt.Errorf("%s of its config: %s: %s", field, message, fix)
	}
	return nil
}

// at returns the mappings at a path with slashes, which leads through every element of a list.
func at(node *yaml.Node, path string) (found []*yaml.Node) {
	switch {
	case node == nil:
	case node.Kind == yaml.SequenceNode:
		for _, element := range node.Content {
			found = append(found, at(element, path)...)
		}
	case path != "":
		key, rest, _ := strings.Cut(path, "/")
		return at(krm.Field(node, key), rest)
	case node.Kind == yaml.MappingNode:
		return []*yaml.Node{node}
	}
	return found
}

// templateOf returns the path of a workload's pod template, or "".
func templateOf(item krm.Item) string {
	switch group, kind := item.Group(), item.GetKind(); {
	case kind == "Deployment", kind == "ReplicaSet", kind == "DaemonSet", kind == "ReplicationController",
		kind == "StatefulSet" && group == "apps", kind == "Job" && group == "batch":
		return "spec/template"
	case kind == "CronJob" && group == "batch":
		return "spec/jobTemplate/spec/template"
	}
	return ""
}

// templatesOf returns the parts of an item that have metadata of their own for pods and jobs.
func templatesOf(item krm.Item) []*yaml.Node {
	if path := templateOf(item); path != "" {
		return append(at(item.YNode(), "spec/jobTemplate"), at(item.YNode(), path)...)
	}
	return nil
}
