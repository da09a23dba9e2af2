// Package controller keeps a Deployment and a Service in step with each ReverseWordsApp.
package controller

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/slipway-dev/slipway/examples/reverse-words/api/v1alpha1"
)

const finalizer = "finalizer.reversewordsapp.apps.linuxera.org"

// Reconciler reconciles ReverseWordsApps.
type Reconciler struct {
	client.Client
	// Repository is that of the app's image. Each ReverseWordsApp chooses the tag.
	Repository string
}

// +kubebuilder:rbac:groups=apps.linuxera.org,resources=reversewordsapps,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=apps.linuxera.org,resources=reversewordsapps/status,verbs=patch
// +kubebuilder:rbac:groups=apps.linuxera.org,resources=reversewordsapps/finalizers,verbs=update
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups="",resources=services,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups="",resources=pods,verbs=list;watch

// SetupWithManager has the manager call Reconcile when an app, or anything of an app's, changes.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	appOfPod := func(_ context.Context, pod client.Object) []ctrl.Request {
		return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: pod.GetNamespace(), Name: pod.GetLabels()[appLabel]}}}
	}
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.ReverseWordsApp{}).
		Owns(&appsv1.Deployment{}).
		Owns(&corev1.Service{}).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(appOfPod)).
		Complete(r)
}

// Reconcile brings one app to its wanted state, and writes its status once.
func (r *Reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	app := &v1alpha1.ReverseWordsApp{}
	if err := r.Get(ctx, request.NamespacedName, app); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if app.DeletionTimestamp != nil {
		ctrl.LoggerFrom(ctx).Info("Finalizing; the garbage collector removes the Deployment and the Service")
		return ctrl.Result{}, r.editFinalizers(ctx, app, controllerutil.RemoveFinalizer)
	}
	if err := r.editFinalizers(ctx, app, controllerutil.AddFinalizer); err != nil {
		return ctrl.Result{}, err
	}

	deployment, err := r.ensureDeployment(ctx, app)
	if err == nil {
		err = r.ensureService(ctx, app)
	}
	return ctrl.Result{}, errors.Join(err, r.updateStatus(ctx, app, deployment, err))
}

func (r *Reconciler) editFinalizers(ctx context.Context, app *v1alpha1.ReverseWordsApp, edit func(client.Object, string) bool) error {
	patch := client.MergeFromWithOptions(app.DeepCopy(), client.MergeFromWithOptimisticLock{})
	if !edit(app, finalizer) {
		return nil
	}
	return client.IgnoreNotFound(r.Patch(ctx, app, patch))
}

func (r *Reconciler) updateStatus(ctx context.Context, app *v1alpha1.ReverseWordsApp, deployment *appsv1.Deployment, failure error) error {
	var pods corev1.PodList
	if err := r.List(ctx, &pods, client.InNamespace(app.Namespace), client.MatchingLabels(selector(app))); err != nil {
		return fmt.Errorf("listing the app's pods: %w", err)
	}
	before := app.DeepCopy()
	summarize(app, deployment, pods.Items, failure)
	if equality.Semantic.DeepEqual(before.Status, app.Status) {
		return nil
	}
	return client.IgnoreNotFound(r.Status().Patch(ctx, app, client.MergeFrom(before)))
}
