package release

import (
	"slices"
	"strconv"

	"github.com/google/go-containerregistry/pkg/name"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/oci"
	"github.com/slipway-dev/slipway/internal/catalog/render"
)

// anyChannel holds the bundles whose own channels do not matter to a rehearsal.
const anyChannel = "rehearsal"

// Publication is what is pushed to release one version.
type Publication struct {
	// Images are the operator's, the bundles' and the catalog's, in the order to push them.
	Images []Image
	// Catalog is the name of the last of them.
	Catalog name.Tag
	// Needs describes the dependencies that nothing supplies. The catalog leaves them out.
	Needs []string
	// Depends is set when there are others, which OLM has to resolve.
	Depends bool
}

// Channel is the one channel that holds the whole chain.
func (p *Plan) Channel() string { return p.Newest().shipped.Channel() }

// Publications returns each release's publication. Its catalog holds it, the releases before it, and the dependencies.
func (p *Plan) Publications() (map[*Release]Publication, error) {
	content, shared, err := p.publishDependencies()
	if err != nil {
		return nil, err
	}
	all := map[*Release]Publication{}
	for _, r := range p.Releases {
		image, err := r.bundleImage(r.Bundle, "")
		if err != nil {
			return nil, err
		}
		entry, err := render.Bundle(r.Bundle, image.Name.String())
		if err != nil {
			return nil, err
		}
		var publication Publication
		entry, publication.Needs = p.withoutUnmet(entry)
		if publication.Depends = len(requirements(entry.Properties...)) > 0 || slices.ContainsFunc(entry.Properties, isConstraint); publication.Depends {
			publication.Needs = append(publication.Needs, shared.Needs...)
		}
		content = content.WithBundle(entry, p.Channel(), r.Bundle.CSV.Spec.Replaces)
		catalogImage, err := oci.Bare(content)
		if err != nil {
			return nil, err
		}
		if publication.Catalog, err = r.reference("-catalog", ""); err != nil {
			return nil, err
		}
		publication.Images = slices.Concat(r.Images, shared.Images, []Image{image, {Name: publication.Catalog, Content: catalogImage}})
		all[r] = publication
	}
	return all, nil
}

// publishDependencies returns a catalog in which each package's versions follow one another, and their images and needs.
func (p *Plan) publishDependencies() (content catalog.Catalog, shared Publication, err error) {
	heads := map[string]string{}
	ascending := func(a, b Dependency) int { return a.entry.Version().Compare(b.entry.Version()) }
	for i, d := range slices.SortedStableFunc(slices.Values(p.Dependencies), ascending) {
		image, err := p.Newest().bundleImage(d.Bundle, "-dependency-"+strconv.Itoa(i))
		if err != nil {
			return content, shared, err
		}
		entry, needs := p.withoutUnmet(d.entry)
		for _, need := range needs {
			shared.Needs = append(shared.Needs, need+" (for "+entry.Name+")")
		}
		entry.Image, shared.Images = image.Name.String(), append(shared.Images, image)
		content = content.WithBundle(entry, anyChannel, heads[entry.Package])
		heads[entry.Package] = entry.Name
	}
	return content, shared, nil
}

// Unsupplied describes what a release's bundle depends on and no other bundle supplies. It needs nothing built.
func (p *Plan) Unsupplied(r *Release) (apis []schema.GroupVersionKind, all []string, err error) {
	entry, err := render.Bundle(r.Bundle, "")
	if err != nil {
		return nil, nil, err
	}
	for _, need := range requirements(entry.Properties...) {
		if need.API != nil && !p.isSupplied(need, entry) {
			apis = append(apis, schema.GroupVersionKind{Group: need.API.Group, Version: need.API.Version, Kind: need.API.Kind})
		}
	}
	_, all = p.withoutUnmet(entry)
	return apis, all, nil
}

func (r *Release) bundleImage(b *bundle.Bundle, tagSuffix string) (image Image, err error) {
	if image.Name, err = r.reference("-bundle", tagSuffix); err == nil {
		image.Content, err = b.Image()
	}
	return image, err
}
