package controller

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// writer is a client with the ways in which OLM writes.
type writer struct{ client.Client }

// put creates an object or overwrites the one that exists, and reports whether it is new.
func (w writer) put(ctx context.Context, o client.Object) (created bool, err error) {
	gvk, err := w.GroupVersionKindFor(o)
	if err != nil {
		return false, err
	}
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current := &metav1.PartialObjectMetadata{}
		current.SetGroupVersionKind(gvk)
		if err := w.Get(ctx, client.ObjectKeyFromObject(o), current); apierrors.IsNotFound(err) {
			created = true
			return w.Create(ctx, o)
		} else if err != nil {
			return err
		}
		o.SetResourceVersion(current.GetResourceVersion())
		if gvk.Kind == rbacv1.ServiceAccountKind {
			// The previous release's pods still run under it.
			o.SetAnnotations(labels.Merge(current.GetAnnotations(), o.GetAnnotations()))
			for _, owner := range current.GetOwnerReferences() {
				if !slices.ContainsFunc(o.GetOwnerReferences(), func(r metav1.OwnerReference) bool { return r.UID == owner.UID }) {
					o.SetOwnerReferences(append(o.GetOwnerReferences(), owner))
				}
			}
		}
		return w.Update(ctx, o)
	})
	return created, err
}

func (w writer) putAll(ctx context.Context, objects ...client.Object) error {
	for _, o := range objects {
		if _, err := w.put(ctx, o); err != nil {
			return err
		}
	}
	return nil
}

// createAll leaves alone the objects that exist.
func (w writer) createAll(ctx context.Context, objects ...client.Object) error {
	for _, o := range objects {
		if err := w.Create(ctx, o); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	return nil
}

// putStatus writes a status even if its object was edited since it was read. It fails rather than
// reach a new object of the same name, which would keep what was said of the old one.
func (w writer) putStatus(ctx context.Context, o client.Object, status any) error {
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	patch, err := json.Marshal([]operation{{"test", "/metadata/uid", o.GetUID()}, {"add", "/status", status}})
	if err != nil {
		return err
	}
	return client.IgnoreNotFound(w.Status().Patch(ctx, o, client.RawPatch(types.JSONPatchType, patch)))
}

func (w writer) remove(ctx context.Context, o client.Object) error {
	return client.IgnoreNotFound(w.Delete(ctx, o, client.Preconditions{UID: new(o.GetUID())}))
}

// removeAll deletes the objects of a kind that the options select, but for those to keep.
func (c *controllers) removeAll(ctx context.Context, kind client.Object, keep func(client.Object) bool, options ...client.ListOption) error {
	all, err := c.metadata(ctx, c.Client, kind, options...)
	for _, o := range all {
		if err == nil && (keep == nil || !keep(&o)) {
			err = c.remove(ctx, &o)
		}
	}
	return err
}

// ensure puts the objects that are not known to exist, with these owners.
func (c *controllers) ensure(ctx context.Context, objects ...client.Object) error {
	for _, o := range objects {
		gvk, err := c.GroupVersionKindFor(o)
		if err != nil {
			return err
		}
		known := &metav1.PartialObjectMetadata{}
		known.SetGroupVersionKind(gvk)
		if c.cached.Get(ctx, client.ObjectKeyFromObject(o), known) != nil || !sameOwners(known, o) {
			if err := c.putAll(ctx, o); client.IgnoreAlreadyExists(err) != nil {
				return err
			}
		}
	}
	return nil
}

// metadata lists the objects of a kind, without their content.
func (c *controllers) metadata(ctx context.Context, from client.Reader, kind client.Object, options ...client.ListOption) ([]metav1.PartialObjectMetadata, error) {
	gvk, err := c.GroupVersionKindFor(kind)
	if err != nil {
		return nil, err
	}
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
	err = from.List(ctx, &list, options...)
	for i := range list.Items {
		list.Items[i].SetGroupVersionKind(gvk)
	}
	return list.Items, err
}

func labelPatch(set map[string]string) client.Patch {
	data, _ := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Labels: set}}) // API types always marshal
	return client.RawPatch(types.MergePatchType, data)
}

// label adds labels to an object that lacks any of them.
func (w writer) label(ctx context.Context, o client.Object, wanted map[string]string) error {
	if maps.Equal(o.GetLabels(), labels.Merge(o.GetLabels(), wanted)) {
		return nil
	}
	return client.IgnoreNotFound(w.Patch(ctx, o, labelPatch(wanted)))
}
