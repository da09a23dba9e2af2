package server

import (
	"cmp"
	"context"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/server/api"
	"github.com/slipway-dev/slipway/internal/finding"
)

const (
	// Port is where OLM looks for the server.
	Port = 50051
	// HostVariable is set in a catalog image, and has the image's server listen beyond loopback.
	HostVariable = "SLIPWAY_SERVE_HOST"

	gracePeriod = 5 * time.Second
)

// Options are those of opm serve. There is no cache, so none can be stale.
type Options struct {
	// Host is loopback, if empty.
	Host           string
	Port           uint16
	CacheDir       string
	CacheOnly      bool
	TerminationLog string
}

// AddFlags defines opm's flags.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.Uint16VarP(&o.Port, "port", "p", Port, "the `port` to listen on; 0 takes a free one")
	flags.BoolVar(&o.CacheOnly, "cache-only", false, "load and validate the catalog, and then stop")
	flags.StringVar(&o.CacheDir, "cache-dir", "", "a `directory` that --cache-only creates and leaves empty, since no cache is needed")
	flags.StringVarP(&o.TerminationLog, "termination-log", "t", "/dev/termination-log", "a `file` that gets the reason for a failure, if it exists")
	flags.Bool("cache-enforce-integrity", false, "")
	flags.Bool("debug", false, "")
	flags.Bool("pprof-capture-profiles", false, "")
	flags.String("pprof-addr", "", "")
	for _, name := range []string{"cache-enforce-integrity", "debug", "pprof-capture-profiles", "pprof-addr"} {
		flags.Lookup(name).Hidden = true
	}
}

// Serve answers for the catalog in dir until ctx ends. ready is called once it does.
func Serve(ctx context.Context, dir string, o Options, ready func(address string, warnings []finding.Finding)) error {
	err := serve(ctx, dir, o, ready)
	if _, missing := os.Stat(o.TerminationLog); err != nil && missing == nil {
		_ = os.WriteFile(o.TerminationLog, []byte(err.Error()), 0o644) // the caller prints it too
	}
	return err
}

func serve(ctx context.Context, dir string, o Options, ready func(string, []finding.Finding)) error {
	registry, warnings, err := Open(catalog.Directory(dir))
	if err != nil {
		return err
	}
	defer registry.Close()
	if o.CacheOnly {
		if o.CacheDir == "" {
			return nil
		}
		return os.MkdirAll(o.CacheDir, 0o755) // opm's Dockerfile copies it
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(o.Host, "127.0.0.1"), strconv.Itoa(int(o.Port))))
	if err != nil {
		return finding.WithFix(err, "choose another port with --port")
	}
	server := grpc.NewServer()
	api.RegisterRegistryServer(server, registry)
	api.RegisterExperimentalRegistryServer(server, registry)
	grpc_health_v1.RegisterHealthServer(server, healthy{})
	reflection.Register(server)
	defer context.AfterFunc(ctx, func() {
		defer time.AfterFunc(gracePeriod, server.Stop).Stop()
		server.GracefulStop()
	})()
	ready(listener.Addr().String(), warnings)
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// healthy answers for any service's name. The server listens only once the catalog is loaded.
type healthy struct {
	grpc_health_v1.UnimplementedHealthServer
}

func (healthy) Check(context.Context, *grpc_health_v1.HealthCheckRequest) (*grpc_health_v1.HealthCheckResponse, error) {
	return &grpc_health_v1.HealthCheckResponse{Status: grpc_health_v1.HealthCheckResponse_SERVING}, nil
}
