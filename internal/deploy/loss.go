package deploy

import (
	"context"
	"fmt"
	"path"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Resource is a custom resource that would be deleted with its CRD.
type Resource struct {
	Kind, Namespace, Name string
	// Unlisted, if set, is why the objects of a CRD could not be listed. The Resource then stands for all of them, and Name is the CRD's.
	Unlisted error
}

func (r Resource) String() string {
	if r.Unlisted != nil {
		return "every object of " + r.Name + ", which cannot be listed: " + r.Unlisted.Error()
	}
	return r.Kind + " " + path.Join(r.Namespace, r.Name)
}

// ResourcesOf returns the objects of the CRDs with these names, in every namespace.
func (c *Client) ResourcesOf(ctx context.Context, crds ...string) (all []Resource) {
	for _, name := range crds {
		found, err := c.listResources(ctx, name)
		if client.IgnoreNotFound(err) != nil {
			found = []Resource{{Name: name, Unlisted: err}}
		}
		all = append(all, found...)
	}
	return all
}

func (c *Client) listResources(ctx context.Context, name string) (found []Resource, err error) {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := c.Objects.Get(ctx, client.ObjectKey{Name: name}, &crd); err != nil {
		return nil, err
	}
	// The storage version needs no conversion webhook, which may be down.
	versions := crd.Spec.Versions
	i := slices.IndexFunc(versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Storage && v.Served })
	if i < 0 {
		i = max(0, slices.IndexFunc(versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Served }))
	}
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(schema.GroupVersionKind{Group: crd.Spec.Group, Version: versions[i].Name, Kind: crd.Spec.Names.Kind + "List"})
	if err := c.Objects.List(ctx, &list); err != nil {
		return nil, err
	}
	for _, o := range list.Items {
		found = append(found, Resource{Kind: crd.Spec.Names.Kind, Namespace: o.Namespace, Name: o.Name})
	}
	return found, nil
}

// ConfirmLoss returns an error unless custom resources may be deleted. Those in a sandbox always may.
func (c *Client) ConfirmLoss(ctx context.Context, lost []Resource) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case len(lost) == 0 || c.Sandbox != nil:
		return nil
	case c.Confirm == nil:
		return fmt.Errorf("%s would be deleted, and there is no one to ask", lost[0])
	}
	return c.Confirm(ctx, lost)
}
