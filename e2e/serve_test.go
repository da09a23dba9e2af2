package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/server/api"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func dial(t testing.TB, address string) *grpc.ClientConn {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(64<<20)))
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func serveFlags(t testing.TB, address string) []string {
	_, port, _ := net.SplitHostPort(address)
	return []string{"--port", port, "--pprof-addr=", "--termination-log", filepath.Join(t.TempDir(), "log")}
}

// serve starts slipway or opm, and returns once it answers.
func serve(t *testing.T, dir string, command ...string) *grpc.ClientConn {
	address := freeAddress(t)
	inBackground(t, exec.Command(command[0], slices.Concat(command[1:], []string{"serve", dir}, serveFlags(t, address))...)).await("erving ")
	return dial(t, address)
}

func show[T proto.Message](answer T, err error) string {
	if err != nil {
		return err.Error()
	}
	return protojson.Format(answer)
}

// drain returns a stream's messages. Where opm's order is that of a map, they are sorted.
func drain[T any](sorted bool) func(grpc.ServerStreamingClient[T], error) string {
	return func(stream grpc.ServerStreamingClient[T], err error) string {
		var all []string
		for err == nil {
			var message *T
			if message, err = stream.Recv(); !errors.Is(err, io.EOF) {
				all = append(all, show(any(message).(proto.Message), err))
			}
		}
		if sorted {
			slices.Sort(all)
		}
		return strings.Join(all, "\n")
	}
}

// answers asks a server all that can be asked about a catalog, and about what is not in it.
func answers(ctx context.Context, conn *grpc.ClientConn, c catalog.Catalog) map[string]string {
	r, entries := api.NewRegistryClient(conn), drain[api.ChannelEntry](true)
	all := map[string]string{
		"packages": drain[api.PackageName](true)(r.ListPackages(ctx, &api.ListPackageRequest{})),
		"bundles":  drain[api.Bundle](false)(r.ListBundles(ctx, &api.ListBundlesRequest{})),
	}
	for _, ch := range append(c.Channels, catalog.Channel{Package: "absent", Name: "absent"}) {
		all["package "+ch.Package] = show(r.GetPackage(ctx, &api.GetPackageRequest{Name: ch.Package}))
		for _, channel := range []string{ch.Name, "absent"} {
			all["head "+ch.Package+channel] = show(r.GetBundleForChannel(ctx, &api.GetBundleInChannelRequest{PkgName: ch.Package, ChannelName: channel}))
		}
		for _, e := range ch.Entries {
			for _, name := range slices.Concat([]string{e.Name, cmp.Or(e.Replaces, "absent")}, e.Skips) {
				key := fmt.Sprint(ch.Package, ch.Name, name)
				all["bundle "+key] = show(r.GetBundle(ctx, &api.GetBundleRequest{PkgName: ch.Package, ChannelName: ch.Name, CsvName: name}))
				all["replacing "+name] = entries(r.GetChannelEntriesThatReplace(ctx, &api.GetAllReplacementsRequest{CsvName: name}))
				// Of several, opm answers with any.
				if others := slices.DeleteFunc(slices.Clone(ch.Entries), func(o catalog.Entry) bool { return o.Replaces != name && !slices.Contains(o.Skips, name) }); len(others) < 2 {
					all["replacement "+key] = show(r.GetBundleThatReplaces(ctx, &api.GetReplacementRequest{PkgName: ch.Package, ChannelName: ch.Name, CsvName: name}))
				}
			}
		}
	}
	for _, b := range c.Bundles {
		for _, g := range append(catalog.Values[catalog.GVK](b.Properties, catalog.GVKProperty), catalog.GVK{Kind: "Absent"}) {
			if key := fmt.Sprint(g); all["providers "+key] == "" {
				all["providers "+key] = entries(r.GetChannelEntriesThatProvide(ctx, &api.GetAllProvidersRequest{Group: g.Group, Version: g.Version, Kind: g.Kind}))
				all["latest "+key] = entries(r.GetLatestChannelEntriesThatProvide(ctx, &api.GetLatestProvidersRequest{Group: g.Group, Version: g.Version, Kind: g.Kind}))
				all["default "+key] = show(r.GetDefaultBundleThatProvides(ctx, &api.GetDefaultProviderRequest{Group: g.Group, Version: g.Version, Kind: g.Kind}))
			}
		}
	}
	return all
}

