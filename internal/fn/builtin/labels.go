package builtin

import (
	"errors"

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

func setLabels(list *krm.List) error {
	labels, err := settings(list.Config, []string{"SetLabels"}, "labels")
	if err != nil {
		return err
	} else if len(labels) == 0 {
		return errors.New("its config names no label")
	}
	count := 0
	set := func(node *yaml.Node, path ...string) {
		count += len(labels)
		krm.SetAll(krm.Ensure(node, path...), labels)
	}
	follow := func(node *yaml.Node, paths []string) {
		for _, path := range paths {
			for _, selector := range at(node, path+"/matchLabels") {
				for key, value := range labels {
					if count++; krm.Field(selector, key) != nil {
						krm.Set(selector, key, value)
					}
				}
			}
		}
	}
	for _, item := range list.Items {
		if item.IsLocal() {
			continue
		}
		node, kind, templates := item.YNode(), item.GetKind(), templatesOf(item)
		set(node, "metadata", "labels")
		switch {
		case item.GetApiVersion() == "v1" && (kind == "Service" || kind == "ReplicationController"):
			set(node, "spec", "selector")
		case templateOf(item) != "" && item.Group() != "batch":
			set(node, "spec", "selector", "matchLabels")
			templates = append(templates, at(node, "spec/volumeClaimTemplates")...)
		case item.Group() == "batch" || item.Group() == "policy" || item.Group() == "networking.k8s.io":
			follow(node, followers[kind])
		}
		for _, template := range templates {
			set(template, "metadata", "labels")
			follow(template, podFollowers)
		}
	}
	list.Results = append(list.Results, krm.Info("set %d labels in total", count))
	return nil
}
