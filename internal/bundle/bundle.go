// Package bundle reads, generates and writes registry+v1 operator bundles.
package bundle

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/apis/scorecard/v1alpha3"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// The keys of the annotations.
const (
	MediaTypeKey      = keyPrefix + "bundle.mediatype.v1"
	ManifestsKey      = keyPrefix + "bundle.manifests.v1"
	MetadataKey       = keyPrefix + "bundle.metadata.v1"
	PackageKey        = keyPrefix + "bundle.package.v1"
	ChannelsKey       = keyPrefix + "bundle.channels.v1"
	DefaultChannelKey = keyPrefix + "bundle.channel.default.v1"
	TestConfigKey     = keyPrefix + "test.config.v1"

	builderKey       = keyPrefix + "metrics.builder"
	metricsTypeKey   = keyPrefix + "metrics.mediatype.v1"
	layoutKey        = keyPrefix + "metrics.project_layout"
	testMediaTypeKey = keyPrefix + "test.mediatype.v1"
	keyPrefix        = "operators.operatorframework.io."
)

// GeneratedKeys are those that Generate may set, in the order to write them.
var GeneratedKeys = []string{MediaTypeKey, ManifestsKey, MetadataKey, PackageKey, ChannelsKey, DefaultChannelKey, builderKey, metricsTypeKey, layoutKey, testMediaTypeKey, TestConfigKey}

const (
	// MediaType is the one format of bundle that there is.
	MediaType = "registry+v1"
	// ImageKey is the CSV's annotation that names the operator's own image.
	ImageKey = "containerImage"
	// CSVBuilderKey and CSVLayoutKey are the CSV's annotations that say how it was made.
	CSVBuilderKey = "operators.operatorframework.io/builder"
	CSVLayoutKey  = "operators.operatorframework.io/project_layout"
	// WatchVariable tells a manager which namespaces to watch.
	WatchVariable = "WATCH_NAMESPACE"

	examplesKey = "alm-examples"
	csvKind     = v1alpha1.ClusterServiceVersionKind
	// CRDKind is the kind of a CustomResourceDefinition.
	CRDKind = "CustomResourceDefinition"
)

// Bundle is one release of an operator, as OLM installs it. Methods that change it return a copy.
type Bundle struct {
	CSV *v1alpha1.ClusterServiceVersion
	// Objects are the other manifests.
	Objects     []manifest.Object
	Annotations map[string]string
	// Dependencies and Properties are from metadata/.
	Dependencies, Properties []Property
	// Doubts are warnings of text in its files that was likely meant otherwise.
	Doubts []finding.Finding

	// csvSource is the CSV's file, or its base's. inputs and samples are what a generated bundle was made from.
	csvSource, dependenciesSource, propertiesSource, annotationsSource manifest.Document
	inputs, samples                                                    []manifest.Object
	// written is the CSV as it was read, until it is changed.
	written   *unstructured.Unstructured
	scorecard *v1alpha3.Configuration
	// derivedModes is set for a generated bundle whose base gives no install modes.
	derivedModes bool
	// derived is set for a bundle of a Series.
	derived map[*unstructured.Unstructured]map[reflect.Type]any
}

// Property is a typed value that describes a bundle in a catalog.
type Property = catalog.Property

// HasDerivedModes reports whether the install modes are slipway's assumption, for want of a base that gives them.
func (b *Bundle) HasDerivedModes() bool { return b.derivedModes }

// Package is the name of the bundle's package.
func (b *Bundle) Package() string { return b.Annotations[PackageKey] }

// Channels are those that the bundle asks to be in.
func (b *Bundle) Channels() []string {
	return strings.FieldsFunc(b.Annotations[ChannelsKey], func(r rune) bool { return r == ',' || r == ' ' })
}

// Channel is the bundle's default channel, or else its first.
func (b *Bundle) Channel() string {
	return cmp.Or(b.Annotations[DefaultChannelKey], append(b.Channels(), "alpha")[0])
}

// Edges are the upgrade edges that the CSV declares. They count only once they are in a catalog's channel.
func (b *Bundle) Edges() catalog.Entry {
	return catalog.Entry{Name: b.CSV.Name, Replaces: b.CSV.Spec.Replaces, Skips: b.CSV.Spec.Skips, SkipRange: b.CSV.Annotations[v1alpha1.SkipRangeAnnotationKey]}
}

// WithEdges returns the bundle with its CSV declaring the edges of an entry.
func (b *Bundle) WithEdges(e catalog.Entry) *Bundle {
	next := b.Clone()
	next.CSV.Spec.Replaces, next.CSV.Spec.Skips = e.Replaces, e.Skips
	delete(next.CSV.Annotations, v1alpha1.SkipRangeAnnotationKey)
	if e.SkipRange != "" {
		metav1.SetMetaDataAnnotation(&next.CSV.ObjectMeta, v1alpha1.SkipRangeAnnotationKey, e.SkipRange)
	}
	return next
}

// CRDs returns the bundle's CustomResourceDefinitions. Of a v1beta1 one, only the names and versions are kept.
func (b *Bundle) CRDs() ([]apiextensionsv1.CustomResourceDefinition, error) {
	crds, err := manifest.DecodeKind[apiextensionsv1.CustomResourceDefinition](b.Objects, CRDKind)
	if err != nil {
		return nil, err
	}
	for i, o := range manifest.OfKind(b.Objects, CRDKind) {
		if only, _, _ := unstructured.NestedString(o.Object, "spec", "version"); only != "" && len(crds[i].Spec.Versions) == 0 {
			crds[i].Spec.Versions = []apiextensionsv1.CustomResourceDefinitionVersion{{Name: only, Served: true, Storage: true}}
		}
	}
	return crds, nil
}

// Deployments returns the CSV's Deployments.
func (b *Bundle) Deployments() []v1alpha1.StrategyDeploymentSpec {
	return b.CSV.Spec.InstallStrategy.StrategySpec.DeploymentSpecs
}

// Containers returns every container and init container of the CSV's Deployments.
func (b *Bundle) Containers() (all []*corev1.Container) {
	deployments := b.Deployments()
	for i := range deployments {
		pod := &deployments[i].Spec.Template.Spec
		for _, containers := range [][]corev1.Container{pod.Containers, pod.InitContainers} {
			for j := range containers {
				all = append(all, &containers[j])
			}
		}
	}
	return all
}

// WatchesNamespace reports whether a container has WatchVariable.
func WatchesNamespace(c *corev1.Container) bool {
	return slices.ContainsFunc(c.Env, func(e corev1.EnvVar) bool { return e.Name == WatchVariable })
}

// Clone returns a bundle whose CSV and annotations can be changed without changing b's.
func (b *Bundle) Clone() *Bundle {
	next := *b
	next.CSV, next.Annotations, next.Objects = b.CSV.DeepCopy(), maps.Clone(b.Annotations), slices.Clone(b.Objects)
	next.written = nil
	return &next
}
