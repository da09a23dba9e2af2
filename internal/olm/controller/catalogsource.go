package controller

import (
	"context"
	"errors"
	"sync"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/oci"
)

const ready = "READY"

// catalogStore holds the content of each CatalogSource by its UID, in place of a catalog pod.
type catalogStore struct{ loaded sync.Map }

type loadedCatalog struct {
	image   string
	content catalog.Catalog
}

func (s *catalogStore) get(source *v1alpha1.CatalogSource) (catalog.Catalog, bool) {
	stored, _ := s.loaded.Load(source.UID)
	loaded, ok := stored.(loadedCatalog)
	return loaded.content, ok && loaded.image == source.Spec.Image
}

func (c *controllers) syncCatalogs(ctx context.Context, namespace string) (again bool, err error) {
	var sources v1alpha1.CatalogSourceList
	if err := c.List(ctx, &sources, client.InNamespace(namespace)); err != nil {
		return false, err
	}
	for _, source := range sources.Items {
		if _, ok := c.catalogs.get(&source); ok {
			continue
		}
		c.catalogs.loaded.Delete(source.UID)
		before := source.Status.DeepCopy()
		state := &v1alpha1.GRPCConnectionState{Address: source.Name + "." + namespace + ".svc:50051", LastObservedState: ready}
		source.Status.GRPCConnectionState, source.Status.Reason, source.Status.Message = state, "", ""
		content, err := c.loadCatalog(ctx, &source)
		if err != nil {
			again, state.LastObservedState = true, "TRANSIENT_FAILURE"
			source.SetError(v1alpha1.CatalogSourceRegistryServerError, err)
			if equality.Semantic.DeepEqual(before, &source.Status) {
				continue
			}
		} else {
			// Stored first, because the write below is what wakes the Subscriptions. It must differ
			// from the last one even within the same second, so it names the image.
			c.catalogs.loaded.Store(source.UID, loadedCatalog{source.Spec.Image, content})
			state.LastConnectTime, source.Status.Message = *now(), "served from "+source.Spec.Image+" without a pod (simulated)"
		}
		if err := c.Status().Update(ctx, &source); err != nil {
			c.catalogs.loaded.Delete(source.UID)
			return false, err
		}
	}
	return again, nil
}

func (c *controllers) loadCatalog(ctx context.Context, source *v1alpha1.CatalogSource) (catalog.Catalog, error) {
	if source.Spec.SourceType != v1alpha1.SourceTypeGrpc || source.Spec.Image == "" {
		return catalog.Catalog{}, errors.New("the sandbox serves only CatalogSources of type grpc with an image")
	}
	img, err := c.pull(ctx, source.Spec.Image)
	if err != nil {
		return catalog.Catalog{}, err
	}
	return oci.Load(source.Spec.Image, img)
}
