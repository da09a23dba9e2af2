// Package render turns bundles, catalogs and templates, wherever they are, into a catalog's objects.
package render

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/finding"
)

// Bundle describes a bundle, which is published as image, for a catalog.
func Bundle(b *bundle.Bundle, image string) (catalog.Bundle, error) {
	objects, err := b.Manifests()
	if err != nil {
		return catalog.Bundle{}, err
	}
	r := renderer{identity: catalog.PackageVersion{PackageName: b.Package()}}
	r.identity.Version, _, _ = unstructured.NestedString(objects[0].Object, "spec", "version")
	r.identity.Release, _, _ = unstructured.NestedString(objects[0].Object, "spec", "release")
	for _, step := range []func(*bundle.Bundle) error{r.addAPIs, r.addDependencies, r.addDeclared} {
		if err := step(b); err != nil {
			return catalog.Bundle{}, err
		}
	}
	r.add(catalog.PackageProperty, r.identity)
	for _, o := range objects {
		data, err := json.Marshal(o.Object)
		if err != nil {
			return catalog.Bundle{}, fmt.Errorf("rendering %s: %w", o, err)
		}
		r.add(catalog.ObjectProperty, catalog.Object{Data: data})
	}
	slices.SortFunc(r.properties, func(a, b catalog.Property) int {
		return cmp.Or(strings.Compare(a.Type, b.Type), bytes.Compare(a.Value, b.Value))
	})
	r.properties = slices.CompactFunc(r.properties, func(a, b catalog.Property) bool {
		return a.Type == b.Type && !a.IsBulky() && bytes.Equal(a.Value, b.Value)
	})
	return catalog.Bundle{
		Schema: catalog.BundleSchema, Name: b.CSV.Name, Package: b.Package(), Image: image,
		Properties: r.properties, RelatedImages: relatedImages(b, image),
	}.Tidy(), nil
}

type renderer struct {
	identity   catalog.PackageVersion
	properties []catalog.Property
}

func (r *renderer) add(kind string, value any) {
	r.properties = append(r.properties, catalog.NewProperty(kind, value))
}

func (r *renderer) addDependencies(b *bundle.Bundle) error {
	for i, d := range b.Dependencies {
		before := len(r.properties)
		switch one := []catalog.Property{d}; d.Type {
		case catalog.GVKProperty:
			for _, gvk := range catalog.Values[catalog.GVK](one, d.Type) {
				r.add(catalog.RequiredGVKProperty, gvk)
			}
		case catalog.PackageProperty:
			for _, p := range catalog.Values[catalog.PackageVersion](one, d.Type) {
				r.add(catalog.RequiredPackageProperty, catalog.RequiredPackage{PackageName: p.PackageName, VersionRange: p.Version})
			}
		default:
			r.add(d.Type, catalog.Canonical(d.Value))
		}
		if len(r.properties) == before {
			return finding.Reject(finding.Manifest, b.DependencyPosition(i), "the value of this "+d.Type+" dependency is missing or malformed",
				"give packageName and version, or group, version and kind, each as a string")
		}
	}
	return nil
}

// addDeclared adds the properties of metadata/ and of the CSV's annotation. An olm.package among them overrides the CSV's.
func (r *renderer) addDeclared(b *bundle.Bundle) error {
	var annotated []catalog.Property
	if text := b.CSV.Annotations["olm.properties"]; text != "" && json.Unmarshal([]byte(text), &annotated) != nil {
		return finding.Reject(finding.Manifest, b.Position("metadata", "annotations", "olm.properties"), "olm.properties is not a JSON array of properties", "correct the JSON")
	}
	for _, p := range slices.Concat(b.Properties, annotated) {
		if identity := catalog.Values[catalog.PackageVersion]([]catalog.Property{p}, catalog.PackageProperty); identity != nil {
			r.identity = identity[0]
		} else {
			r.add(p.Type, catalog.Canonical(p.Value))
		}
	}
	return nil
}

func (r *renderer) addAPIs(b *bundle.Bundle) error {
	crds, err := b.CRDs()
	if err != nil {
		return err
	}
	shipped := map[string]bool{}
	for _, crd := range crds {
		for _, version := range crd.Spec.Versions {
			r.add(catalog.GVKProperty, catalog.GVK{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind, Version: version.Name})
			shipped[crd.Name+"/"+version.Name] = true
		}
	}
	spec := b.CSV.Spec
	for i, owned := range spec.CustomResourceDefinitions.Owned {
		if !shipped[owned.Name+"/"+owned.Version] {
			return finding.Reject(finding.Manifest, b.Position("spec", "customresourcedefinitions", "owned", fmt.Sprint(i)),
				fmt.Sprintf("the bundle owns %s %s, but ships no such CRD version", owned.Name, owned.Version), "add it to the CRD, or remove this entry")
		}
	}
	for _, required := range spec.CustomResourceDefinitions.Required {
		r.add(catalog.RequiredGVKProperty, catalog.CRDAPI(required))
	}
	for _, api := range spec.APIServiceDefinitions.Owned {
		r.add(catalog.GVKProperty, catalog.ServiceAPI(api))
	}
	for _, api := range spec.APIServiceDefinitions.Required {
		r.add(catalog.RequiredGVKProperty, catalog.ServiceAPI(api))
	}
	return nil
}

func relatedImages(b *bundle.Bundle, image string) (related []catalog.RelatedImage) {
	for _, r := range b.CSV.Spec.RelatedImages {
		related = append(related, catalog.RelatedImage{Name: r.Name, Image: r.Image})
	}
	unnamed := []string{image}
	for _, c := range b.Containers() {
		unnamed = append(unnamed, c.Image)
	}
	for _, image := range unnamed {
		if image != "" && !slices.ContainsFunc(related, func(r catalog.RelatedImage) bool { return r.Image == image }) {
			related = append(related, catalog.RelatedImage{Image: image})
		}
	}
	return related
}
