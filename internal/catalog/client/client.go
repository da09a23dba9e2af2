// Package client reads a catalog back from its gRPC server, asking what OLM asks.
package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/server/api"
)

// Read returns what a server offers. A bundle has manifests only if it heads a channel or has no image.
func Read(ctx context.Context, server api.RegistryClient) (catalog.Catalog, error) {
	stream, err := server.ListBundles(ctx, &api.ListBundlesRequest{})
	var names []string
	entries := map[string][]*api.Bundle{}
	for err == nil {
		var b *api.Bundle
		if b, err = stream.Recv(); err == nil {
			if entries[b.PackageName] == nil {
				names = append(names, b.PackageName)
			}
			entries[b.PackageName] = append(entries[b.PackageName], b)
		}
	}
	if !errors.Is(err, io.EOF) {
		return catalog.Catalog{}, fmt.Errorf("listing bundles: %w", err)
	}
	parts := make([]catalog.Catalog, len(names))
	for i, name := range slices.Sorted(slices.Values(names)) {
		if parts[i], err = readPackage(ctx, server, name, entries[name]); err != nil {
			return catalog.Catalog{}, fmt.Errorf("reading package %s: %w", name, err)
		}
	}
	return catalog.Join(parts...), nil
}

func readPackage(ctx context.Context, server api.RegistryClient, name string, entries []*api.Bundle) (c catalog.Catalog, err error) {
	pkg, err := server.GetPackage(ctx, &api.GetPackageRequest{Name: name})
	if err != nil {
		return c, err
	}
	c.Packages = []catalog.Package{{Schema: catalog.PackageSchema, Name: name, DefaultChannel: pkg.DefaultChannelName}}
	c.Deprecations = []catalog.Deprecations{{Schema: catalog.DeprecationsSchema, Package: name}}
	deprecate := func(schema, name string, d *api.Deprecation) {
		if d != nil {
			c.Deprecations[0].Entries = append(c.Deprecations[0].Entries, catalog.Deprecation{Reference: catalog.Reference{Schema: schema, Name: name}, Message: d.Message})
		}
	}
	deprecate(catalog.PackageSchema, "", pkg.Deprecation)
	heads := map[string]*api.Bundle{}
	for _, served := range pkg.Channels {
		ch := catalog.Channel{Schema: catalog.ChannelSchema, Package: name, Name: served.Name}
		for _, b := range entries {
			if b.ChannelName == ch.Name {
				ch.Entries = append(ch.Entries, catalog.Entry{Name: b.CsvName, Replaces: b.Replaces, Skips: b.Skips, SkipRange: b.SkipRange})
			}
		}
		c.Channels = append(c.Channels, ch)
		deprecate(catalog.ChannelSchema, ch.Name, served.Deprecation)
		// A head that cannot be had only keeps its channel from being shown.
		heads[served.CsvName], _ = server.GetBundleForChannel(ctx, &api.GetBundleInChannelRequest{PkgName: name, ChannelName: ch.Name})
	}
	seen := map[string]bool{}
	for _, b := range entries {
		if !seen[b.CsvName] {
			seen[b.CsvName], c.Bundles = true, append(c.Bundles, bundleOf(b, heads[b.CsvName]))
			deprecate(catalog.BundleSchema, b.CsvName, b.Deprecation)
		}
	}
	return c, ctx.Err()
}

func bundleOf(served, head *api.Bundle) catalog.Bundle {
	b := catalog.Bundle{Schema: catalog.BundleSchema, Name: served.CsvName, Package: served.PackageName, Image: served.BundlePath}
	for _, p := range served.Properties {
		b.Properties = append(b.Properties, catalog.Property{Type: p.Type, Value: json.RawMessage(p.Value)})
	}
	if !b.Has(catalog.PackageProperty) {
		b.Properties = append(b.Properties, catalog.NewProperty(catalog.PackageProperty, catalog.PackageVersion{PackageName: b.Package, Version: served.Version}))
	}
	b.Properties = append(b.Properties, asProperties(served.Dependencies)...)
	objects := served.Object
	if csv := head.GetCsvJson(); b.Image != "" && csv != "" {
		objects = []string{csv}
	}
	for _, o := range objects {
		b.Properties = append(b.Properties, catalog.NewProperty(catalog.ObjectProperty, catalog.Object{Data: []byte(o)}))
	}
	return b
}

// asProperties serves SQLite catalogs, which give dependencies only so. A file-based one's are then listed twice, as they are upstream.
func asProperties(dependencies []*api.Dependency) (properties []catalog.Property) {
	for _, d := range dependencies {
		p := catalog.Property{Type: d.Type, Value: json.RawMessage(d.Value)}
		for _, wanted := range catalog.Values[catalog.PackageVersion]([]catalog.Property{p}, catalog.PackageProperty) {
			p = catalog.NewProperty(d.Type, catalog.RequiredPackage{PackageName: wanted.PackageName, VersionRange: wanted.Version})
		}
		if p.Type != catalog.ConstraintProperty {
			p.Type += ".required"
		}
		properties = append(properties, p)
	}
	return properties
}
