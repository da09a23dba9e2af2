package catalog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
)

// The types of property that OLM reads.
const (
	PackageProperty         = "olm.package"
	GVKProperty             = "olm.gvk"
	RequiredPackageProperty = "olm.package.required"
	RequiredGVKProperty     = "olm.gvk.required"
	ObjectProperty          = "olm.bundle.object"
)

// GVK is the value of olm.gvk and olm.gvk.required.
type GVK struct {
	Group   string `json:"group"`
	Kind    string `json:"kind"`
	Version string `json:"version"`
}

// PackageVersion is the value of olm.package, and with a range that of olm.package.required.
type PackageVersion struct {
	PackageName  string `json:"packageName"`
	Version      string `json:"version,omitempty"`
	VersionRange string `json:"versionRange,omitempty"`
}

// Values returns the values of the properties of one type. Those that do not decode are left out.
func Values[T any](properties []bundle.Property, kind string) (values []T) {
	for _, p := range properties {
		var value T
		if p.Type == kind && json.Unmarshal(p.Value, &value) == nil {
			values = append(values, value)
		}
	}
	return values
}

// Render describes a bundle, which is published as image, for a catalog.
func Render(b *bundle.Bundle, image string) (Bundle, error) {
	var r renderer
	r.add(PackageProperty, PackageVersion{PackageName: b.Package(), Version: b.CSV.Spec.Version.String()})
	if err := r.addAPIs(b); err != nil {
		return Bundle{}, err
	}
	for i, d := range b.Dependencies {
		before := len(r.properties)
		switch one := []bundle.Property{d}; d.Type {
		case GVKProperty:
			for _, gvk := range Values[GVK](one, d.Type) {
				r.add(RequiredGVKProperty, gvk)
			}
		case PackageProperty:
			for _, p := range Values[PackageVersion](one, d.Type) {
				r.add(RequiredPackageProperty, PackageVersion{PackageName: p.PackageName, VersionRange: p.Version})
			}
		default:
			r.add(d.Type, d.Value)
		}
		if len(r.properties) == before {
			return Bundle{}, finding.Reject(finding.Manifest, b.DependencyPosition(i), "the value of this "+d.Type+" dependency is missing or malformed",
				"give packageName and version, or group, version and kind, each as a string")
		}
	}
	var declared []bundle.Property
	if text := b.CSV.Annotations["olm.properties"]; text != "" && json.Unmarshal([]byte(text), &declared) != nil {
		return Bundle{}, finding.Reject(finding.Manifest, b.Position("metadata", "annotations", "olm.properties"), "olm.properties is not a JSON array of properties", "correct the JSON")
	}
	for _, p := range slices.Concat(b.Properties, declared) {
		r.add(p.Type, p.Value)
	}
	slices.SortFunc(r.properties, func(a, b bundle.Property) int {
		return cmp.Or(strings.Compare(a.Type, b.Type), bytes.Compare(a.Value, b.Value))
	})
	r.properties = slices.CompactFunc(r.properties, func(a, b bundle.Property) bool { return a.Type == b.Type && bytes.Equal(a.Value, b.Value) })
	r.addObjects(b)
	return Bundle{
		Schema: bundleSchema, Name: b.CSV.Name, Package: b.Package(), Image: image,
		Properties: r.properties, RelatedImages: relatedImages(b, image),
	}, r.err
}

type renderer struct {
	properties []bundle.Property
	err        error
}

func (r *renderer) add(kind string, value any) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	r.err = errors.Join(r.err, encoder.Encode(value))
	r.properties = append(r.properties, bundle.Property{Type: kind, Value: bytes.TrimSpace(text.Bytes())})
}

func (r *renderer) addAPIs(b *bundle.Bundle) error {
	crds, err := b.CRDs()
	if err != nil {
		return err
	}
	shipped := map[string]bool{}
	for _, crd := range crds {
		for _, version := range crd.Spec.Versions {
			r.add(GVKProperty, GVK{crd.Spec.Group, crd.Spec.Names.Kind, version.Name})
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
		_, group, _ := strings.Cut(required.Name, ".")
		r.add(RequiredGVKProperty, GVK{group, required.Kind, required.Version})
	}
	for _, api := range spec.APIServiceDefinitions.Owned {
		r.add(GVKProperty, GVK{api.Group, api.Kind, api.Version})
	}
	for _, api := range spec.APIServiceDefinitions.Required {
		r.add(RequiredGVKProperty, GVK{api.Group, api.Kind, api.Version})
	}
	return nil
}

func (r *renderer) addObjects(b *bundle.Bundle) {
	files, err := b.Files()
	r.err = errors.Join(r.err, err)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasPrefix(name, "manifests/") {
			data, err := yaml.YAMLToJSON(files[name])
			r.err = errors.Join(r.err, err)
			r.add(ObjectProperty, struct {
				Data []byte `json:"data"`
			}{data})
		}
	}
}

func relatedImages(b *bundle.Bundle, image string) (related []RelatedImage) {
	for _, r := range b.CSV.Spec.RelatedImages {
		related = append(related, RelatedImage(r))
	}
	unnamed := []string{image}
	for _, c := range b.Containers() {
		unnamed = append(unnamed, c.Image)
	}
	for _, image := range unnamed {
		if image != "" && !slices.ContainsFunc(related, func(r RelatedImage) bool { return r.Image == image }) {
			related = append(related, RelatedImage{Image: image})
		}
	}
	slices.SortStableFunc(related, func(a, b RelatedImage) int { return strings.Compare(a.Image, b.Image) })
	return related
}
