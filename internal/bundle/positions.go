package bundle

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// Position is where a field of the CSV is written: in the committed CSV, or in a generated one's base.
func (b *Bundle) Position(path ...string) finding.Position { return b.csvSource.At(path...) }

// DeploymentPosition is where a field of one of the CSV's Deployments is written.
func (b *Bundle) DeploymentPosition(name string, path ...string) finding.Position {
	for _, o := range manifest.OfKind(b.inputs, "Deployment") {
		if o.GetName() == name {
			return o.Source.At(path...)
		}
	}
	i := slices.IndexFunc(b.Deployments(), func(d v1alpha1.StrategyDeploymentSpec) bool { return d.Name == name })
	return b.Position(append([]string{"spec", "install", "spec", "deployments", strconv.Itoa(i)}, path...)...)
}

// DependencyPosition is where one of the Dependencies is written.
func (b *Bundle) DependencyPosition(i int) finding.Position {
	return b.dependenciesSource.At("dependencies", strconv.Itoa(i))
}

// PropertyPosition is where one of the Properties is written.
func (b *Bundle) PropertyPosition(i int) finding.Position {
	return b.propertiesSource.At("properties", strconv.Itoa(i))
}

// AnnotationPosition is where one of the Annotations is written.
func (b *Bundle) AnnotationPosition(key string) finding.Position {
	return b.annotationsSource.At("annotations", key)
}

// RulesPosition is where the manager's permissions are written.
func (b *Bundle) RulesPosition() finding.Position {
	for _, o := range b.inputs {
		if strings.HasSuffix(o.GetKind(), "Role") && strings.HasSuffix(o.GetName(), "manager-role") {
			return o.Source.At("rules")
		}
	}
	if len(b.CSV.Spec.InstallStrategy.StrategySpec.ClusterPermissions) == 0 {
		return b.Position("spec", "install", "spec", "permissions")
	}
	return b.Position("spec", "install", "spec", "clusterPermissions")
}

// Examples returns the objects of the CSV's alm-examples.
func (b *Bundle) Examples() ([]manifest.Object, error) {
	text := strings.TrimSpace(b.CSV.Annotations[examplesKey])
	if text == "" {
		return nil, nil
	}
	pos := b.Position("metadata", "annotations", examplesKey)
	var items []json.RawMessage
	if err := json.Unmarshal([]byte(text), &items); err != nil {
		return nil, finding.Reject(finding.Manifest, pos, "alm-examples is not a JSON array: "+err.Error(), "correct the JSON, or generate the bundle again")
	}
	examples := make([]manifest.Object, len(items))
	for i, item := range items {
		o, err := manifest.Document{Pos: pos, JSON: item}.Object()
		if err != nil {
			return nil, err
		}
		for _, input := range b.samples {
			if input.GroupVersionKind() == o.GroupVersionKind() && input.GetName() == o.GetName() {
				o.Source = input.Source
			}
		}
		examples[i] = o
	}
	return examples, nil
}
