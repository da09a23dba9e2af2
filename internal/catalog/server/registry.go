// Package server answers OLM's questions about a catalog over gRPC, as opm serve does.
package server

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/server/api"
	"github.com/slipway-dev/slipway/internal/finding"
)

// Registry is a catalog as it was when it was opened. What it does not find is an error with
// the code Unknown, not NotFound, since that is what OLM has always been given.
type Registry struct {
	api.UnimplementedRegistryServer
	api.UnimplementedExperimentalRegistryServer

	names    []string
	packages map[string]*catalog.Catalog
	shelf    *shelf
}

// Open reads and validates a catalog. The findings are those that do not keep it from being served.
func Open(tree catalog.Tree) (*Registry, []finding.Finding, error) {
	r := &Registry{shelf: newShelf()}
	content, err := catalog.Outline(tree, r.shelf.put)
	findings := content.Validate()
	if err := cmp.Or(err, catalog.Unusable(findings)); err != nil {
		r.Close()
		return nil, nil, err
	}
	r.names, r.packages = content.ByPackage()
	r.names = slices.DeleteFunc(r.names, func(name string) bool { return len(r.packages[name].Packages) == 0 })
	for i := range findings {
		findings[i].Severity = finding.Warning
	}
	return r, findings, nil
}

// Close releases the copy of the bundles.
func (r *Registry) Close() { r.shelf.close() }

// member is a bundle as an entry of one channel.
type member struct {
	catalog.Entry
	channel *catalog.Channel
	content *catalog.Catalog
}

func (m member) bundle() catalog.Bundle {
	b, _ := m.content.Bundle(m.channel.Package, m.Name)
	return b
}

func (m member) follows(name string) bool {
	return m.Replaces == name || slices.Contains(m.Skips, name)
}

func (m member) provides(wanted catalog.GVK) bool {
	return slices.Contains(catalog.Values[catalog.GVK](m.bundle().Properties, catalog.GVKProperty), wanted)
}

// members returns every entry of the catalog, or only the heads, in order of package.
func (r *Registry) members(onlyHeads bool) (all []member) {
	for _, name := range r.names {
		content := r.packages[name]
		for i, ch := range content.Channels {
			head := ch.Heads()[0]
			for _, e := range ch.Entries {
				if !onlyHeads || e.Name == head {
					all = append(all, member{e, &content.Channels[i], content})
				}
			}
		}
	}
	return all
}

func (r *Registry) pkg(name string) (*catalog.Catalog, error) {
	if content := r.packages[name]; content != nil && len(content.Packages) > 0 {
		return content, nil
	}
	return nil, fmt.Errorf("package %q not found", name)
}

// one returns the first entry of a channel that matches, in full but for its edges.
func (r *Registry) one(pkg, channel string, match func(member) bool, missing error) (*api.Bundle, error) {
	content, err := r.pkg(pkg)
	if err != nil {
		return nil, err
	}
	ch, ok := content.Channel(pkg, channel)
	if !ok {
		return nil, fmt.Errorf("package %q, channel %q not found", pkg, channel)
	}
	for _, e := range ch.Entries {
		if m := (member{e, &ch, content}); match(m) {
			m.Replaces, m.Skips = "", nil
			return r.describe(m, true)
		}
	}
	return nil, missing
}

func (r *Registry) ListPackages(_ *api.ListPackageRequest, out grpc.ServerStreamingServer[api.PackageName]) error {
	for _, name := range r.names {
		if err := out.Send(&api.PackageName{Name: name}); err != nil {
			return err
		}
	}
	return nil
}

func (r *Registry) GetPackage(_ context.Context, q *api.GetPackageRequest) (*api.Package, error) {
	content, err := r.pkg(q.Name)
	if err != nil {
		return nil, err
	}
	p := &api.Package{Name: q.Name, DefaultChannelName: content.Packages[0].DefaultChannel, Deprecation: deprecation(content, catalog.PackageSchema, "")}
	for _, ch := range content.Channels {
		p.Channels = append(p.Channels, &api.Channel{Name: ch.Name, CsvName: ch.Heads()[0], Deprecation: deprecation(content, catalog.ChannelSchema, ch.Name)})
	}
	slices.SortFunc(p.Channels, func(a, b *api.Channel) int { return strings.Compare(a.Name, b.Name) })
	return p, nil
}

func (r *Registry) GetBundle(_ context.Context, q *api.GetBundleRequest) (*api.Bundle, error) {
	return r.one(q.PkgName, q.ChannelName, func(m member) bool { return m.Name == q.CsvName },
		fmt.Errorf("package %q, channel %q, bundle %q not found", q.PkgName, q.ChannelName, q.CsvName))
}

