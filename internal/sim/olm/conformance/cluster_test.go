package conformance

import (
	"context"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway-dev/slipway/internal/catalog/oci"
	"github.com/slipway-dev/slipway/internal/host/gotool"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// cluster is what the scenarios share: an API server, a registry, and the images that all of them use.
type cluster struct {
	pace
	api      dynamic.Interface
	registry string
	write    func(context.Context, name.Tag, v1.Image) error
	// stores has every object of the kinds that all snapshots show.
	stores map[string]cache.Store
	// server is a catalog image that lacks only its catalog.
	server v1.Image
	// interrupted ends at Ctrl-C, after which the scenarios only clean up.
	interrupted context.Context
	// runs are kept for the last sweep.
	runs sync.Map
}

// pace is how long things may take on a cluster.
type pace struct {
	// poll is the time between two looks, and patience is reached only by a step that fails.
	poll, patience time.Duration
	// quiet is how long a snapshot must stay the same.
	quiet time.Duration
	// resync, if set, is how often a waiting scenario touches its objects. Upstream leaves some
	// changes to a resync that comes every quarter of an hour; the sandbox gets no such help.
	resync time.Duration
}

func connect(t *testing.T) *cluster {
	c, config := &cluster{}, (*rest.Config)(nil)
	var stop context.CancelFunc
	c.interrupted, stop = signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(c.interrupted, stop) // a second one ends the process
	t.Cleanup(stop)
	kubeconfig, registry := os.Getenv("SLIPWAY_TEST_KUBECONFIG"), os.Getenv("SLIPWAY_TEST_REGISTRY")
	switch {
	case (kubeconfig == "") != (registry == ""):
		t.Fatal("set both SLIPWAY_TEST_KUBECONFIG and SLIPWAY_TEST_REGISTRY, or neither")
	case kubeconfig != "":
		config = c.useKubeconfig(t, kubeconfig, registry)
	case *update:
		t.Fatal("snapshots are recorded from upstream's OLM, never from the sandbox: set SLIPWAY_TEST_KUBECONFIG and SLIPWAY_TEST_REGISTRY")
	default:
		config = c.useSandbox(t)
	}
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	var err error
	c.api, err = dynamic.NewForConfig(config)
	must(t, err)
	c.watch(t)
	c.prepareImages(t, kubeconfig == "")
	if kubeconfig != "" {
		t.Cleanup(func() { c.sweep(t) })
	}
	return c
}

func (c *cluster) useKubeconfig(t *testing.T, path, registry string) *rest.Config {
	config, err := clientcmd.BuildConfigFromFlags("", path)
	must(t, err)
	c.pace = pace{poll: time.Second, patience: 10 * time.Minute, quiet: 20 * time.Second, resync: 30 * time.Second}
	c.registry = strings.TrimSuffix(registry, "/") + "/conformance"
	c.write = func(ctx context.Context, tag name.Tag, img v1.Image) error {
		return remote.Write(tag, img, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	}
	return config
}

func (c *cluster) useSandbox(t *testing.T) *rest.Config {
	box, err := sandbox.Start(context.Background(), sandbox.Options{Kube: testenv.Kube(t)})
	must(t, err)
	t.Cleanup(func() { must(t, box.Stop()) })
	if !box.Isolated() {
		t.Skip("the scenarios need pods that run, and so a sandbox with namespaces")
	}
	// A step shares the processors with all other scenarios and tests, and one waits a minute for its plan to fail.
	// Past five minutes, OLM would fail a stalled install and try it again.
	c.pace = pace{poll: 250 * time.Millisecond, patience: 4 * time.Minute, quiet: 2 * time.Second}
	c.registry, c.write = "registry.example.com/conformance", box.Push
	return box.Config()
}

func (c *cluster) watch(t *testing.T) {
	informers, stop := dynamicinformer.NewDynamicSharedInformerFactory(c.api, 0), make(chan struct{})
	t.Cleanup(func() { close(stop) })
	c.stores = map[string]cache.Store{}
	for name, k := range kinds() {
		if !k.OnRequest {
			c.stores[name] = informers.ForResource(k.resource(name, "")).Informer().GetStore()
		}
	}
	informers.Start(stop)
	ctx, cancel := context.WithTimeout(t.Context(), c.patience)
	defer cancel()
	for resource, synced := range informers.WaitForCacheSync(ctx.Done()) {
		if !synced {
			t.Fatalf("cannot list %s: is OLM installed, and the user an administrator?", resource.GroupResource())
		}
	}
}

func (c *cluster) prepareImages(t *testing.T, inSandbox bool) {
	platform, dir := image.Host(), t.TempDir()
	out := filepath.Join(dir, "operator")
	module := gotool.Module{Dir: ".", Scratch: dir, OS: "linux", Arch: platform.Architecture}
	must(t, module.Build(t.Context(), "-ldflags", "-s -w", "-o", out, "./testdata/operator"))
	program, err := os.ReadFile(out)
	must(t, err)
	platform.OS = "linux"
	operator, err := image.WithProgram(platform, program, []string{"operator"}, nil, v1.Config{Entrypoint: []string{"/bin/operator"}, User: "1001"})
	must(t, err)
	server, err := oci.Build(t.Context(), nil, oci.Options{}, func(string) {})
	must(t, err)
	c.server = server.(v1.Image)
	if inSandbox {
		operator, c.server = uncompressed(t, operator), uncompressed(t, c.server)
	}
	c.push(t, "operator:latest", operator)
	c.push(t, "catalog:empty", c.server) // so that each scenario pushes only its own layer
}

// uncompressed spares the sandbox's node inflating an image for each pod, which takes seconds under the race detector.
func uncompressed(t *testing.T, img v1.Image) v1.Image {
	files, err := io.ReadAll(mutate.Extract(img))
	must(t, err)
	config, err := img.ConfigFile()
	must(t, err)
	flat, err := mutate.AppendLayers(mutate.MediaType(empty.Image, types.OCIManifestSchema1), static.NewLayer(files, types.OCIUncompressedLayer))
	must(t, err)
	flat, err = mutate.Config(flat, config.Config)
	must(t, err)
	return flat
}

// push stores an image below the suite's prefix, and returns its full name.
func (c *cluster) push(t *testing.T, ref string, img v1.Image) string {
	t.Helper()
	ref = c.registry + "/" + ref
	tag, err := name.NewTag(ref)
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), c.patience)
	defer cancel()
	must(t, c.write(ctx, tag, img))
	return ref
}
