package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/bundle"
)

// planTimeout is how long a failing plan is retried.
const planTimeout = time.Minute

// ensurePlan returns the plan for the Subscription's next hop. One may exist already, if the
// Subscription's status could not be written after it was made.
func (c *controllers) ensurePlan(ctx context.Context, sub *v1alpha1.Subscription, csv string, steps []*v1alpha1.Step, manual bool) (*v1alpha1.InstallPlan, error) {
	var plans v1alpha1.InstallPlanList
	if err := c.List(ctx, &plans, client.InNamespace(sub.Namespace)); err != nil {
		return nil, err
	}
	plan := &v1alpha1.InstallPlan{
		ObjectMeta: metav1.ObjectMeta{Namespace: sub.Namespace, GenerateName: "install-", OwnerReferences: []metav1.OwnerReference{ownerReference(sub, v1alpha1.SubscriptionKind)}},
		Spec:       v1alpha1.InstallPlanSpec{ClusterServiceVersionNames: []string{csv}, Approval: v1alpha1.ApprovalAutomatic, Approved: !manual, Generation: sub.Status.InstallPlanGeneration + 1},
	}
	if manual {
		plan.Spec.Approval = v1alpha1.ApprovalManual
	}
	if i := slices.IndexFunc(plans.Items, func(p v1alpha1.InstallPlan) bool {
		return p.Spec.Generation == plan.Spec.Generation && slices.Equal(p.Spec.ClusterServiceVersionNames, []string{csv}) &&
			slices.ContainsFunc(p.OwnerReferences, func(r metav1.OwnerReference) bool { return r.UID == sub.UID })
	}); i >= 0 {
		plan = &plans.Items[i]
	} else if err := c.Create(ctx, plan); err != nil {
		return nil, err
	}
	if plan.Status.Phase != v1alpha1.InstallPlanPhaseNone {
		return plan, nil
	}
	plan.Status = v1alpha1.InstallPlanStatus{Phase: v1alpha1.InstallPlanPhaseInstalling, Plan: steps, CatalogSources: []string{sub.Spec.CatalogSource}}
	if manual {
		plan.Status.Phase = v1alpha1.InstallPlanPhaseRequiresApproval
	}
	return plan, c.Status().Update(ctx, plan)
}

func (c *controllers) syncPlans(ctx context.Context, namespace string) (again bool, err error) {
	var plans v1alpha1.InstallPlanList
	if err := c.List(ctx, &plans, client.InNamespace(namespace)); err != nil {
		return false, err
	}
	for _, plan := range plans.Items {
		status := &plan.Status
		before := status.DeepCopy()
		if status.Phase == v1alpha1.InstallPlanPhaseRequiresApproval && plan.Spec.Approved {
			status.Phase = v1alpha1.InstallPlanPhaseInstalling
		}
		if status.Phase != v1alpha1.InstallPlanPhaseInstalling {
			continue
		}
		if status.StartTime == nil {
			status.StartTime = now()
		}
		switch err := c.execute(ctx, &plan); {
		case err == nil:
			status.Phase, status.Message = v1alpha1.InstallPlanPhaseComplete, ""
			status.SetCondition(v1alpha1.ConditionMet(v1alpha1.InstallPlanInstalled, now()))
		case time.Since(status.StartTime.Time) > planTimeout:
			status.Phase, status.Message = v1alpha1.InstallPlanPhaseFailed, err.Error()
			status.SetCondition(v1alpha1.ConditionFailed(v1alpha1.InstallPlanInstalled, v1alpha1.InstallPlanReasonComponentFailed, err.Error(), now()))
		default:
			again, status.Message = true, "retrying execution due to error: "+err.Error()
		}
		if !equality.Semantic.DeepEqual(before, status) {
			if err := c.Status().Update(ctx, &plan); client.IgnoreNotFound(err) != nil {
				return false, err
			}
		}
	}
	return again, nil
}

// execute applies the steps that are not done yet, and stops at the first that fails.
func (c *controllers) execute(ctx context.Context, plan *v1alpha1.InstallPlan) error {
	steps := plan.Status.Plan
	var pointer unpacked
	if len(steps) == 0 || json.Unmarshal([]byte(steps[0].Resource.Manifest), &pointer) != nil || pointer.Kind != "ConfigMap" {
		return errors.New("the sandbox executes only the plans of its own Subscriptions")
	}
	var configMap corev1.ConfigMap
	if err := c.Get(ctx, client.ObjectKey{Namespace: pointer.Namespace, Name: pointer.Name}, &configMap); err != nil {
		return err
	}
	csv, others, err := readUnpacked(&configMap, plan.Namespace)
	if err != nil {
		return err
	}

	csv.Spec.Replaces, csv.Finalizers = pointer.Replaces, []string{csvFinalizer}
	csv.Labels = merged(csv.Labels, map[string]string{managedLabel: "true"})
	metav1.SetMetaDataAnnotation(&csv.ObjectMeta, propertiesAnnotation, pointer.Properties)
	if err := c.Get(ctx, client.ObjectKeyFromObject(csv), csv); err == nil {
		steps[0].Status = v1alpha1.StepStatusPresent
	} else if !apierrors.IsNotFound(err) {
		return err
	} else if steps[0].Status != v1alpha1.StepStatusUnknown {
		// A retry must not bring back an operator that has been uninstalled.
		return fmt.Errorf("error getting csv %s: %w", csv.Name, err)
	} else if err := c.Create(ctx, csv); err != nil {
		return fmt.Errorf("error creating csv %s: %w", csv.Name, err)
	} else {
		steps[0].Status = v1alpha1.StepStatusCreated
	}

	objects, err := c.plannedObjects(csv, others)
	if err != nil {
		return err
	}
	if len(objects) != len(steps) {
		return errors.New("the unpacked bundle has changed since the plan was made")
	}
	for i, step := range steps {
		if step.Status != v1alpha1.StepStatusCreated && step.Status != v1alpha1.StepStatusPresent {
			if err := c.applyStep(ctx, step, objects[i], csv); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *controllers) applyStep(ctx context.Context, step *v1alpha1.Step, o *unstructured.Unstructured, csv *v1alpha1.ClusterServiceVersion) error {
	kind := o.GetKind()
	// A bundle may hold a PodMonitor, but OLM's own list lacks it.
	if !slices.Contains(bundle.Kinds, kind) || kind == "PodMonitor" {
		step.Status = v1alpha1.StepStatusUnsupportedResource
		return fmt.Errorf("the install plan contains invalid data: OLM cannot install %s %s", kind, o.GetName())
	}
	namespaced, err := c.IsObjectNamespaced(o)
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("api-server resource not found installing %s %s: %w", kind, o.GetName(), err)
	} else if err != nil {
		return err
	}
	if !namespaced {
		o.SetNamespace("")
		o.SetOwnerReferences(nil)
	}
	o.SetLabels(merged(o.GetLabels(), map[string]string{managedLabel: "true"}))

	var created bool
	if kind == bundle.CRDKind {
		err = retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
			created, err = c.applyCRD(ctx, o, csv)
			return err
		})
	} else {
		created, err = c.put(ctx, o)
	}
	if err != nil {
		return fmt.Errorf("error applying %s %s: %w", kind, o.GetName(), err)
	}
	if step.Status = v1alpha1.StepStatusPresent; created {
		step.Status = v1alpha1.StepStatusCreated
	}
	return nil
}
