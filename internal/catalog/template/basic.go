// Package template reads opm's catalog templates, and gives them their channels. Getting their bundles is the caller's part.
package template

import (
	"encoding/json"
	"strconv"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// The schemas of the templates.
const (
	BasicSchema  = "olm.template.basic"
	SemverSchema = "olm.semver"
)

// SchemaOf returns a document's, or "".
func SchemaOf(d manifest.Document) string {
	var header struct {
		Schema string `json:"schema"`
	}
	_ = json.Unmarshal(d.JSON, &header) // anything else has none
	return header.Schema
}

// Basic is a catalog whose bundles are only their images.
type Basic struct {
	Schema  string            `json:"schema"`
	Entries []json.RawMessage `json:"entries"`
}

// ParseBasic returns all the objects of a basic template, and each entry's on its own.
func ParseBasic(d manifest.Document) (whole catalog.Catalog, entries []catalog.Catalog, err error) {
	var t Basic
	if err := d.Decode(finding.Template, &t); err != nil {
		return whole, nil, err
	}
	entries = make([]catalog.Catalog, len(t.Entries))
	for i, entry := range t.Entries {
		entries[i], err = catalog.Decode(entry)
		if found := finding.From(err); found != nil {
			return whole, nil, finding.Reject(finding.Template, d.At("entries", strconv.Itoa(i)), found[0].Message, found[0].Fix)
		}
		for _, b := range entries[i].Bundles {
			if b.Image == "" || b.Package != "" || len(b.Properties)+len(b.RelatedImages) > 0 {
				return whole, nil, finding.Reject(finding.Template, d.At("entries", strconv.Itoa(i)), "a bundle in a basic template has an image, and no package, properties or relatedImages", "keep only schema and image")
			}
		}
	}
	return catalog.Join(entries...), entries, nil
}

// ToBasic returns the template that renders to a catalog.
func ToBasic(c catalog.Catalog) Basic {
	t := Basic{Schema: BasicSchema}
	for _, object := range c.Objects() {
		if b, ok := object.(catalog.Bundle); ok {
			object = catalog.Bundle{Schema: b.Schema, Image: b.Image}
		}
		t.Entries = append(t.Entries, catalog.Compact(object))
	}
	return t
}
