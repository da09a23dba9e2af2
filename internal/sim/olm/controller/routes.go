package controller

import (
	"context"
	"slices"
	"time"

	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/slipway-dev/slipway/internal/olm"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// route says whom a change to an object concerns.
type route func(ctx context.Context, o client.Object, gone bool) (names []string)

func (r route) after(delay time.Duration) handler.EventHandler {
	add := func(ctx context.Context, q queue, gone bool, objects ...client.Object) {
		for _, o := range objects {
			for _, name := range r(ctx, o, gone) {
				if name != "" {
					q.AddAfter(reconcile.Request{NamespacedName: client.ObjectKey{Name: name}}, delay)
				}
			}
		}
	}
	return handler.Funcs{
		CreateFunc:  func(ctx context.Context, e event.CreateEvent, q queue) { add(ctx, q, false, e.Object) },
		UpdateFunc:  func(ctx context.Context, e event.UpdateEvent, q queue) { add(ctx, q, false, e.ObjectOld, e.ObjectNew) },
		DeleteFunc:  func(ctx context.Context, e event.DeleteEvent, q queue) { add(ctx, q, true, e.Object) },
		GenericFunc: func(ctx context.Context, e event.GenericEvent, q queue) { add(ctx, q, false, e.Object) },
	}
}

// own is the object's namespace. A copied CSV concerns nothing there.
func own(_ context.Context, o client.Object, _ bool) []string {
	if o.GetLabels()[v1alpha1.CopiedLabelKey] != "" {
		return nil
	}
	return []string{o.GetNamespace()}
}

// managed is own, for what OLM has made.
func managed(ctx context.Context, o client.Object, gone bool) []string {
	if o.GetLabels()[managedLabel] == "" {
		return nil
	}
	return own(ctx, o, gone)
}

// owner is the namespace of the CSV that an object belongs to, or is a copy of.
func owner(_ context.Context, o client.Object, _ bool) []string {
	if from := o.GetLabels()[v1alpha1.CopiedLabelKey]; from != "" {
		return []string{from}
	}
	return []string{o.GetNamespace(), o.GetLabels()[olm.OwnerNamespaceLabel]}
}

func itself(_ context.Context, o client.Object, _ bool) []string { return []string{o.GetName()} }

func (r route) ifGone(ctx context.Context, o client.Object, gone bool) []string {
	if !gone {
		return nil
	}
	return r(ctx, o, gone)
}

// ifNewOrGone passes a CSV until it has its group's annotations.
func (r route) ifNewOrGone(ctx context.Context, o client.Object, gone bool) []string {
	return r.ifGone(ctx, o, gone || o.GetAnnotations()[operatorsv1.OperatorGroupAnnotationKey] == "")
}

// holding returns the namespaces with an object of a kind: all of them see what is cluster-scoped, and the global catalogs.
func (c *controllers) holding(kind client.Object) route {
	return func(ctx context.Context, o client.Object, _ bool) (namespaces []string) {
		if namespace := o.GetNamespace(); namespace != "" && namespace != c.catalogs {
			return []string{namespace}
		}
		all, _ := c.metadata(ctx, c.cached, kind) // the next event tries again
		for _, holder := range all {
			namespaces = append(namespaces, own(ctx, &holder, false)...)
		}
		return slices.Compact(namespaces)
	}
}

// targeting returns the namespaces with a group that a namespace may enter or leave.
func (c *controllers) targeting(ctx context.Context, namespace client.Object, _ bool) (namespaces []string) {
	groups, _ := c.groupsIn(ctx, metav1.NamespaceAll) // the next event tries again
	for _, g := range groups {
		if g.Spec.Selector != nil || slices.Contains(g.Spec.TargetNamespaces, namespace.GetName()) {
			namespaces = append(namespaces, g.Namespace)
		}
	}
	return namespaces
}

func alongside(_ context.Context, crd client.Object, _ bool) (namespaces []string) {
	for _, csv := range cameWith(crd) {
		namespaces = append(namespaces, csv.Namespace)
	}
	return namespaces
}