func wantOPMsAnswers(t *testing.T, dir string) int {
	content, err := catalog.Load(catalog.Directory(dir))
	must(t, err)
	got, want := answers(t.Context(), serve(t, dir, "slipway", "catalog"), content), answers(t.Context(), serve(t, dir, "opm"), content)
	for question, answer := range want {
		if got[question] != answer {
			t.Fatalf("%s: got\n%.3000s\nwant\n%.3000s", question, got[question], answer)
		}
	}
	return len(want)
}

func TestServeAnswersAsOPMDoes(t *testing.T) {
	t.Parallel()
	needPeer(t, "opm")
	verdicts := testenv.Table(t, "opm-validate.tsv")
	if !inOwnNetwork(t, "-test.run", "^"+t.Name()+"$", "-test.v="+fmt.Sprint(testing.Verbose())) {
		return
	}
	questions := 0
	for _, row := range verdicts {
		if row["verdict"] == "valid" {
			t.Run(row["directory"], func(t *testing.T) { questions += wantOPMsAnswers(t, testenv.Corpus(t, row["directory"])) })
		}
	}
	t.Run("a catalog that slipway wrote", func(t *testing.T) {
		u := newUser(t, t.TempDir())
		for _, dir := range []string{"etcd/0.9.0", "etcd/0.9.2", "metallb-operator/0.14.1"} {
			u.run(0, "catalog add --channel stable --image example.com/"+strings.Replace(dir, "/", ":", 1)+" "+testenv.Corpus(t, "bundles", dir))
		}
		u.run(0, "catalog add "+testenv.Corpus(t, "bundles", "odf-dependencies/4.22.0"))
		u.run(0, "catalog deprecate etcd --channel stable -m gone")
		peer(t, u.dir, "opm", "validate", "catalog")
		questions += wantOPMsAnswers(t, filepath.Join(u.dir, "catalog"))
	})
	t.Logf("%d questions", questions)
}

const smallCatalog = `-- c.yaml --
---
schema: olm.package
name: a
defaultChannel: stable
description: From the package.
---
schema: olm.channel
package: a
name: stable
entries:
- name: a.v1.0.0
- {name: a.v1.1.0, replaces: a.v1.0.0}
---
schema: olm.bundle
package: a
name: a.v1.0.0
image: example.com/a:1.0.0
properties:
- {type: olm.package, value: {packageName: a, version: 1.0.0}}
---
schema: olm.bundle
package: a
name: a.v1.1.0
image: example.com/a:1.1.0
properties:
- {type: olm.package, value: {packageName: a, version: 1.1.0}}
- {type: olm.csv.metadata, value: {displayName: The A}}
---
schema: notes
package: a
text: custom
`

func TestServe(t *testing.T) {
	t.Parallel()
	dir := testenv.Files(t, smallCatalog)
	conn, ctx := serve(t, dir.Path, "slipway", "catalog"), t.Context()
	dir.Write("c.yaml", "") // it answers from what it loaded
	registry := api.NewRegistryClient(conn)

	head, err := registry.GetBundleForChannel(ctx, &api.GetBundleInChannelRequest{PkgName: "a", ChannelName: "stable"})
	must(t, err)
	wantIn(t, head.CsvJson, `"name":"a.v1.1.0"`, `"displayName":"The A"`, `"description":"From the package."`)
	wantIn(t, drain[api.Bundle](false)(registry.ListBundles(ctx, &api.ListBundlesRequest{})), `"replaces"`)
	if _, err := registry.GetPackage(ctx, &api.GetPackageRequest{Name: "b"}); status.Code(err) != codes.Unknown {
		t.Errorf("an absent package gave %v", err)
	}
	wantIn(t, show(grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{Service: "any"})), "SERVING")

	custom, err := api.NewExperimentalRegistryClient(conn).ExperimentalListPackageCustomSchemas(metadata.AppendToOutgoingContext(ctx, "x-acknowledge-experimental", "true"),
		&api.ExperimentalListPackageCustomSchemasRequest{Schema: "notes", PackageName: "a"})
	must(t, err)
	wantIn(t, show(custom.Recv()), "custom")

	mirror, err := reflection.NewServerReflectionClient(conn).ServerReflectionInfo(ctx)
	must(t, err)
	must(t, mirror.Send(&reflection.ServerReflectionRequest{MessageRequest: &reflection.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: "api.Registry"}}))
	wantIn(t, show(mirror.Recv()), "fileDescriptorProto")
	must(t, mirror.CloseSend())
}
