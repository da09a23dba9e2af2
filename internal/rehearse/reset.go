package rehearse

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// crdDeletion is how long the API server gets to remove a CRD that has no objects.
const crdDeletion = 3 * time.Second

var (
	crdResource = schema.GroupResource{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions"}
	csvResource = v1alpha1.Resource("clusterserviceversions")
)

// reset takes away what an uninstall leaves behind, which a new user's cluster would not have:
// CRDs, the bundle's own roles, and whatever the operator made without an owner.
func (d *driver) reset(ctx context.Context, keepCRDs bool) error {
	if err := d.removeOperator(ctx); err != nil {
		return err
	}
	d.samples = nil
	if d.shared() {
		if err := d.footprint.stillAlone(ctx); err != nil {
			return err
		}
	}
	if err := d.deleteLeases(ctx); err != nil {
		return err
	}
	objects, err := metadata.NewForConfig(d.cluster.Config())
	if err != nil {
		return err
	}
	deleted := map[types.UID]bool{}
	if err := d.await(ctx, func(now moment) (string, error) {
		leftovers := slices.DeleteFunc(d.leftovers(now.Record), func(key record.Key) bool { return keepCRDs && key.GroupResource == crdResource })
		for _, key := range leftovers {
			o := now.Objects[key]
			// A CRD's finalizer deletes its objects. With those gone it has nothing to do, yet can stall.
			stalled := leftovers[0].GroupResource == crdResource && now.waited > crdDeletion && !d.shared()
			if deleted[o.UID] && !stalled {
				continue
			}
			// The operator that would finalize these has gone. Whatever stays is named below.
			resource := objects.Resource(key.WithVersion(o.Version)).Namespace(key.Namespace)
			if stalled || key.GroupResource != crdResource && key.GroupResource != csvResource {
				_, _ = resource.Patch(ctx, key.Name, types.MergePatchType, []byte(noFinalizersJSON), metav1.PatchOptions{})
			}
			deleted[o.UID] = client.IgnoreNotFound(resource.Delete(ctx, key.Name, metav1.DeleteOptions{})) == nil
		}
		switch {
		case len(leftovers) == 0:
			return "", nil
		case now.waited > d.setup.patience:
			return "", fmt.Errorf("clearing the cluster for a fresh install: %s stays", leftovers[0])
		}
		return "what the uninstall left to be removed", nil
	}); err != nil || keepCRDs {
		return err
	}
	// The mapper remembers the versions of CRDs that have gone.
	d.client, err = client.New(d.cluster.Config(), client.Options{Scheme: olm.Scheme()})
	d.olm.Client = d.client
	return err
}

// deleteLeases removes the operator's Leases, which the record's objects leave out. With one left, the next
// install would not have to create it, and on a shared cluster would have to outwait it.
func (d *driver) deleteLeases(ctx context.Context) error {
	if d.shared() {
		return d.client.DeleteAllOf(ctx, &coordinationv1.Lease{}, client.InNamespace(d.setup.namespace))
	}
	for _, r := range d.recorder.Snapshot().Requests {
		if r.GroupResource != coordinationv1.Resource("leases") || r.Name == "" || r.Code != http.StatusCreated {
			continue
		}
		lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: r.Name}}
		if err := d.client.Delete(ctx, lease); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("clearing the cluster for a fresh install: %w", err)
		}
	}
	return nil
}

// leftovers returns what OLM, the samples and the operator created and is still there, CRDs last.
func (d *driver) leftovers(all *record.Record) (keys []record.Key) {
	created := map[record.Key]bool{}
	for _, r := range all.Requests {
		// A server-side apply creates too.
		if r.IsWrite() && r.Code == http.StatusCreated && r.Subresource == "" && r.Resource != "namespaces" {
			created[r.Key] = true
		}
	}
	type named struct{ resource, name string }
	shipped := map[named]bool{}
	for _, b := range d.plan.Bundles() {
		shipped[named{csvResource.Resource, b.CSV.Name}] = true
		for _, o := range b.Objects {
			resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind()) // right for every kind that a bundle may hold
			shipped[named{resource.Resource, o.GetName()}] = true
		}
	}
	isCSV := func(owner metav1.OwnerReference) bool {
		return owner.Kind == v1alpha1.ClusterServiceVersionKind && shipped[named{csvResource.Resource, owner.Name}]
	}
	for key, object := range all.Objects {
		isCustom := shipped[named{crdResource.Resource, key.GroupResource.String()}]
		if slices.ContainsFunc(d.setup.prerequisites, func(o manifest.Object) bool { return o.GetName() == key.Name }) {
			continue
		}
		inBundle := shipped[named{key.Resource, key.Name}] && (key.Namespace == d.setup.namespace || key.Namespace == "" && key.Resource != "namespaces")
		// The garbage collector may be slow, and would then take an account or a role from under the next install.
		if created[key] || isCustom || inBundle || slices.ContainsFunc(object.Owners, isCSV) {
			keys = append(keys, key)
		}
	}
	rank := func(key record.Key) int {
		if key.GroupResource == crdResource {
			return 1
		}
		return 0
	}
	slices.SortFunc(keys, func(a, b record.Key) int { return cmp.Or(rank(a)-rank(b), a.Compare(b)) })
	return keys
}
