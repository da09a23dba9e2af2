package record

import (
	"context"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata/metadatainformer"
)

// Discover follows every resource that the cluster serves now and that can be watched, and no longer any other.
// Those of the groups in renew get a new watch, since an old one may be backing off after a CRD's change.
func (r *Recorder) Discover(ctx context.Context, renew ...string) error {
	lists, err := discovery.ServerPreferredResources(r.client.Discovery())
	if err != nil && len(lists) == 0 { // an aggregated API that is down fails only its own group
		return err
	}
	namespaced := map[schema.GroupVersionResource]bool{}
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "watch"}}, lists) {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil {
			return err
		}
		for _, resource := range list.APIResources {
			namespaced[version.WithResource(resource.Name)] = resource.Namespaced
		}
	}
	for resource, stop := range r.watches {
		if _, served := namespaced[resource]; !served || slices.Contains(renew, resource.Group) {
			stop()
			delete(r.watches, resource)
			r.mu.Lock()
			maps.DeleteFunc(r.seen.Objects, func(key Key, _ Object) bool { return key.GroupResource == resource.GroupResource() })
			r.mu.Unlock()
		}
	}
	for resource := range namespaced {
		if r.watches[resource] != nil || resource.Resource == "events" || resource.Resource == "leases" {
			continue
		}
		watching, stop := context.WithCancel(ctx)
		r.watches[resource] = stop
		for _, namespace := range r.scope.namespaces(namespaced[resource]) {
			informer := metadatainformer.NewFilteredMetadataInformer(r.metadata, resource, namespace, 0, nil, nil).Informer()
			if err := handle(r, informer, func(o *metav1.PartialObjectMetadata, gone bool) { r.objectChanged(resource, o, gone) }); err != nil {
				return err
			}
			go informer.RunWithContext(watching)
		}
	}
	return nil
}

// maxChanges is how many of an object's changes are remembered.
const maxChanges = 64

func (r *Recorder) objectChanged(resource schema.GroupVersionResource, o *metav1.PartialObjectMetadata, gone bool) {
	key := Key{resource.GroupResource(), o.Namespace, o.Name}
	before, now := r.seen.Objects[key], time.Now()
	if r.scope.isShared() && o.Namespace == "" && !slices.Contains(r.scope.Groups, resource.Group) {
		now = time.Time{} // it is probably someone else's
	}
	_, isLock := o.Annotations["control-plane.alpha.kubernetes.io/leader"] // a ConfigMap that older operators use as a Lease
	switch {
	case gone:
		delete(r.seen.Objects, key)
	case before.UID != o.UID:
		r.seen.Objects[key] = Object{
			Version: resource.Version, UID: o.UID, Owners: o.OwnerReferences, Changed: now,
			HasRandomName: o.GenerateName != "", IsLock: isLock, resourceVersion: o.ResourceVersion,
		}
	case before.resourceVersion != o.ResourceVersion && !isLock: // a write that changes nothing keeps the version
		before.Owners, before.Changed, before.resourceVersion = o.OwnerReferences, now, o.ResourceVersion
		before.Changes = append(before.Changes[max(0, len(before.Changes)-maxChanges+1):], now)
		r.seen.Objects[key] = before
	}
}
