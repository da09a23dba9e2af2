package controller

import (
	"context"
	"math"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/slipway-dev/slipway/internal/catalog"
	catalogclient "github.com/slipway-dev/slipway/internal/catalog/client"
	"github.com/slipway-dev/slipway/internal/catalog/resolve"
	"github.com/slipway-dev/slipway/internal/catalog/server"
	"github.com/slipway-dev/slipway/internal/catalog/server/api"
	"github.com/slipway-dev/slipway/internal/sim/olm/packageserver"
)

// readTimeout bounds the reading of one catalog.
const readTimeout = 2 * time.Minute

type dialer func(ctx context.Context, address string) (net.Conn, error)

// feed is OLM's connection to a CatalogSource.
type feed struct {
	source *v1alpha1.CatalogSource
	// server names what it is connected to, or says why there is nothing. A change of it starts a new feed.
	server string
	stop   context.CancelFunc
	// builtIn reaches the server, if that is in this process.
	builtIn dialer
	state   connectivity.State
	err     error
	since   time.Time
	// content is what was last read. As upstream's cache does, it outlives the connection.
	content catalog.Catalog
	index   *resolve.Index
}

// feeds holds each CatalogSource's feed by its UID, and announces their changes to two controllers.
type feeds struct {
	ctx                         context.Context
	toCatalogs, toSubscriptions chan event.GenericEvent

	mu  sync.Mutex
	all map[types.UID]*feed
}

func newFeeds(ctx context.Context) *feeds {
	return &feeds{ctx: ctx, toCatalogs: make(chan event.GenericEvent), toSubscriptions: make(chan event.GenericEvent), all: map[types.UID]*feed{}}
}

// of returns the present state of a source's feed.
func (fs *feeds) of(source *v1alpha1.CatalogSource) feed {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	// Until its controller has seen an edit, the feed is that of the source as it was.
	if f := fs.all[source.UID]; f != nil && f.source.Generation >= source.Generation {
		return *f
	}
	return feed{state: connectivity.Connecting}
}

// point has a source's feed follow a server, and if that is a new one calls connect beside the caller.
func (fs *feeds) point(source *v1alpha1.CatalogSource, server string, connect func(ctx context.Context, f *feed)) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	f := fs.all[source.UID]
	if f != nil && f.server == server {
		f.source = source.DeepCopy()
		return
	}
	next := &feed{source: source.DeepCopy(), server: server, state: connectivity.Connecting, since: time.Now()}
	if f != nil {
		f.stop()
		next.content, next.index = f.content, f.index
	}
	var ctx context.Context
	ctx, next.stop = context.WithCancel(fs.ctx)
	fs.all[source.UID] = next
	go connect(ctx, next)
}

// keepOnly ends the feeds of a namespace's sources that have gone.
func (fs *feeds) keepOnly(namespace string, sources []v1alpha1.CatalogSource) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for uid, f := range fs.all {
		if f.source.Namespace == namespace && !slices.ContainsFunc(sources, func(s v1alpha1.CatalogSource) bool { return s.UID == uid }) {
			f.stop()
			delete(fs.all, uid)
		}
	}
}

func (fs *feeds) report(f *feed, state connectivity.State, err error, content *catalog.Catalog) {
	var index *resolve.Index
	if content != nil {
		index = resolve.NewIndex(*content)
	}
	fs.mu.Lock()
	changed := f.state != state || content != nil
	f.state, f.err = state, err
	if changed {
		f.since = time.Now()
	}
	if content != nil {
		f.content, f.index = *content, index
	}
	news := event.GenericEvent{Object: f.source}
	fs.mu.Unlock()
	if !changed {
		return
	}
	for _, to := range []chan event.GenericEvent{fs.toCatalogs, fs.toSubscriptions} {
		select {
		case to <- news:
		case <-fs.ctx.Done():
		}
	}
}

// follow reads a catalog afresh each time that its server comes up, until ctx ends.
func (fs *feeds) follow(ctx context.Context, f *feed, address string, dial dialer) {
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithContextDialer(dial), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithIdleTimeout(0), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: retryInterval / 10, Multiplier: 2, MaxDelay: retryInterval}, MinConnectTimeout: time.Minute}))
	if err != nil {
		fs.report(f, connectivity.TransientFailure, err, nil)
		return
	}
	defer conn.Close()
	for ctx.Err() == nil {
		reading, cancel := context.WithTimeout(ctx, readTimeout)
		content, err := catalogclient.Read(reading, api.NewRegistryClient(conn))
		cancel()
		if err == nil {
			fs.report(f, connectivity.Ready, nil, &content)
			conn.WaitForStateChange(ctx, connectivity.Ready)
			continue
		}
		fs.report(f, connectivity.TransientFailure, err, nil)
		select {
		case <-ctx.Done():
		case <-time.After(retryInterval / 4):
		}
	}
}

// serve is follow, for a catalog whose pod is simulated: the server is in this process.
func (fs *feeds) serve(ctx context.Context, f *feed, tree catalog.Tree) {
	registry, _, err := server.Open(tree)
	if err != nil {
		fs.report(f, connectivity.TransientFailure, err, nil)
		return
	}
	defer registry.Close()
	listener, s := bufconn.Listen(1<<16), grpc.NewServer()
	api.RegisterRegistryServer(s, registry)
	go func() { _ = s.Serve(listener) }()
	defer s.Stop()
	dial := func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }
	fs.mu.Lock()
	f.builtIn = dial
	fs.mu.Unlock()
	fs.follow(ctx, f, f.server, dial)
}

// builtInAt returns the server in this process that stands behind a catalog's Service, or nil.
func (fs *feeds) builtInAt(address string) dialer {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for _, f := range fs.all {
		if host := serviceName(f.source) + "." + f.source.Namespace; strings.HasPrefix(address, host+".svc") || strings.HasPrefix(address, host+":") {
			return f.builtIn
		}
	}
	return nil
}

// manifests describes the packages of the catalogs that are up.
func (fs *feeds) manifests() (all []packageserver.Manifest) {
	var up []feed
	fs.mu.Lock()
	for _, f := range fs.all {
		if f.state == connectivity.Ready {
			up = append(up, *f)
		}
	}
	fs.mu.Unlock()
	slices.SortFunc(up, func(a, b feed) int { return byName(a.source, b.source) })
	for _, f := range up {
		all = append(all, packageserver.Manifests(f.source, f.content)...)
	}
	return all
}
