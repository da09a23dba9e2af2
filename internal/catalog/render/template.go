package render

import (
	"context"
	"fmt"
	"slices"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/template"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// TemplateSchemas are the schemas of the templates, by the name of their type.
var TemplateSchemas = map[string]string{"basic": template.BasicSchema, "semver": template.SemverSchema}

// Template renders a template of the given type, or with none of the type that it declares.
func (r Renderer) Template(ctx context.Context, d manifest.Document, kind string) (c catalog.Catalog, err error) {
	var header struct {
		Schema string `json:"schema"`
	}
	if err := d.Decode(finding.Template, &header); err != nil {
		return c, err
	}
	switch {
	case kind != "" && header.Schema != TemplateSchemas[kind]:
		return c, finding.Reject(finding.Template, d.At("schema"), fmt.Sprintf("a %s template has the schema %s, not %q", kind, TemplateSchemas[kind], header.Schema), "correct the schema, or the type on the command line")
	case header.Schema == TemplateSchemas["basic"]:
		c, err = r.basic(ctx, d)
	case header.Schema == TemplateSchemas["semver"]:
		c, err = r.semver(ctx, d)
	default:
		err = finding.Reject(finding.Template, d.At("schema"), fmt.Sprintf("%q is not the schema of a template that slipway knows", header.Schema), "set schema to olm.template.basic or olm.semver")
	}
	return r.finish(c), err
}

func (r Renderer) basic(ctx context.Context, d manifest.Document) (c catalog.Catalog, err error) {
	if c, _, err = template.ParseBasic(d); err != nil {
		return c, err
	}
	var images []string
	for _, b := range c.Bundles {
		images = append(images, b.Image)
	}
	c.Bundles, _, err = r.bundles(ctx, images)
	return c, err
}

func (r Renderer) semver(ctx context.Context, d manifest.Document) (c catalog.Catalog, err error) {
	t, err := template.ParseSemver(d)
	if err != nil {
		return c, err
	}
	r.Note(t.Notes()...)
	images := t.Images()
	rendered, read, err := r.bundles(ctx, images)
	if err != nil {
		return c, err
	}
	byImage := map[string]catalog.Bundle{}
	for i, image := range images {
		byImage[image] = rendered[i]
	}
	if c, err = t.Catalog(byImage); err != nil {
		return c, err
	}
	p := &c.Packages[0]
	preferred, _ := c.Channel(p.Name, p.DefaultChannel)
	head := read[slices.IndexFunc(rendered, func(b catalog.Bundle) bool { return b.Name == preferred.Entries[len(preferred.Entries)-1].Name })]
	p.Description, p.Icon = head.CSV.Spec.Description, iconOf(head)
	return c, nil
}
