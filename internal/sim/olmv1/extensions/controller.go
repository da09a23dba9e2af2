// Package extensions is the sandbox's OLM v1: one loop that serves ClusterCatalogs and installs ClusterExtensions, with upstream's
// conditions and words. Package olmv1 has its decisions. docs/conformance.md lists what upstream does and it does not.
package extensions

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/olm/extension"
	"github.com/slipway-dev/slipway/internal/sandbox"
)

// AddOn installs OLM v1 in a sandbox, and runs it for as long as that lives.
var AddOn = sandbox.AddOn{Name: "olm-v1", Start: start}

// systemNamespace holds what OLM remembers of each extension.
const systemNamespace = "olmv1-system"

//go:embed crds.yaml
var definitions []byte

const (
	pollInterval = 30 * time.Millisecond
	// retryInterval is the pause after a pass in which anything failed, and resync the longest between any two.
	retryInterval = 500 * time.Millisecond
	resync        = 20 * time.Second
)

type controller struct {
	client.Client
	sandbox  sandbox.Inside
	metadata metadata.Interface
	// changed holds a wish for another pass.
	changed chan struct{}

	// served has the catalogs that have been read, by UID.
	served map[types.UID]*served
	// stores have the metadata of the objects that extensions have installed, and applied what each extension's was last seen to be.
	stores  map[schema.GroupVersionResource]cache.Store
	applied map[types.UID]*application
}

func start(ctx context.Context, inside sandbox.Inside) (err error) {
	c := &controller{
		sandbox: inside, changed: make(chan struct{}, 1),
		served: map[types.UID]*served{}, stores: map[schema.GroupVersionResource]cache.Store{}, applied: map[types.UID]*application{},
	}
	if c.Client, err = client.New(inside.Config, client.Options{Scheme: olm.Scheme()}); err != nil {
		return err
	}
	if c.metadata, err = metadata.NewForConfig(inside.Config); err != nil {
		return err
	}
	if err := c.install(ctx); err != nil {
		return fmt.Errorf("installing OLM v1: %w", err)
	}
	for _, resource := range []schema.GroupResource{extension.Catalogs, extension.Extensions} {
		if _, err := c.watch(ctx, resource.WithVersion(extension.Version.Version), ""); err != nil {
			return err
		}
	}
	go c.run(ctx)
	return nil
}

// CRDs are those of the two kinds.
func CRDs() ([]apiextensionsv1.CustomResourceDefinition, error) {
	objects, err := manifest.ParseObjects("crds.yaml", definitions)
	if err != nil {
		return nil, err
	}
	return manifest.DecodeKind[apiextensionsv1.CustomResourceDefinition](objects, "CustomResourceDefinition")
}

// install creates what a sandbox that starts again has already.
func (c *controller) install(ctx context.Context) error {
	crds, err := CRDs()
	if err != nil {
		return err
	}
	for _, crd := range crds {
		if err := c.Create(ctx, &crd); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	for _, crd := range crds {
		// The API server sleeps before each create on a young CRD, for the sake of peers that the sandbox does not have.
		if err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
			if err := c.Get(ctx, client.ObjectKeyFromObject(&crd), &crd); err != nil || !apihelpers.IsCRDConditionTrue(&crd, apiextensionsv1.Established) {
				return false, err
			}
			apihelpers.FindCRDCondition(&crd, apiextensionsv1.Established).LastTransitionTime = metav1.NewTime(time.Now().Add(-time.Minute))
			_, unknown := c.RESTMapper().RESTMapping(extension.Version.WithKind(crd.Spec.Names.Kind).GroupKind(), extension.Version.Version)
			return unknown == nil && c.Status().Update(ctx, &crd) == nil, nil
		}); err != nil {
			return err
		}
	}
	return client.IgnoreAlreadyExists(c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: systemNamespace}}))
}

// watch has each change to some objects start a pass. It returns their metadata, as that comes in.
func (c *controller) watch(ctx context.Context, resource schema.GroupVersionResource, selector string) (cache.Store, error) {
	if store, isWatched := c.stores[resource]; isWatched {
		return store, nil
	}
	informer := metadatainformer.NewFilteredMetadataInformer(c.metadata, resource, metav1.NamespaceAll, 0, nil,
		func(o *metav1.ListOptions) { o.LabelSelector = selector }).Informer()
	wake := func(any) {
		select {
		case c.changed <- struct{}{}:
		default:
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: wake, DeleteFunc: wake, UpdateFunc: func(_, o any) { wake(o) }})
	go informer.RunWithContext(ctx)
	c.stores[resource] = informer.GetStore()
	return informer.GetStore(), err
}

func (c *controller) run(ctx context.Context) {
	for pause := resync; ; {
		select {
		case <-ctx.Done():
			return
		case <-c.changed:
		case <-time.After(pause):
		}
		pause = resync
		if err := c.pass(ctx); err != nil {
			slog.Debug("OLM v1 will try again", "error", err)
			pause = retryInterval
		}
	}
}

// pass brings every catalog and then every extension up to date. A sandbox has few.
func (c *controller) pass(ctx context.Context) error {
	catalogs, err := extension.List[extension.ClusterCatalog](ctx, c)
	if err != nil {
		return err
	}
	extensions, err := extension.List[extension.ClusterExtension](ctx, c)
	if err != nil {
		return err
	}
	maps.DeleteFunc(c.served, func(uid types.UID, _ *served) bool {
		return !slices.ContainsFunc(catalogs, func(catalog *extension.ClusterCatalog) bool { return catalog.UID == uid })
	})
	maps.DeleteFunc(c.applied, func(uid types.UID, _ *application) bool {
		return !slices.ContainsFunc(extensions, func(e *extension.ClusterExtension) bool { return e.UID == uid })
	})
	for _, catalog := range catalogs {
		err = errors.Join(err, c.syncCatalog(ctx, catalog))
	}
	for _, e := range extensions {
		if e.DeletionTimestamp == nil {
			err = errors.Join(err, c.syncExtension(ctx, e, catalogs))
		}
	}
	return err
}

// conditions sets those of one object.
type conditions struct {
	all        *[]metav1.Condition
	generation int64
}

func (c conditions) set(kind string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(c.all, metav1.Condition{Type: kind, Status: status, Reason: reason, Message: message, ObservedGeneration: c.generation})
}

// setProgress says that all is done, or what is being retried. The condition is True either way.
func (c conditions) setProgress(done string, err error) {
	if err != nil {
		c.set(extension.Progressing, metav1.ConditionTrue, extension.Retrying, err.Error())
	} else {
		c.set(extension.Progressing, metav1.ConditionTrue, extension.Succeeded, done)
	}
}
