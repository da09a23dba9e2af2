package extension

import (
	"context"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Object is either kind. They travel as unstructured objects, so that a client needs no scheme for them.
type Object interface {
	ClusterCatalog | ClusterExtension
}

func empty[T Object](name string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(Version.WithKind(reflect.TypeFor[T]().Name()))
	u.SetName(name)
	return u
}

func decode[T Object](u *unstructured.Unstructured) (*T, error) {
	typed := new(T)
	return typed, runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, typed)
}

func encode[T Object](o *T) (*unstructured.Unstructured, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o)
	u := &unstructured.Unstructured{Object: content}
	u.SetGroupVersionKind(empty[T]("").GroupVersionKind())
	return u, err
}

// Get returns the object of a name.
func Get[T Object](ctx context.Context, api client.Reader, name string) (*T, error) {
	u := empty[T](name)
	if err := api.Get(ctx, client.ObjectKey{Name: name}, u); err != nil {
		return nil, err
	}
	return decode[T](u)
}

// List returns all of a kind, by name.
func List[T Object](ctx context.Context, api client.Reader) (all []*T, err error) {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(empty[T]("").GroupVersionKind())
	if err := api.List(ctx, &list); err != nil {
		return nil, err
	}
	for _, item := range list.Items {
		typed, err := decode[T](&item)
		if err != nil {
			return nil, err
		}
		all = append(all, typed)
	}
	return all, nil
}

// Apply creates an object, or makes the one that exists like it.
func Apply[T Object](ctx context.Context, api client.Client, o *T) error {
	u, err := encode(o)
	if err != nil {
		return err
	}
	return api.Apply(ctx, client.ApplyConfigurationFromUnstructured(u), client.FieldOwner("slipway"), client.ForceOwnership)
}

// UpdateStatus writes the status of an object that was read.
func UpdateStatus[T Object](ctx context.Context, api client.Client, o *T) error {
	u, err := encode(o)
	if err != nil {
		return err
	}
	return api.Status().Update(ctx, u)
}

// Delete deletes the object of a name.
func Delete[T Object](ctx context.Context, api client.Client, name string) error {
	return api.Delete(ctx, empty[T](name), client.PropagationPolicy(metav1.DeletePropagationBackground))
}
