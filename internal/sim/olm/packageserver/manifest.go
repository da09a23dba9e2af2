package packageserver

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/internal/catalog"
)

// Manifest is a PackageManifest. Upstream keeps this type in a module that cannot be imported.
type Manifest struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct{} `json:"spec"`
	Status            status   `json:"status"`

	icon v1alpha1.Icon
}

type status struct {
	CatalogSource            string           `json:"catalogSource"`
	CatalogSourceDisplayName string           `json:"catalogSourceDisplayName"`
	CatalogSourcePublisher   string           `json:"catalogSourcePublisher"`
	CatalogSourceNamespace   string           `json:"catalogSourceNamespace"`
	Provider                 v1alpha1.AppLink `json:"provider"`
	PackageName              string           `json:"packageName"`
	Deprecation              *deprecation     `json:"deprecation,omitempty"`
	Channels                 []channel        `json:"channels"`
	DefaultChannel           string           `json:"defaultChannel"`
}

type deprecation struct {
	Message string `json:"message"`
}

type channel struct {
	Name        string       `json:"name"`
	CurrentCSV  string       `json:"currentCSV"`
	Description description  `json:"currentCSVDesc"`
	Deprecation *deprecation `json:"deprecation,omitempty"`
	Entries     []entry      `json:"entries"`
}

type entry struct {
	Name        string       `json:"name"`
	Version     string       `json:"version,omitempty"`
	Deprecation *deprecation `json:"deprecation,omitempty"`
}

type description struct {
	DisplayName    string                             `json:"displayName,omitempty"`
	Version        string                             `json:"version"`
	Provider       v1alpha1.AppLink                   `json:"provider"`
	Annotations    map[string]string                  `json:"annotations,omitempty"`
	Keywords       []string                           `json:"keywords,omitempty"`
	Links          []v1alpha1.AppLink                 `json:"links,omitempty"`
	Maintainers    []v1alpha1.Maintainer              `json:"maintainers,omitempty"`
	Maturity       string                             `json:"maturity,omitempty"`
	Description    string                             `json:"description,omitempty"`
	InstallModes   []v1alpha1.InstallMode             `json:"installModes,omitempty"`
	CRDs           v1alpha1.CustomResourceDefinitions `json:"customresourcedefinitions"`
	APIServices    v1alpha1.APIServiceDefinitions     `json:"apiservicedefinitions"`
	NativeAPIs     []metav1.GroupVersionKind          `json:"nativeApis,omitempty"`
	MinKubeVersion string                             `json:"minKubeVersion,omitempty"`
	RelatedImages  []string                           `json:"relatedImages,omitempty"`
}

// Manifests describes a catalog's packages. It leaves out a channel whose head has no CSV, and a package with no other.
func Manifests(source *v1alpha1.CatalogSource, content catalog.Catalog) (all []Manifest) {
	names, packages := content.ByPackage()
	for _, name := range names {
		if pkg, ok := packages[name].Package(name); ok {
			if m := manifestOf(source, pkg, packages[name]); len(m.Status.Channels) > 0 {
				all = append(all, m)
			}
		}
	}
	return all
}

