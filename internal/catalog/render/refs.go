package render

import (
	"context"
	"fmt"
	"strings"
	"text/template"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/artifact"
	"github.com/slipway-dev/slipway/internal/catalog/community"
	"github.com/slipway-dev/slipway/internal/finding"
)

// pulls is how many images are read at once.
const pulls = 4

// Renderer renders directories and images.
type Renderer struct {
	artifact.Opener
	// ToMetadata gives bundles olm.csv.metadata in place of their manifests.
	ToMetadata bool
	// ImageTemplate names the image of a bundle in a directory, from .Package, .Name and .Version.
	ImageTemplate *template.Template
}

// Refs returns the content of bundles and catalogs as one catalog. It does not validate it.
func (r Renderer) Refs(ctx context.Context, refs ...string) (catalog.Catalog, error) {
	parts := make([]catalog.Catalog, len(refs))
	err := each(ctx, len(refs), func(ctx context.Context, i int) (err error) {
		parts[i], err = r.ref(ctx, refs[i])
		return err
	})
	return r.finish(catalog.Join(parts...)), err
}

func each(ctx context.Context, n int, do func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(pulls)
	for i := range n {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}

func (r Renderer) finish(c catalog.Catalog) catalog.Catalog {
	for i, b := range c.Bundles {
		if c.Bundles[i] = b.Tidy(); r.ToMetadata {
			c.Bundles[i] = c.Bundles[i].WithMetadata()
		}
	}
	return c
}

func (r Renderer) ref(ctx context.Context, ref string) (catalog.Catalog, error) {
	if community.IsPackage(ref) {
		p, err := community.Open(ref)
		if err != nil {
			return catalog.Catalog{}, err
		}
		return r.Package(ctx, p)
	}
	found, err := r.Open(ctx, ref)
	if err != nil {
		return catalog.Catalog{}, err
	}
	if found.Catalog != nil {
		return catalog.Load(*found.Catalog)
	}
	rendered, _, err := r.source(*found.Bundle, found.Image)
	return catalog.Catalog{Bundles: []catalog.Bundle{rendered}}, err
}

// source renders what can be read of a bundle, as opm does, but warns of the rest.
func (r Renderer) source(s bundle.Source, image string) (catalog.Bundle, *bundle.Bundle, error) {
	b, faults := s.Parse()
	if b == nil {
		return catalog.Bundle{}, nil, finding.Invalid(faults)
	}
	for _, f := range faults {
		f.Severity = finding.Warning
		r.Note(f)
	}
	if image == "" && r.ImageTemplate != nil {
		var name strings.Builder
		if err := r.ImageTemplate.Execute(&name, struct{ Package, Name, Version string }{b.Package(), b.CSV.Name, b.CSV.Spec.Version.String()}); err != nil {
			return catalog.Bundle{}, nil, finding.Reject(finding.Template, finding.Position{}, fmt.Sprint("the image's template failed: ", err), "use only {{.Package}}, {{.Name}} and {{.Version}}")
		}
		image = name.String()
	}
	rendered, err := Bundle(b, image)
	return rendered, b, err
}

// bundles renders the bundles that a template names, and returns them as they were read too.
func (r Renderer) bundles(ctx context.Context, refs []string) ([]catalog.Bundle, []*bundle.Bundle, error) {
	rendered, read := make([]catalog.Bundle, len(refs)), make([]*bundle.Bundle, len(refs))
	err := each(ctx, len(refs), func(ctx context.Context, i int) error {
		found, err := r.OpenBundle(ctx, refs[i])
		if err == nil {
			rendered[i], read[i], err = r.source(*found.Bundle, found.Image)
		}
		return err
	})
	return rendered, read, err
}
