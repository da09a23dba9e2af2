// Package bundle reads, generates and writes registry+v1 operator bundles.
package bundle

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-dev/slipway/internal/manifest"
)

const (
	annotationPrefix  = "operators.operatorframework.io.bundle."
	packageKey        = annotationPrefix + "package.v1"
	channelsKey       = annotationPrefix + "channels.v1"
	defaultChannelKey = annotationPrefix + "channel.default.v1"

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

	// csvSource is the CSV's file, or its base's. inputs and samples are what a generated bundle was made from.
	csvSource, dependenciesSource manifest.Document
	inputs, samples               []manifest.Object
}

// Property is a typed value that describes a bundle in a catalog.
type Property struct {
	Type  string          `json:"type"`
	Value json.RawMessage `json:"value"`
}

// Package is the name of the bundle's package.
func (b *Bundle) Package() string { return b.Annotations[packageKey] }

// Channel is the bundle's default channel, or else its first.
func (b *Bundle) Channel() string {
	first, _, _ := strings.Cut(b.Annotations[channelsKey], ",")
	return cmp.Or(b.Annotations[defaultChannelKey], strings.TrimSpace(first), "alpha")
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

// Clone returns a bundle whose CSV and annotations can be changed without changing b's.
func (b *Bundle) Clone() *Bundle {
	next := *b
	next.CSV, next.Annotations, next.Objects = b.CSV.DeepCopy(), maps.Clone(b.Annotations), slices.Clone(b.Objects)
	return &next
}

// versionedName matches NAME.v1.2.0, and NAME-v1.2.0-1 for a CSV with a release.
var versionedName = regexp.MustCompile(`^([^.]+?)(-v\d+)?\.`)

// WithVersion returns the bundle as the given version, with one upgrade edge: from the CSV
// named replaces, or from none if that is empty.
func (b *Bundle) WithVersion(version semver.Version, replaces string) *Bundle {
	next := b.Clone()
	csv := next.CSV
	prefix := b.Package()
	if m := versionedName.FindStringSubmatch(csv.Name); m != nil {
		prefix = m[1]
	}
	csv.Name = prefix + ".v" + strings.ToLower(strings.ReplaceAll(version.String(), "+", "-"))
	csv.Spec.Version.Version, csv.Spec.Release.Release = version, nil
	csv.Spec.Replaces, csv.Spec.Skips = replaces, nil
	delete(csv.Annotations, v1alpha1.SkipRangeAnnotationKey)
	return next
}

// WithImage returns the bundle with one image replaced wherever the CSV names it.
func (b *Bundle) WithImage(from, to string) *Bundle {
	next := b.Clone()
	if from == "" { // every unset value would match
		return next
	}
	swap := func(s *string) {
		if *s == from {
			*s = to
		}
	}
	for _, c := range next.Containers() {
		swap(&c.Image)
		for i := range c.Env {
			swap(&c.Env[i].Value)
		}
	}
	for i := range next.CSV.Spec.RelatedImages {
		swap(&next.CSV.Spec.RelatedImages[i].Image)
	}
	if next.CSV.Annotations["containerImage"] == from {
		next.CSV.Annotations["containerImage"] = to
	}
	return next
}