func manifestOf(source *v1alpha1.CatalogSource, pkg catalog.Package, content *catalog.Catalog) Manifest {
	deprecated := func(schema, name string) *deprecation {
		if message, ok := content.Deprecation(pkg.Name, catalog.Reference{Schema: schema, Name: name}); ok {
			return &deprecation{message}
		}
		return nil
	}
	m := Manifest{
		TypeMeta:   metav1.TypeMeta{APIVersion: groupVersion, Kind: Kind},
		ObjectMeta: metav1.ObjectMeta{Name: pkg.Name, Namespace: source.Namespace, CreationTimestamp: source.CreationTimestamp},
		Status: status{
			CatalogSource: source.Name, CatalogSourceNamespace: source.Namespace, CatalogSourceDisplayName: source.Spec.DisplayName,
			CatalogSourcePublisher: source.Spec.Publisher, PackageName: pkg.Name, Deprecation: deprecated(catalog.PackageSchema, ""),
		},
	}
	for _, ch := range slices.SortedFunc(slices.Values(content.Channels), func(a, b catalog.Channel) int { return strings.Compare(a.Name, b.Name) }) {
		g := content.Graph(ch)
		head, _ := content.Bundle(pkg.Name, g.Head)
		var csv v1alpha1.ClusterServiceVersion
		if _, text := head.Manifests(); json.Unmarshal(text, &csv) != nil {
			continue
		}
		shown := channel{Name: ch.Name, CurrentCSV: csv.Name, Description: describe(&csv), Deprecation: deprecated(catalog.ChannelSchema, ch.Name)}
		for _, e := range slices.Backward(g.Ascending()) {
			shown.Entries = append(shown.Entries, entry{e.Name, g.Versions[e.Name].String(), deprecated(catalog.BundleSchema, e.Name)})
		}
		if m.Status.Channels = append(m.Status.Channels, shown); len(m.Status.Channels) == 1 || ch.Name == pkg.DefaultChannel {
			m.Status.DefaultChannel, m.Status.Provider, m.Labels = ch.Name, csv.Spec.Provider, labelsOf(source, &csv)
			m.icon = append(csv.Spec.Icon, v1alpha1.Icon{})[0]
		}
	}
	return m
}

func labelsOf(source *v1alpha1.CatalogSource, csv *v1alpha1.ClusterServiceVersion) map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, source.Labels)
	maps.Copy(labels, map[string]string{"catalog": source.Name, "catalog-namespace": source.Namespace, "provider": csv.Spec.Provider.Name, "provider-url": csv.Spec.Provider.URL})
	maps.Copy(labels, csv.Labels)
	for prefix, assumed := range map[string]string{"operatorframework.io/os.": "linux", "operatorframework.io/arch.": "amd64"} {
		if !slices.ContainsFunc(slices.Collect(maps.Keys(labels)), func(key string) bool { return strings.HasPrefix(key, prefix) }) {
			labels[prefix+assumed] = "supported"
		}
	}
	return labels
}

func describe(csv *v1alpha1.ClusterServiceVersion) description {
	s := csv.Spec
	for _, crds := range [][]v1alpha1.CRDDescription{s.CustomResourceDefinitions.Owned, s.CustomResourceDefinitions.Required} {
		for i, d := range crds {
			crds[i] = v1alpha1.CRDDescription{Name: d.Name, Version: d.Version, Kind: d.Kind, DisplayName: d.DisplayName, Description: d.Description}
		}
	}
	for _, apis := range [][]v1alpha1.APIServiceDescription{s.APIServiceDefinitions.Owned, s.APIServiceDefinitions.Required} {
		for i, d := range apis {
			apis[i] = v1alpha1.APIServiceDescription{Name: d.Name, Group: d.Group, Version: d.Version, Kind: d.Kind, DisplayName: d.DisplayName, Description: d.Description}
		}
	}
	var images []string
	for _, related := range s.RelatedImages {
		images = append(images, related.Image)
	}
	for _, d := range s.InstallStrategy.StrategySpec.DeploymentSpecs {
		for _, c := range slices.Concat(d.Spec.Template.Spec.InitContainers, d.Spec.Template.Spec.Containers) {
			images = append(images, c.Image)
		}
	}
	slices.Sort(images)
	return description{
		DisplayName: s.DisplayName, Version: s.Version.String(), Provider: s.Provider, Annotations: csv.Annotations, Keywords: s.Keywords,
		Links: s.Links, Maintainers: s.Maintainers, Maturity: s.Maturity, Description: s.Description, InstallModes: s.InstallModes,
		CRDs: s.CustomResourceDefinitions, APIServices: s.APIServiceDefinitions, NativeAPIs: s.NativeAPIs,
		MinKubeVersion: s.MinKubeVersion, RelatedImages: slices.Compact(images),
	}
}