func (r *Registry) GetBundleForChannel(_ context.Context, q *api.GetBundleInChannelRequest) (*api.Bundle, error) {
	var heads []string
	return r.one(q.PkgName, q.ChannelName, func(m member) bool {
		if heads == nil {
			heads = m.channel.Heads()
		}
		return m.Name == heads[0]
	}, nil)
}

func (r *Registry) GetBundleThatReplaces(_ context.Context, q *api.GetReplacementRequest) (*api.Bundle, error) {
	return r.one(q.PkgName, q.ChannelName, func(m member) bool { return m.follows(q.CsvName) },
		fmt.Errorf("no entry found for package %q, channel %q", q.PkgName, q.ChannelName))
}

func (r *Registry) GetDefaultBundleThatProvides(ctx context.Context, q *api.GetDefaultProviderRequest) (*api.Bundle, error) {
	wanted := catalog.GVK{Group: q.Group, Version: q.Version, Kind: q.Kind}
	missing := noProvider(wanted)
	for _, m := range r.members(true) {
		if !m.provides(wanted) {
			continue
		}
		if m.channel.Name == m.content.Packages[0].DefaultChannel {
			return r.GetBundle(ctx, &api.GetBundleRequest{PkgName: m.channel.Package, ChannelName: m.channel.Name, CsvName: m.Name})
		}
		missing = fmt.Errorf("no entry found that provides group:%q version:%q kind:%q", q.Group, q.Version, q.Kind)
	}
	return nil, missing
}

type entryStream = grpc.ServerStreamingServer[api.ChannelEntry]

// sendEdges sends each member once for each name that edges gives it.
func sendEdges(out entryStream, members []member, edges func(member) []string, missing error) error {
	for _, m := range members {
		for _, from := range edges(m) {
			if missing = out.Send(&api.ChannelEntry{PackageName: m.channel.Package, ChannelName: m.channel.Name, BundleName: m.Name, Replaces: from}); missing != nil {
				return missing
			}
		}
	}
	return missing
}

func (r *Registry) GetChannelEntriesThatReplace(q *api.GetAllReplacementsRequest, out entryStream) error {
	return sendEdges(out, r.members(false), func(m member) []string {
		if m.follows(q.CsvName) {
			return []string{m.Replaces}
		}
		return nil
	}, fmt.Errorf("no channel entries found that replace %s", q.CsvName))
}

func (r *Registry) GetChannelEntriesThatProvide(q *api.GetAllProvidersRequest, out entryStream) error {
	return r.providers(out, catalog.GVK{Group: q.Group, Version: q.Version, Kind: q.Kind}, false)
}

func (r *Registry) GetLatestChannelEntriesThatProvide(q *api.GetLatestProvidersRequest, out entryStream) error {
	return r.providers(out, catalog.GVK{Group: q.Group, Version: q.Version, Kind: q.Kind}, true)
}

func (r *Registry) providers(out entryStream, wanted catalog.GVK, onlyHeads bool) error {
	return sendEdges(out, r.members(onlyHeads), func(m member) []string {
		if !m.provides(wanted) {
			return nil
		}
		edges := []string{m.Replaces}
		for _, name := range m.Skips {
			if _, listed := m.channel.Entry(name); name != m.Replaces && (listed || !onlyHeads) {
				edges = append(edges, name)
			}
		}
		return edges
	}, noProvider(wanted))
}

func noProvider(wanted catalog.GVK) error {
	return fmt.Errorf("no channel entries found that provide group:%q version:%q kind:%q", wanted.Group, wanted.Version, wanted.Kind)
}

func (r *Registry) ListBundles(_ *api.ListBundlesRequest, out grpc.ServerStreamingServer[api.Bundle]) error {
	members := r.members(false)
	slices.SortFunc(members, func(a, b member) int {
		return cmp.Or(strings.Compare(a.channel.Name, b.channel.Name), strings.Compare(a.channel.Package, b.channel.Package), strings.Compare(a.Name, b.Name))
	})
	for _, m := range members {
		// OLM takes the manifests from the image, where there is one.
		b, err := r.describe(m, m.bundle().Image == "")
		if err == nil {
			err = out.Send(b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Registry) ExperimentalListPackageCustomSchemas(q *api.ExperimentalListPackageCustomSchemasRequest, out grpc.ServerStreamingServer[structpb.Struct]) error {
	if agreed := metadata.ValueFromIncomingContext(out.Context(), "x-acknowledge-experimental"); len(agreed) == 0 || agreed[0] != "true" {
		return nil
	}
	if q.Schema == "" {
		return status.Error(codes.InvalidArgument, "schema is required")
	}
	for _, o := range cmp.Or(r.packages[q.PackageName], &catalog.Catalog{}).Others {
		if o.Schema != q.Schema {
			continue
		}
		var object structpb.Struct
		if err := json.Unmarshal(o.JSON, &object); err != nil {
			return err
		}
		if err := out.Send(&object); err != nil {
			return err
		}
	}
	return nil
}
