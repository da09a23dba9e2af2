// Package controller reconciles CustomOperators.
package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	replicav1alpha1 "github.com/slipway-dev/slipway/examples/custom-operator/api/v1alpha1"
)

// CustomOperatorReconciler gives each CustomOperator its Deployment.
type CustomOperatorReconciler struct {
	client.Client
	Scheme *runtime.Scheme
}

// +kubebuilder:rbac:groups=replica.example.com,resources=customoperators,verbs=get;list;watch
// +kubebuilder:rbac:groups=replica.example.com,resources=customoperators/status,verbs=patch
// +kubebuilder:rbac:groups=replica.example.com,resources=customoperators/finalizers,verbs=update
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;list;watch;create;update;delete

// Reconcile brings the Deployment in line with the spec, and says in the status how far that got.
func (r *CustomOperatorReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	owner := &replicav1alpha1.CustomOperator{}
	if err := r.Get(ctx, req.NamespacedName, owner); err != nil || owner.DeletionTimestamp != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err) // the garbage collector removes the Deployment
	}
	logf.FromContext(ctx).Info("Reconciling", "replicas", owner.Spec.Replicas)
	deployment, err := r.ensureDeployment(ctx, owner)
	if err == nil {
		err = r.removeRenamed(ctx, owner, deployment.Name)
	}
	return ctrl.Result{}, errors.Join(err, r.updateStatus(ctx, owner, deployment, err))
}

func labelsOf(owner *replicav1alpha1.CustomOperator) map[string]string {
	return map[string]string{"app": "replicas", "customoperator_cr": owner.Name}
}

func (r *CustomOperatorReconciler) ensureDeployment(ctx context.Context, owner *replicav1alpha1.CustomOperator) (*appsv1.Deployment, error) {
	d := &appsv1.Deployment{}
	d.Namespace, d.Name = owner.Namespace, cmp.Or(owner.Spec.DeploymentName, owner.Name+"-deployment")
	_, err := ctrl.CreateOrUpdate(ctx, r.Client, d, func() error {
		if d.UID == "" {
			d.Labels = labelsOf(owner)
			d.Spec.Selector = &metav1.LabelSelector{MatchLabels: labelsOf(owner)}
			d.Spec.Template.Labels = labelsOf(owner)
			d.Spec.Template.Spec.Containers = []corev1.Container{{
				Name: "nginx-image", Image: "nginx:latest", Ports: []corev1.ContainerPort{{Name: "nginx", ContainerPort: 80}},
			}}
		} else if !metav1.IsControlledBy(d, owner) {
			return fmt.Errorf("the name %s is taken by another Deployment", d.Name)
		}
		d.Spec.Replicas = &owner.Spec.Replicas
		return ctrl.SetControllerReference(owner, d, r.Scheme)
	})
	return d, err
}

func (r *CustomOperatorReconciler) removeRenamed(ctx context.Context, owner *replicav1alpha1.CustomOperator, current string) error {
	var all appsv1.DeploymentList
	err := r.List(ctx, &all, client.InNamespace(owner.Namespace), client.MatchingLabels(labelsOf(owner)))
	for _, d := range all.Items {
		if d.Name != current && metav1.IsControlledBy(&d, owner) {
			err = errors.Join(err, client.IgnoreNotFound(r.Delete(ctx, &d)))
		}
	}
	return err
}

func (r *CustomOperatorReconciler) updateStatus(ctx context.Context, owner *replicav1alpha1.CustomOperator, d *appsv1.Deployment, failure error) error {
	before := owner.DeepCopy()
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, Reason: "Scaling", ObservedGeneration: owner.Generation}
	if failure != nil {
		ready.Reason, ready.Message = "Failed", failure.Error()
	} else {
		s, wanted := d.Status, owner.Spec.Replicas
		owner.Status.ReadyReplicas, ready.Message = s.ReadyReplicas, fmt.Sprintf("%d of %d pods are Ready", s.ReadyReplicas, wanted)
		if s.ObservedGeneration == d.Generation && s.ReadyReplicas == wanted && s.Replicas == wanted {
			ready.Status, ready.Reason = metav1.ConditionTrue, "Scaled"
		}
	}
	if !meta.SetStatusCondition(&owner.Status.Conditions, ready) {
		return nil
	}
	return client.IgnoreNotFound(r.Status().Patch(ctx, owner, client.MergeFrom(before)))
}

// SetupWithManager also watches the Deployments, so that one which is scaled or deleted is put back.
func (r *CustomOperatorReconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).
		For(&replicav1alpha1.CustomOperator{}).
		Owns(&appsv1.Deployment{}).
		Named("customoperator").
		Complete(r)
}
