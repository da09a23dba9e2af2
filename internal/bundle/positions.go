package bundle

import (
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

// RolePosition is where the rules of the role whose name ends so were written, if the bundle was made of one.
func (b *Bundle) RolePosition(suffix string) finding.Position {
	for _, o := range b.inputs {
		if strings.HasSuffix(o.GetKind(), "Role") && strings.HasSuffix(o.GetName(), suffix) {
			return o.Source.At("rules")
		}
	}
	return finding.Position{}
}

// RulesPosition is where the manager's permissions are written.
func (b *Bundle) RulesPosition() finding.Position {
	if pos := b.RolePosition("manager-role"); pos.File != "" {
		return pos
	}
	if len(b.CSV.Spec.InstallStrategy.StrategySpec.ClusterPermissions) == 0 {
		return b.Position("spec", "install", "spec", "permissions")
	}
	return b.Position("spec", "install", "spec", "clusterPermissions")
}
