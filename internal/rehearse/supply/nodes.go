package supply

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
)

// Node is one that a sample asks for, by its name or else by its labels.
type Node struct {
	Name   string
	Labels map[string]string
	// Sample is the first that asks for it.
	Sample string
	At     finding.Position
}

// nodeFields are the fields, in lower case, whose value is the name of a node or a list of such names.
var nodeFields = []string{"nodename", "nodenames", "targetnode", "targetnodes", corev1.LabelHostname}

// NodesOf returns the nodes that a plan's samples ask for.
func NodesOf(p *plan.Plan) []Node {
	return Nodes(slices.Concat(p.Releases[0].Samples, p.Newest().Samples))
}

// Nodes returns the nodes that samples name or select.
func Nodes(samples []manifest.Object) (nodes []Node) {
	for _, o := range samples {
		add := func(name string, labels map[string]string) {
			known := slices.ContainsFunc(nodes, func(n Node) bool { return n.Name == name && (name != "" || maps.Equal(n.Labels, labels)) })
			if !known && (name == "" || validation.IsDNS1123Subdomain(name) == nil) {
				nodes = append(nodes, Node{Name: name, Labels: labels, Sample: o.String(), At: o.Source.At("spec")})
			}
		}
		walk(o.Object["spec"], func(field string, value any) {
			field = strings.ToLower(field)
			switch labels := selectorOf(value); {
			case field == "nodeselector" && len(labels) > 0:
				add(labels[corev1.LabelHostname], labels)
			case slices.Contains(nodeFields, field), field == "node", field == "nodes":
				for _, name := range namesIn(value) {
					add(name, nil)
				}
			}
		})
	}
	return nodes
}

// walk calls visit for each field of a decoded object, at any depth, in a fixed order.
func walk(value any, visit func(field string, value any)) {
	switch value := value.(type) {
	case map[string]any:
		for _, field := range slices.Sorted(maps.Keys(value)) {
			visit(field, value[field])
			walk(value[field], visit)
		}
	case []any:
		for _, item := range value {
			walk(item, visit)
		}
	}
}

func namesIn(value any) (names []string) {
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	for _, item := range items {
		if name, _ := item.(string); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// selectorOf reads a node selector, plain or under matchLabels. It leaves out what a node could not have as a label.
func selectorOf(value any) map[string]string {
	fields, _ := value.(map[string]any)
	if inner, ok := fields["matchLabels"].(map[string]any); ok {
		fields = inner
	}
	labels := map[string]string{}
	for key, field := range fields {
		if text, ok := field.(string); ok && validation.IsQualifiedName(key) == nil && validation.IsValidLabelValue(text) == nil {
			labels[key] = text
		}
	}
	return labels
}
