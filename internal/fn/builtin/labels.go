package builtin

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/fn/krm"
)

// followers are the selectors, by kind, that gain no label but follow one that they have.
var followers = map[string][]string{
	"Job": {"spec/selector"}, "PodDisruptionBudget": {"spec/selector"}, "CronJob": {"spec/jobTemplate/spec/selector"},
	"NetworkPolicy": {"spec/podSelector", "spec/ingress/from/podSelector", "spec/egress/to/podSelector"},
}

// podFollowers are those in a pod template.
var podFollowers = []string{
	"spec/topologySpreadConstraints/labelSelector",
	"spec/affinity/podAffinity/requiredDuringSchedulingIgnoredDuringExecution/labelSelector",
	"spec/affinity/podAffinity/preferredDuringSchedulingIgnoredDuringExecution/podAffinityTerm/labelSelector",
	"spec/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution/labelSelector",
	"spec/affinity/podAntiAffinity/preferredDuringSchedulingIgnoredDuringExecution/podAffinityTerm/labelSelector",
}

// labeller sets some labels, and counts those that it has set.
type labeller struct {
	labels map[string]string
	// narrows has a follower gain the labels that it lacks.
	narrows bool
	count   int
}

func labellerOf(config *yaml.Node) (*labeller, error) {
	labels, err := settings(config, []string{"SetLabels", "SetLabelConfig"}, "labels")
	switch written := krm.Field(config, "labels"); {
	case err != nil:
	case written == nil && len(labels) == 0:
		err = errors.New("its config names no label")
	case written != nil && (written.Kind != yaml.MappingNode || slices.ContainsFunc(written.Content, func(n *yaml.Node) bool { return n.Kind != yaml.ScalarNode })):
		err = errors.New("labels of its config must be keys with strings")
	}
	return &labeller{labels: labels}, err
}

func setLabels(list *krm.List) error {
	l, err := labellerOf(list.Config)
	if err != nil {
		return err
	}
	for _, item := range list.Items {
		if !item.IsLocal() {
			l.label(item)
		}
	}
	list.Results = append(list.Results, krm.Info("set %d labels in total", l.count))
	return nil
}

// setCommonLabels is v0.1, which is kustomize's commonLabels. It labels local objects too, and takes further fields.
func setCommonLabels(list *krm.List) error {
	l, err := labellerOf(list.Config)
	var further types.FsSlice
	if err := cmp.Or(err, decode(list.Config, "fieldSpecs", &further), decode(list.Config, "additionalLabelFields", &further)); err != nil {
		return err
	}
	l.narrows = true
	for _, item := range list.Items {
		l.label(item)
		if err := visit(item, further, yaml.MappingNode, func(mapping *yaml.Node) { l.set(mapping) }); err != nil {
			return err
		}
	}
	list.Results = append(list.Results, krm.Info("set %d labels in total", l.count))
	return nil
}

func (l *labeller) label(item krm.Item) {
	node, kind, templates := item.YNode(), item.GetKind(), templatesOf(item)
	l.set(node, "metadata", "labels")
	switch {
	case item.GetApiVersion() == "v1" && (kind == "Service" || kind == "ReplicationController"):
		l.set(node, "spec", "selector")
	case templateOf(item) != "" && item.Group() != "batch":
		l.set(node, "spec", "selector", "matchLabels")
		templates = append(templates, at(node, "spec/volumeClaimTemplates")...)
	case item.Group() == "batch" || item.Group() == "policy" || item.Group() == "networking.k8s.io":
		l.follow(node, followers[kind])
	}
	for _, template := range templates {
		l.set(template, "metadata", "labels")
		// kustomize knows the selectors in a pod of only these two kinds.
		if !l.narrows || kind == "Deployment" || kind == "StatefulSet" {
			l.follow(template, podFollowers)
		}
	}
}

func (l *labeller) set(node *yaml.Node, path ...string) {
	if len(l.labels) > 0 {
		l.count += len(l.labels)
		krm.SetAll(krm.Ensure(node, path...), l.labels)
	}
}

func (l *labeller) follow(node *yaml.Node, paths []string) {
	for _, path := range paths {
		for _, selector := range at(node, path+"/matchLabels") {
			l.count += len(l.labels)
			for _, key := range slices.Sorted(maps.Keys(l.labels)) {
				if l.narrows || krm.Field(selector, key) != nil {
					krm.Set(selector, key, l.labels[key])
				}
			}
		}
	}
}
