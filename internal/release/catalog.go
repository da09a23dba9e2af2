package release

import (
	"fmt"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/oci"
	"github.com/slipway-dev/slipway/internal/catalog/render"
)

// Publication is what is pushed to release one version.
type Publication struct {
	// Images are the operator's, the bundle's and the catalog's, in the order to push them.
	Images []Image
	// Catalog is the name of the last of them.
	Catalog name.Tag
	// Needs describes the other operators that the bundle depends on. The catalog cannot supply
	// them, so it leaves those dependencies out.
	Needs []string
}

// Channel is the one channel that holds the whole chain.
func (p *Plan) Channel() string { return p.Newest().shipped.Channel() }

// Publications returns each release's publication. Its catalog holds it and the releases before it.
func (p *Plan) Publications() (map[*Release]Publication, error) {
	all := map[*Release]Publication{}
	var content catalog.Catalog
	for _, r := range p.Releases {
		bundleName, err := r.Reference("-bundle")
		if err != nil {
			return nil, err
		}
		bundleImage, err := r.Bundle.Image()
		if err != nil {
			return nil, err
		}
		entry, err := render.Bundle(r.Bundle, bundleName.String())
		if err != nil {
			return nil, err
		}
		publication := Publication{Needs: needs(entry)}
		entry.Properties = slices.DeleteFunc(entry.Properties, func(p bundle.Property) bool {
			return p.Type == catalog.RequiredGVKProperty || p.Type == catalog.RequiredPackageProperty
		})
		content = content.WithBundle(entry, p.Channel(), r.Bundle.CSV.Spec.Replaces)
		catalogImage, err := oci.Bare(content)
		if err != nil {
			return nil, err
		}
		if publication.Catalog, err = r.Reference("-catalog"); err != nil {
			return nil, err
		}
		publication.Images = append(slices.Clone(r.Images), Image{Name: bundleName, Content: bundleImage}, Image{Name: publication.Catalog, Content: catalogImage})
		all[r] = publication
	}
	return all, nil
}

func needs(b catalog.Bundle) (needs []string) {
	for _, api := range catalog.Values[catalog.GVK](b.Properties, catalog.RequiredGVKProperty) {
		needs = append(needs, fmt.Sprintf("API %s/%s %s", api.Group, api.Version, api.Kind))
	}
	for _, p := range catalog.Values[catalog.RequiredPackage](b.Properties, catalog.RequiredPackageProperty) {
		needs = append(needs, fmt.Sprintf("package %s %s", p.PackageName, p.VersionRange))
	}
	return needs
}
