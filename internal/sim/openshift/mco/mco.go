// Package mco simulates the Machine Config Operator: its render, node and daemon loops, on Node objects alone.
package mco

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// delay stands for upstream's five seconds: a pool's status is stale for so long, and each step of an update takes it.
const delay = 100 * time.Millisecond

var (
	groupVersion = schema.GroupVersion{Group: "machineconfiguration.openshift.io", Version: "v1"}
	configKind   = groupVersion.WithKind("MachineConfig")
	poolKind     = groupVersion.WithKind("MachineConfigPool")
)

// Simulator runs all three loops in one pass. Its client must read from the API server.
type Simulator struct{ client.Client }

// Watch has every change lead to a pass.
func (s *Simulator) Watch(mgr manager.Manager) error {
	type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]
	later := handler.Funcs{
		CreateFunc: func(_ context.Context, _ event.CreateEvent, q queue) { q.AddAfter(reconcile.Request{}, delay) },
		UpdateFunc: func(_ context.Context, _ event.UpdateEvent, q queue) { q.AddAfter(reconcile.Request{}, delay) },
		DeleteFunc: func(_ context.Context, _ event.DeleteEvent, q queue) { q.AddAfter(reconcile.Request{}, delay) },
	}
	b := builder.ControllerManagedBy(mgr).Named("machine-config-operator")
	for _, kind := range []schema.GroupVersionKind{configKind, poolKind, corev1.SchemeGroupVersion.WithKind("Node")} {
		b = b.Watches(&metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind}}, later)
	}
	return b.Complete(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
		return reconcile.Result{}, s.Settle(ctx)
	}))
}

// pass is the cluster as one pass sees it, all at one revision.
type pass struct {
	client.Client
	configs []unstructured.Unstructured
	pools   []*pool
}

// Settle makes one pass. A write that loses a race is dropped, since the winner's leads to another pass.
func (s *Simulator) Settle(ctx context.Context) error {
	var configs, pools unstructured.UnstructuredList
	var nodes corev1.NodeList
	configs.SetGroupVersionKind(configKind)
	pools.SetGroupVersionKind(poolKind)
	if err := s.List(ctx, &configs); err != nil {
		return err
	}
	// Lists of different moments could show a new pool without its configs, or a paused pool's new nodes without the pause.
	then := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: configs.GetResourceVersion(), ResourceVersionMatch: metav1.ResourceVersionMatchExact}}
	if err := errors.Join(s.List(ctx, &pools, then), s.List(ctx, &nodes, then)); err != nil {
		return err
	}
	p := &pass{Client: s.Client, configs: configs.Items}
	var failures []error
	check := func(err error) bool {
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			failures = append(failures, err)
		}
		return err == nil
	}
	for i := range pools.Items {
		if pool, err := newPool(&pools.Items[i]); check(err) {
			p.pools = append(p.pools, pool)
			check(p.render(ctx, pool))
		}
	}
	for i := range nodes.Items {
		n := machine{&nodes.Items[i]}
		if pool := p.poolOf(n); pool != nil {
			pool.members = append(pool.members, n)
		}
		check(p.advance(ctx, n))
	}
	for _, pool := range p.pools {
		if check(p.rollOut(ctx, pool)) {
			check(p.report(ctx, pool))
		}
	}
	return errors.Join(failures...)
}
