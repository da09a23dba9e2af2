package server

import (
	"cmp"
	"encoding/base64"
	"encoding/json"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/server/api"
)

func deprecation(content *catalog.Catalog, schema, name string) *api.Deprecation {
	if message, ok := content.Deprecation(content.Packages[0].Name, catalog.Reference{Schema: schema, Name: name}); ok {
		return &api.Deprecation{Message: message}
	}
	return nil
}

func (r *Registry) describe(m member, withManifests bool) (*api.Bundle, error) {
	b := m.bundle()
	out := &api.Bundle{
		CsvName: b.Name, PackageName: b.Package, ChannelName: m.channel.Name, BundlePath: b.Image, Version: b.Identity().Version,
		Replaces: m.Replaces, Skips: m.Skips, SkipRange: m.SkipRange, Deprecation: deprecation(m.content, catalog.BundleSchema, b.Name),
		ProvidedApis: apis(b, catalog.GVKProperty), RequiredApis: apis(b, catalog.RequiredGVKProperty),
	}
	for _, p := range b.Properties {
		value := string(catalog.Canonical(p.Value))
		out.Properties = append(out.Properties, &api.Property{Type: p.Type, Value: value})
		if p.Type == catalog.RequiredGVKProperty {
			out.Dependencies = append(out.Dependencies, &api.Dependency{Type: catalog.GVKProperty, Value: value})
		}
		for _, required := range catalog.Values[catalog.RequiredPackage]([]catalog.Property{p}, catalog.RequiredPackageProperty) {
			d := catalog.NewProperty(catalog.PackageProperty, catalog.PackageVersion{PackageName: required.PackageName, Version: required.VersionRange})
			out.Dependencies = append(out.Dependencies, &api.Dependency{Type: d.Type, Value: string(d.Value)})
		}
	}
	if !withManifests {
		return out, nil
	}
	whole, err := r.shelf.get(b)
	if err != nil {
		return nil, err
	}
	objects, csv := whole.Manifests()
	if csv == nil && whole.Has(catalog.MetadataProperty) {
		if csv, err = json.Marshal(standIn(whole, m.content.Packages[0])); objects == nil {
			objects = [][]byte{csv}
		}
	}
	out.CsvJson = string(csv)
	for _, object := range objects {
		out.Object = append(out.Object, string(object))
	}
	return out, err
}

func apis(b catalog.Bundle, kind string) (all []*api.GroupVersionKind) {
	for _, gvk := range catalog.Values[catalog.GVK](b.Properties, kind) {
		all = append(all, &api.GroupVersionKind{Group: gvk.Group, Version: gvk.Version, Kind: gvk.Kind})
	}
	return all
}

// standIn is the CSV that OLM's package server shows for a bundle that has only metadata.
func standIn(b catalog.Bundle, p catalog.Package) *v1alpha1.ClusterServiceVersion {
	metadata, _ := b.Metadata()
	csv := metadata.CSV()
	csv.Name, csv.Spec.Version.Version, csv.Spec.Description = b.Name, b.Version(), cmp.Or(metadata.Description, p.Description)
	csv.Spec.InstallStrategy.StrategyName = v1alpha1.InstallStrategyNameDeployment
	if p.Icon != nil {
		csv.Spec.Icon = []v1alpha1.Icon{{Data: base64.StdEncoding.EncodeToString(p.Icon.Data), MediaType: p.Icon.MediaType}}
	}
	for _, related := range b.RelatedImages {
		csv.Spec.RelatedImages = append(csv.Spec.RelatedImages, v1alpha1.RelatedImage{Name: related.Name, Image: related.Image})
	}
	return csv
}
