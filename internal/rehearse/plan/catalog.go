package plan

import (
	"slices"
	"strconv"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/oci"
	"github.com/slipway-dev/slipway/internal/catalog/render"
	"github.com/slipway-dev/slipway/internal/project/build"
)

// anyChannel holds the bundles whose own channels do not matter to a rehearsal.
const anyChannel = "rehearsal"

// Publication is what is pushed to release one version.
type Publication struct {
	// Images are the bundles' and the catalog's, in the order to push them.
	Images []build.Image
	// Catalog is the name of the last of them.
	Catalog name.Tag
	// Depends is set when it has dependencies that OLM has to resolve.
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
		entry, _ = p.withoutUnmet(entry)
		publication := Publication{Depends: depends(entry)}
		content = content.WithBundle(entry, p.Channel(), r.Bundle.CSV.Spec.Replaces)
		catalogImage, err := oci.Bare(content)
		if err != nil {
			return nil, err
		}
		if publication.Catalog, err = r.reference("-catalog", ""); err != nil {
			return nil, err
		}
		publication.Images = slices.Concat(shared.Images, []build.Image{image, {Name: publication.Catalog, Content: catalogImage}})
		all[r] = publication
	}
	return all, nil
}

// publishDependencies returns a catalog in which each package's versions follow one another, and their images.
func (p *Plan) publishDependencies() (content catalog.Catalog, shared Publication, err error) {
	heads := map[string]string{}
	ascending := func(a, b Dependency) int { return a.entry.Version().Compare(b.entry.Version()) }
	for i, d := range slices.SortedStableFunc(slices.Values(p.Dependencies), ascending) {
		image, err := p.Newest().bundleImage(d.Bundle, "-dependency-"+strconv.Itoa(i))
		if err != nil {
			return content, shared, err
		}
		entry, _ := p.withoutUnmet(d.entry)
		entry.Image, shared.Images = image.Name.String(), append(shared.Images, image)
		content = content.WithBundle(entry, anyChannel, heads[entry.Package])
		heads[entry.Package] = entry.Name
	}
	return content, shared, nil
}

// Unsupplied returns what a release's bundle depends on, itself or through its dependencies, and no bundle supplies.
// The rehearsal's catalogs leave that out.
func (p *Plan) Unsupplied(r *Release) ([]Need, error) {
	entry, err := render.Bundle(r.Bundle, "")
	if err != nil {
		return nil, err
	}
	entry, needs := p.withoutUnmet(entry)
	if !depends(entry) {
		return needs, nil
	}
	for _, d := range p.Dependencies {
		_, indirect := p.withoutUnmet(d.entry)
		for _, need := range indirect {
			need.Text += " (for " + d.entry.Name + ")"
			needs = append(needs, need)
		}
	}
	return needs, nil
}

func depends(entry catalog.Bundle) bool {
	return len(requirements(entry.Properties...)) > 0 || slices.ContainsFunc(entry.Properties, isConstraint)
}

func (r *Release) bundleImage(b *bundle.Bundle, tagSuffix string) (image build.Image, err error) {
	if image.Name, err = r.reference("-bundle", tagSuffix); err == nil {
		image.Content, err = b.Image()
	}
	return image, err
}
