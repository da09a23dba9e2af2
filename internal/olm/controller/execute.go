package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/olm"
)

// execution is one attempt at a plan.
type execution struct {
	*controllers
	plan *v1alpha1.InstallPlan
	// scoped writes all but CRDs.
	scoped writer
}

// execute applies the steps that are not done yet, and stops at the first that fails.
func (c *controllers) execute(ctx context.Context, plan *v1alpha1.InstallPlan) (err error) {
	e := execution{controllers: c, plan: plan}
	if e.scoped, err = c.actingAs(plan.Status.AttenuatedServiceAccountRef); err != nil {
		return err
	}
	for steps := plan.Status.Plan; len(steps) > 0 && err == nil; {
		n := 1 // a bundle's steps have one manifest
		for n < len(steps) && steps[n].Resource.Manifest == steps[0].Resource.Manifest {
			n++
		}
		switch {
		case !slices.ContainsFunc(steps[:n], pending):
		case steps[0].Resource.Kind == v1alpha1.SubscriptionKind:
			err = e.subscribe(ctx, steps[0])
		default:
			err = e.applyBundle(ctx, steps[:n])
		}
		steps = steps[n:]
	}
	return err
}

func pending(step *v1alpha1.Step) bool {
	return step.Status != v1alpha1.StepStatusCreated && step.Status != v1alpha1.StepStatusPresent
}

func finish(step *v1alpha1.Step, created bool) {
	if step.Status = v1alpha1.StepStatusPresent; created {
		step.Status = v1alpha1.StepStatusCreated
	}
}

func (e execution) subscribe(ctx context.Context, step *v1alpha1.Step) error {
	var sub v1alpha1.Subscription
	if err := json.Unmarshal([]byte(step.Resource.Manifest), &sub); err != nil {
		return err
	}
	sub.Namespace, sub.Labels, sub.Annotations = e.plan.Namespace, map[string]string{managedLabel: "true"}, map[string]string{generatedBy: e.plan.Name}
	err := e.scoped.Create(ctx, &sub)
	if client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("error creating subscription %s: %w", sub.Name, err)
	}
	finish(step, err == nil)
	return nil
}

func (e execution) applyBundle(ctx context.Context, steps []*v1alpha1.Step) error {
	var pointer unpacked
	if json.Unmarshal([]byte(steps[0].Resource.Manifest), &pointer) != nil || pointer.Kind != "ConfigMap" {
		return errors.New("the sandbox executes only the plans of its own Subscriptions")
	}
	csv, others, err := e.readUnpacked(ctx, pointer, e.plan.Namespace)
	if err != nil {
		return err
	}
	csv.Spec.Replaces, csv.Finalizers = pointer.Replaces, []string{csvFinalizer}
	csv.Annotations = merged(csv.Annotations, map[string]string{propertiesAnnotation: pointer.Properties})
	pkg := catalog.Bundle{Properties: propertiesOf(csv)}.Identity().PackageName
	csv.Labels = merged(csv.Labels, apiLabels(csv), componentLabel(pkg, csv.Namespace), map[string]string{managedLabel: "true"})
	if err := e.Get(ctx, client.ObjectKeyFromObject(csv), csv); err == nil {
		steps[0].Status = v1alpha1.StepStatusPresent
	} else if !apierrors.IsNotFound(err) {
		return err
	} else if !pending(steps[0]) {
		// A retry must not bring back an operator that has been uninstalled.
		return fmt.Errorf("error getting csv %s: %w", csv.Name, err)
	} else if err := e.scoped.Create(ctx, csv); err != nil {
		return fmt.Errorf("error creating csv %s: %w", csv.Name, err)
	} else {
		steps[0].Status = v1alpha1.StepStatusCreated
	}

	objects, err := e.plannedObjects(csv, others)
	if err != nil {
		return err
	}
	if len(objects) != len(steps) {
		return errors.New("the unpacked bundle has changed since the plan was made")
	}
	for i, step := range steps {
		if pending(step) {
			if err := e.applyStep(ctx, step, objects[i], csv); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e execution) applyStep(ctx context.Context, step *v1alpha1.Step, o *unstructured.Unstructured, csv *v1alpha1.ClusterServiceVersion) error {
	kind := o.GetKind()
	// A bundle may hold a PodMonitor, but OLM's own list lacks it.
	if !slices.Contains(bundle.Kinds, kind) || kind == "PodMonitor" {
		step.Status = v1alpha1.StepStatusUnsupportedResource
		return fmt.Errorf("the install plan contains invalid data: OLM cannot install %s %s", kind, o.GetName())
	}
	namespaced, err := e.IsObjectNamespaced(o)
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("api-server resource not found installing %s %s: %w", kind, o.GetName(), err)
	} else if err != nil {
		return err
	}
	labels := merged(o.GetLabels(), map[string]string{managedLabel: "true"})
	if owned := len(o.GetOwnerReferences()) > 0; owned && !namespaced {
		labels = merged(labels, olm.OwnerLabels(csv.Namespace, csv.Name))
	} else if owned && slices.Contains([]string{"Service", "Secret", "ConfigMap"}, kind) || kind == bundle.CRDKind && csv.OwnsCRD(o.GetName()) {
		labels = merged(labels, componentLabels(csv))
	}
	if o.SetLabels(labels); !namespaced {
		o.SetNamespace("")
		o.SetOwnerReferences(nil)
	}

	var created bool
	if kind == bundle.CRDKind {
		err = retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
			created, err = e.applyCRD(ctx, o, csv)
			return err
		})
	} else {
		created, err = e.scoped.put(ctx, o)
	}
	if err != nil {
		return fmt.Errorf("error applying %s %s: %w", kind, o.GetName(), err)
	}
	finish(step, created)
	return nil
}
