package render

import (
	"context"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/community"
	"github.com/slipway-dev/slipway/internal/finding"
)

// Package returns the catalog that a package's directory stands for: that of the newest OpenShift, if it has several.
// A bundle that the directory lacks, or that cannot be read, has only its name and its version. No image is pulled.
func (r Renderer) Package(ctx context.Context, p *community.Package) (catalog.Catalog, error) {
	graphs, err := p.Graphs()
	if err != nil {
		return catalog.Catalog{}, err
	}
	c := graphs[0].Catalog
	err = each(ctx, len(c.Bundles), func(_ context.Context, i int) error {
		stub := c.Bundles[i]
		c.Bundles[i] = catalog.Stub(stub.Package, stub.Name, stub.Version())
		c.Bundles[i].Image = stub.Image
		v := p.Find(stub.Name)
		if v == nil {
			return nil
		}
		source, err := bundle.Read(v.Dir)
		if err != nil {
			return err
		}
		rendered, _, err := r.source(source, stub.Image)
		if faults := finding.From(err); faults != nil {
			faults[0].Severity = finding.Warning
			r.Note(finding.ForBundleAlone(faults[:1])...)
			return nil
		}
		rendered.Package = stub.Package
		c.Bundles[i] = r.finish(catalog.Catalog{Bundles: []catalog.Bundle{rendered}}).Bundles[0]
		return err
	})
	return c, err
}

// Tree returns the files of the catalog that a directory or an image holds, or that a package's directory stands for.
func (r Renderer) Tree(ctx context.Context, ref string) (catalog.Tree, error) {
	if !community.IsPackage(ref) {
		return r.OpenCatalog(ctx, ref)
	}
	c, err := r.ref(ctx, ref)
	if err != nil {
		return catalog.Tree{}, err
	}
	files, err := c.Files(catalog.JSON)
	return files.Tree(ref + " (as a catalog)"), err
}
