package client_test

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/client"
	"github.com/slipway-dev/slipway/internal/catalog/resolve"
	"github.com/slipway-dev/slipway/internal/catalog/server"
	"github.com/slipway-dev/slipway/internal/catalog/server/api"
	"github.com/slipway-dev/slipway/internal/testenv"
)

var must = testenv.Must

func serve(t *testing.T, registry *server.Registry) api.RegistryClient {
	listener, s := bufconn.Listen(1<<16), grpc.NewServer()
	api.RegisterRegistryServer(s, registry)
	go func() { _ = s.Serve(listener) }()
	t.Cleanup(s.Stop)
	conn, err := grpc.NewClient("passthrough:///catalog", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return api.NewRegistryClient(conn)
}

// outcome is what subscribing to a channel installs, or that it cannot.
func outcome(c catalog.Catalog, ch catalog.Channel) (names []string) {
	choices, _ := resolve.Resolve(resolve.Namespace{Sources: []resolve.Source{{Content: resolve.NewIndex(c)}}, Subscriptions: []resolve.Subscription{{Package: ch.Package, Channel: ch.Name}}})
	for _, choice := range choices {
		names = append(names, choice.Name+" from "+choice.Image)
	}
	return names
}

func TestRealCatalogsComeBackAsServed(t *testing.T) {
	root := testenv.Corpus(t, "catalogs")
	dirs, err := os.ReadDir(root)
	must(t, err)
	installable := 0
	for _, dir := range dirs {
		tree := catalog.Directory(filepath.Join(root, dir.Name()))
		registry, _, err := server.Open(tree)
		if err != nil {
			continue // some are invalid on purpose
		}
		defer registry.Close()
		want, err := catalog.Load(tree)
		must(t, err)
		got, err := client.Read(t.Context(), serve(t, registry))
		must(t, err)
		for _, ch := range want.Channels {
			back, _ := got.Channel(ch.Package, ch.Name)
			sorted := slices.SortedFunc(slices.Values(ch.Entries), func(a, b catalog.Entry) int { return strings.Compare(a.Name, b.Name) })
			if !slices.EqualFunc(back.Entries, sorted, func(a, b catalog.Entry) bool {
				return a.Name == b.Name && a.Replaces == b.Replaces && a.SkipRange == b.SkipRange && slices.Equal(a.Skips, b.Skips)
			}) {
				t.Errorf("%s: channel %s has %v, want %v", dir.Name(), ch.Name, back.Entries, sorted)
			}
			direct := outcome(want, ch)
			if installable += len(direct); !reflect.DeepEqual(outcome(got, ch), direct) {
				t.Errorf("%s: channel %s installs %v, want %v", dir.Name(), ch.Name, outcome(got, ch), direct)
			}
		}
		for _, all := range want.Deprecations {
			for _, d := range all.Entries {
				if message, _ := got.Deprecation(all.Package, d.Reference); message != d.Message {
					t.Errorf("%s: %v is deprecated with %q, want %q", dir.Name(), d.Reference, message, d.Message)
				}
			}
		}
	}
	if installable == 0 {
		t.Error("no catalog had anything to install")
	}
}
