package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/controller-manager/pkg/informerfactory"
	"k8s.io/kubernetes/pkg/controller/garbagecollector"
)

const (
	// syncPeriod is how often the collector compares its monitors with the last discovery.
	syncPeriod = 200 * time.Millisecond
	// discoveryLag is how long discovery may trail a change to a CRD.
	discoveryLag = time.Second
	// upstreamPeriod is how often kube-controller-manager repeats discovery.
	upstreamPeriod = 30 * time.Second
	gcWorkers      = 20
)

// newGarbageCollectorCommand runs upstream's garbage collector on its own. Inside
// kube-controller-manager it learns of a new CRD up to 30 seconds late, and that period has no flag.
func newGarbageCollectorCommand() *cobra.Command {
	var kubeconfig string
	cmd := &cobra.Command{
		Use:   "garbage-collector",
		Short: "Run the Kubernetes garbage collector, resyncing as soon as a CRD changes",
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
			if err != nil {
				return fmt.Errorf("reading kubeconfig: %w", err)
			}
			return collectGarbage(cmd.Context(), cfg)
		},
	}
	cmd.Flags().StringVar(&kubeconfig, "kubeconfig", "", "path to a kubeconfig")
	return cmd
}

func collectGarbage(ctx context.Context, cfg *rest.Config) error {
	cfg.QPS = -1
	cfg.WarningHandler = rest.NoWarnings{}
	client, err := kubernetes.NewForConfig(cfg)
	if err != nil {
		return err
	}
	meta, err := metadata.NewForConfig(cfg)
	if err != nil {
		return err
	}
	typed := informers.NewSharedInformerFactory(client, 0)
	untyped := metadatainformer.NewSharedInformerFactory(meta, 0)
	started := make(chan struct{})
	close(started)
	gc, err := garbagecollector.NewGarbageCollector(ctx, client, meta,
		restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(client.Discovery())),
		garbagecollector.DefaultIgnoredResources(), informerfactory.NewInformerFactory(typed, untyped), started)
	if err != nil {
		return err
	}

	resources := &lazyDiscovery{ServerResourcesInterface: client.Discovery()}
	changed := func(any) { resources.changedAt.Store(time.Now().UnixNano()) }
	crds := untyped.ForResource(apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions"))
	if _, err := crds.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: changed, DeleteFunc: changed, UpdateFunc: func(_, obj any) { changed(obj) },
	}); err != nil {
		return err
	}
	untyped.Start(ctx.Done())

	go gc.Sync(ctx, resources, syncPeriod)
	gc.Run(ctx, gcWorkers, upstreamPeriod)
	return nil
}

// lazyDiscovery repeats its last answer until a CRD changes or upstream's period has passed.
type lazyDiscovery struct {
	discovery.ServerResourcesInterface
	changedAt atomic.Int64

	askedAt time.Time
	lists   []*metav1.APIResourceList
	err     error
}

func (d *lazyDiscovery) ServerPreferredResources() ([]*metav1.APIResourceList, error) {
	steadyAt := time.Unix(0, d.changedAt.Load()).Add(discoveryLag)
	if len(d.lists) == 0 || d.askedAt.Before(steadyAt) || time.Since(d.askedAt) > upstreamPeriod {
		d.askedAt = time.Now()
		d.lists, d.err = d.ServerResourcesInterface.ServerPreferredResources()
	}
	return d.lists, d.err
}
