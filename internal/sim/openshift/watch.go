package openshift

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func metadataOf(kind schema.GroupVersionKind) *metav1.PartialObjectMetadata {
	o := &metav1.PartialObjectMetadata{}
	o.SetGroupVersionKind(kind)
	return o
}

// controllerFor begins a controller of the objects of a kind that are wanted.
func controllerFor(mgr manager.Manager, kind schema.GroupVersionKind, wanted func(client.Object) bool) *builder.Builder {
	return builder.ControllerManagedBy(mgr).Named("openshift-"+strings.ToLower(kind.Kind)).For(metadataOf(kind), builder.WithPredicates(predicate.NewPredicateFuncs(wanted)))
}

// onEach hands the live object of each request to sync.
func (s *simulator) onEach(kind schema.GroupVersionKind, sync func(context.Context, *unstructured.Unstructured) error) reconcile.Func {
	return func(ctx context.Context, r reconcile.Request) (reconcile.Result, error) {
		o := &unstructured.Unstructured{}
		o.SetGroupVersionKind(kind)
		err := s.Get(ctx, r.NamespacedName, o)
		if err == nil && o.GetDeletionTimestamp() == nil {
			err = sync(ctx, o)
		}
		return resultOf(err)
	}
}

func resultOf(err error) (reconcile.Result, error) {
	switch {
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: time.Millisecond}, nil
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return reconcile.Result{}, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}
