package render

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// TemplateSchemas are the schemas of the templates, by the name of their type.
var TemplateSchemas = map[string]string{"basic": "olm.template.basic", "semver": "olm.semver"}

// BasicTemplate is a catalog whose bundles are only their images.
type BasicTemplate struct {
	Schema  string            `json:"schema"`
	Entries []json.RawMessage `json:"entries"`
}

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
	var t BasicTemplate
	if err := d.Decode(finding.Template, &t); err != nil {
		return c, err
	}
	var images []string
	parts := make([]catalog.Catalog, len(t.Entries))
	for i, entry := range t.Entries {
		parts[i], err = catalog.Decode(entry)
		if found := finding.From(err); found != nil {
			return c, finding.Reject(finding.Template, d.At("entries", strconv.Itoa(i)), found[0].Message, found[0].Fix)
		}
		for _, b := range parts[i].Bundles {
			if images = append(images, b.Image); b.Image == "" || b.Package != "" || len(b.Properties)+len(b.RelatedImages) > 0 {
				return c, finding.Reject(finding.Template, d.At("entries", strconv.Itoa(i)), "a bundle in a basic template has an image, and no package, properties or relatedImages", "keep only schema and image")
			}
		}
	}
	c = catalog.Join(parts...)
	c.Bundles, _, err = r.bundles(ctx, images)
	return c, err
}

// ToBasic returns the template that renders to a catalog.
func ToBasic(c catalog.Catalog) BasicTemplate {
	t := BasicTemplate{Schema: TemplateSchemas["basic"]}
	for _, object := range c.Objects() {
		if b, ok := object.(catalog.Bundle); ok {
			object = catalog.Bundle{Schema: b.Schema, Image: b.Image}
		}
		t.Entries = append(t.Entries, catalog.Compact(object))
	}
	return t
}
