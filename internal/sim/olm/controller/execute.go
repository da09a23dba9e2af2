package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/manifest"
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
		n := 1
		for n < len(steps) && steps[0].Resource.Kind != v1alpha1.SubscriptionKind && steps[n].Resolving == steps[0].Resolving {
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
	step.Status = v1alpha1.StepStatusPresent
	if created {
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

// bundleOf returns the CSV and the other files of one bundle's steps.
func (e execution) bundleOf(ctx context.Context, steps []*v1alpha1.Step) (csv *v1alpha1.ClusterServiceVersion, others []manifest.Object, err error) {
	var pointer unpacked
	var files [][]byte
	if json.Unmarshal([]byte(steps[0].Resource.Manifest), &pointer) == nil && pointer.Kind == "ConfigMap" {
		if files, err = e.readUnpacked(ctx, pointer); err != nil {
			return nil, nil, err
		}
		if csv, others, err = parseBundle(files, e.plan.Namespace); err == nil {
			pointer.stamp(csv)
		}
		return csv, others, err
	}
	for _, step := range steps {
		files = append(files, []byte(step.Resource.Manifest))
	}
	if csv, others, err = parseBundle(files, e.plan.Namespace); err != nil {
		return nil, nil, err
	}
	// The last steps are generated, and will be again once the CSV has a UID.
	return csv, others[:max(0, len(others)-len(accountsAndRoles(csv)))], nil
}

func (e execution) applyBundle(ctx context.Context, steps []*v1alpha1.Step) error {
	csv, others, err := e.bundleOf(ctx, steps)
	if err != nil {
		return err
	}
	csv.Finalizers = []string{csvFinalizer}
	pkg := catalog.Bundle{Properties: propertiesOf(csv)}.Identity().PackageName
	csv.Labels = labels.Merge(csv.Labels, componentLabel(pkg, csv.Namespace))
	csv.Labels[managedLabel] = "true"
	if err := e.applyCSV(ctx, steps[0], csv); err != nil {
		return err
	}
	objects, err := e.plannedObjects(csv, others)
	if err != nil {
		return err
	}
	if len(objects) != len(steps) {
		return errors.New("the plan's steps are not those of its bundle")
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

// applyCSV creates a CSV, or reads the one that exists into it. Either way it then has a UID.
func (e execution) applyCSV(ctx context.Context, step *v1alpha1.Step, csv *v1alpha1.ClusterServiceVersion) error {
	switch err := e.Get(ctx, client.ObjectKeyFromObject(csv), csv); {
	case err == nil:
		finish(step, false)
		return nil
	case !apierrors.IsNotFound(err):
		return err
	case !pending(step): // a retry must not bring back an operator that has been uninstalled
		return fmt.Errorf("error getting csv %s: %w", csv.Name, err)
	}
	if err := e.scoped.Create(ctx, csv); err != nil {
		return fmt.Errorf("error creating csv %s: %w", csv.Name, err)
	}
	finish(step, true)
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
	o.SetLabels(stepLabels(o, csv, namespaced))
	if !namespaced {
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

// stepLabels are an object's own labels, and those that upstream adds as it applies it.
func stepLabels(o *unstructured.Unstructured, csv *v1alpha1.ClusterServiceVersion, namespaced bool) map[string]string {
	kind, owned := o.GetKind(), len(o.GetOwnerReferences()) > 0
	all := labels.Merge(o.GetLabels(), map[string]string{managedLabel: "true"})
	switch {
	case owned && !namespaced:
		maps.Copy(all, olm.OwnerLabels(csv.Namespace, csv.Name))
	case owned && slices.Contains([]string{"Service", "Secret", "ConfigMap"}, kind), kind == bundle.CRDKind && csv.OwnsCRD(o.GetName()):
		maps.Copy(all, componentLabels(csv))
	}
	if strings.HasPrefix(kind, "ClusterRole") { // this label alone does not have it removed with the CSV
		all[olm.OwnerLabel] = csv.Name
	}
	return all
}
