// Package machineconfigcontroller reconciles NodeObservabilityMachineConfig.
//
// Each pass reads the cluster, decides which nodes belong in the pool, and moves towards that. It keeps
// nothing between passes and sets no timer: whatever it waits for arrives through a watch.
package machineconfigcontroller

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/slipway-dev/slipway/examples/node-observability/api/v1alpha2"
	"github.com/slipway-dev/slipway/examples/node-observability/internal/mco"
)

// +kubebuilder:rbac:groups=nodeobservability.olm.openshift.io,resources=nodeobservabilitymachineconfigs,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=nodeobservability.olm.openshift.io,resources=nodeobservabilitymachineconfigs/status,verbs=patch
// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=machineconfigs;machineconfigpools,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=nodes,verbs=list;watch;patch
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch

type resource = v1alpha2.NodeObservabilityMachineConfig

// MachineConfigReconciler turns profiling on and off through the Machine Config Operator (MCO).
type MachineConfigReconciler struct {
	Client        Client
	Log           logr.Logger
	Scheme        *runtime.Scheme
	EventRecorder record.EventRecorder
}

// New returns a reconciler for a manager whose scheme has been through AddToScheme.
func New(mgr ctrl.Manager) *MachineConfigReconciler {
	return &MachineConfigReconciler{
		Client: NewClient(mgr), Log: mgr.GetLogger().WithName("machineconfig"), Scheme: mgr.GetScheme(),
		EventRecorder: mgr.GetEventRecorderFor(eventSource), //nolint:staticcheck // the field's type is part of this package's API
	}
}

// SetupWithManager has every change wake every resource, since they share one pool.
func (r *MachineConfigReconciler) SetupWithManager(mgr ctrl.Manager) error {
	all := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) (requests []ctrl.Request) {
		resources, err := r.oldestFirst(ctx)
		if err != nil {
			r.Log.Error(err, "Could not list the resources")
		}
		for _, o := range resources {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&o)})
		}
		return requests
	})
	return ctrl.NewControllerManagedBy(mgr).Named("nodeobservabilitymachineconfig").
		Watches(&resource{}, all).
		Watches(&mco.MachineConfig{}, all).
		Watches(&mco.MachineConfigPool{}, all).
		WatchesMetadata(&corev1.Node{}, all, builder.WithPredicates(predicate.Or[client.Object](predicate.LabelChangedPredicate{}, predicate.AnnotationChangedPredicate{}))).
		Complete(r)
}

func (r *MachineConfigReconciler) oldestFirst(ctx context.Context) ([]resource, error) {
	var list v1alpha2.NodeObservabilityMachineConfigList
	err := r.Client.List(ctx, &list)
	slices.SortFunc(list.Items, func(a, b resource) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
	})
	return list.Items, err
}

// Reconcile makes one pass for a resource.
func (r *MachineConfigReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	resources, err := r.oldestFirst(ctx)
	i := slices.IndexFunc(resources, func(o resource) bool { return o.Name == req.Name })
	if i < 0 {
		return ctrl.Result{}, err
	}
	o := &resources[i]
	outcome, err := r.advance(ctx, o, resources[0].Name)
	switch {
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err):
		return ctrl.Result{}, nil // the cache is behind, and its next event brings another pass
	case err == nil && outcome.finished && o.DeletionTimestamp != nil:
		return ctrl.Result{}, ignoreStale(r.release(ctx, o, i == 0))
	case err != nil:
		outcome = failedStep(err)
	}
	return ctrl.Result{}, errors.Join(err, ignoreStale(r.report(ctx, o, outcome)))
}

func ignoreStale(err error) error {
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

// advance takes the steps of a pass, in an order that is safe to stop anywhere.
func (r *MachineConfigReconciler) advance(ctx context.Context, o *resource, oldest string) (outcome, error) {
	if o.DeletionTimestamp == nil {
		if err := r.setFinalizer(ctx, o, true); err != nil {
			return outcome{}, err
		}
	}
	c, err := observe(ctx, r.Client)
	if err != nil {
		return outcome{}, err
	}
	if err := r.disown(ctx, c); err != nil {
		return outcome{}, err
	}
	if o.Name != oldest {
		return conflict(oldest), nil
	}
	g := plan(o, c)
	if g.failure != "" && !hasFailed(o) {
		return rollingBack(g.failure), nil // on record before the labels go, or a restart would put them back
	}
	if len(g.members) > 0 {
		if err := r.ensurePool(ctx, c); err != nil {
			return outcome{}, err
		}
	}
	if err := r.label(ctx, c, g.members); err != nil {
		return outcome{}, err
	}
	if len(g.members) == 0 {
		if err := r.removePool(ctx, c); err != nil {
			return outcome{}, err
		}
	}
	return summarize(c, g), nil
}

// release lets a deleted resource go. For the one in charge, the cache may not show yet what an earlier pass made.
func (r *MachineConfigReconciler) release(ctx context.Context, o *resource, inCharge bool) error {
	if inCharge {
		if live, err := observe(ctx, r.Client.Live()); err != nil || len(live.objects()) > 0 || !live.isVacated() {
			return err
		}
	}
	return r.setFinalizer(ctx, o, false)
}

// setFinalizer also takes away the one that OpenShift's operator used.
func (r *MachineConfigReconciler) setFinalizer(ctx context.Context, o *resource, present bool) error {
	if slices.Contains(o.Finalizers, finalizer) == present && !slices.Contains(o.Finalizers, formerFinalizer) {
		return nil
	}
	before := o.DeepCopy()
	if o.Finalizers = slices.DeleteFunc(o.Finalizers, func(f string) bool { return f == finalizer || f == formerFinalizer }); present {
		o.Finalizers = append(o.Finalizers, finalizer)
	}
	return r.Client.Patch(ctx, o, changesTo(before))
}

// changesTo is a patch that fails if the object has changed since it was read.
func changesTo(before client.Object) client.Patch {
	return client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
}
