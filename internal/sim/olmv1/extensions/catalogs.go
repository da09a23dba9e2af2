package extensions

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/oci"
	"github.com/slipway-dev/slipway/internal/olm/extension"
)

// served is a catalog's content, as it was last read. It stays in use while a newer image cannot be.
type served struct {
	content catalog.Catalog
	// pinned is its image by digest.
	pinned string
	// generation is that of the spec which it answers, unpacked when that image was first read, and polled when it was last asked for.
	generation       int64
	unpacked, polled time.Time
}

func (c *controller) syncCatalog(ctx context.Context, cc *extension.ClusterCatalog) error {
	if cc.Labels[extension.NameLabel] != cc.Name { // upstream has a webhook for this
		o := &metav1.PartialObjectMetadata{TypeMeta: cc.TypeMeta, ObjectMeta: metav1.ObjectMeta{Name: cc.Name}}
		patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%q}}}`, extension.NameLabel, cc.Name)
		if err := c.Patch(ctx, o, client.RawPatch(types.MergePatchType, patch)); err != nil {
			return client.IgnoreNotFound(err)
		}
		cc.ObjectMeta = o.ObjectMeta
	}
	before := cc.Status
	cc.Status.Conditions = slices.Clone(before.Conditions)
	status := conditions{&cc.Status.Conditions, cc.Generation}

	var failure error
	if cc.Spec.AvailabilityMode == extension.Unavailable {
		delete(c.served, cc.UID)
		cc.Status.ResolvedSource, cc.Status.LastUnpacked = nil, nil
		status.set(extension.Serving, metav1.ConditionFalse, "UserSpecifiedUnavailable", "Catalog availability mode is set to Unavailable")
		status.setProgress("Catalog availability mode is set to Unavailable", nil)
	} else {
		failure = c.read(ctx, cc)
		status.setProgress("Successfully unpacked and stored content from resolved source", failure)
	}
	if s := c.served[cc.UID]; s != nil {
		if cc.Status.ResolvedSource == nil || cc.Status.ResolvedSource.Image.Ref != s.pinned {
			cc.Status.ResolvedSource = &extension.CatalogSource{Type: cc.Spec.Source.Type, Image: extension.ImageSource{Ref: s.pinned}}
			cc.Status.LastUnpacked = new(metav1.NewTime(s.unpacked))
		}
		status.set(extension.Serving, metav1.ConditionTrue, "Available", "Serving desired content from resolved source")
	}
	if reflect.DeepEqual(before, cc.Status) {
		return failure
	}
	return errors.Join(failure, extension.UpdateStatus(ctx, c, cc))
}

// read pulls a catalog's image, if its spec has changed or it is due to be polled.
func (c *controller) read(ctx context.Context, cc *extension.ClusterCatalog) error {
	source, last := cc.Spec.Source.Image, c.served[cc.UID]
	interval := time.Duration(source.PollIntervalMinutes) * time.Minute
	if last != nil && last.generation == cc.Generation && (interval == 0 || time.Since(last.polled) < interval) {
		return nil
	}
	ref, err := name.ParseReference(source.Ref)
	if err != nil {
		return fmt.Errorf("source catalog content: %w", err)
	}
	img, err := c.sandbox.Pull(ctx, source.Ref)
	if err != nil {
		return fmt.Errorf("source catalog content: error creating image source: %w", err)
	}
	digest, err := img.Digest()
	if err != nil {
		return err
	}
	next := &served{pinned: ref.Context().Digest(digest.String()).String(), generation: cc.Generation, unpacked: time.Now(), polled: time.Now()}
	if last != nil && last.pinned == next.pinned {
		last.generation, last.polled = next.generation, next.polled
		return nil
	}
	tree, err := oci.Open(source.Ref, img)
	if err == nil {
		next.content, err = catalog.Load(tree)
	}
	if err != nil {
		return fmt.Errorf("source catalog content: %w", err)
	}
	c.served[cc.UID] = next
	return nil
}
