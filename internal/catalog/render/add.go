package render

import (
	"encoding/base64"
	"slices"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/edit"
)

// Placement is where in its package a bundle goes. What is left empty comes from the bundle and the catalog.
type Placement struct {
	Channels       []string
	DefaultChannel string
	Edges          catalog.Entry
}

// Add puts a bundle, which is published as image, at the head of its channels, and returns its entry in each.
func Add(e *edit.Editor, b *bundle.Bundle, image string, at Placement) (map[string]catalog.Entry, error) {
	rendered, err := Bundle(b, image)
	if err != nil {
		return nil, err
	}
	channels := at.Channels
	if len(channels) == 0 {
		channels = edit.Channels(e.Catalog, b.Package(), b.Channels())
	}
	p := catalog.Package{Schema: catalog.PackageSchema, Name: b.Package(), DefaultChannel: channels[0], Icon: iconOf(b)}
	if slices.Contains(channels, b.Channel()) {
		p.DefaultChannel = b.Channel()
	}
	if err := e.AddPackage(p); err != nil {
		return nil, err
	}
	entries := map[string]catalog.Entry{}
	for _, channel := range channels {
		if entries[channel], err = edit.Join(e.Catalog, p.Name, channel, rendered.Version(), at.Edges, b.Edges()); err == nil {
			err = e.AddEntry(p.Name, channel, entries[channel])
		}
		if err != nil {
			return nil, err
		}
	}
	if at.DefaultChannel != "" {
		if err := e.SetDefaultChannel(p.Name, at.DefaultChannel); err != nil {
			return nil, err
		}
	}
	return entries, e.AddBundle(rendered)
}

func iconOf(b *bundle.Bundle) *catalog.Icon {
	for _, icon := range b.CSV.Spec.Icon {
		if data, err := base64.StdEncoding.DecodeString(icon.Data); err == nil && len(data) > 0 {
			return &catalog.Icon{Data: data, MediaType: icon.MediaType}
		}
	}
	return nil
}
