package extensions

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/chart"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/olm/extension"
	"github.com/slipway-dev/slipway/internal/sim/olmv1"
)

// This file puts a bundle's objects into the cluster. Upstream makes a Helm release of them, so the rules are
// Helm's: nothing is awaited or rolled back, an object of someone else's is refused, and one that the next bundle lacks is deleted.

const fieldOwner = client.FieldOwner("operator-controller")

// revision is a bundle, and where it is from.
type revision struct {
	extension.Bundle
	Image string `json:"image"`
}

// reference names an object.
type reference struct {
	Kind            schema.GroupVersionKind
	Namespace, Name string
}

func referenceTo(o *unstructured.Unstructured) reference {
	return reference{o.GroupVersionKind(), o.GetNamespace(), o.GetName()}
}

// application is what has been done for an extension. Its exported fields are kept in the cluster, for a sandbox that starts again.
type application struct {
	Installed revision
	// Objects are all that may have been created, by a failed upgrade too.
	Objects []reference

	// converted are the objects of the bundle in image.
	image     string
	converted []*unstructured.Unstructured
	// marks has each object's state after it was last applied, by which a change is noticed.
	marks map[reference]string
}

const applicationKey = "application"

func recordOf(e *extension.ClusterExtension) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: systemNamespace, Name: "extension-" + string(e.UID)}}
}

func ownerOf(e *extension.ClusterExtension) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(e, extension.Version.WithKind(extension.Kind))}
}

func (c *controller) application(ctx context.Context, e *extension.ClusterExtension) (*application, error) {
	if a := c.applied[e.UID]; a != nil {
		return a, nil
	}
	a, record := &application{marks: map[reference]string{}}, recordOf(e)
	err := c.Get(ctx, client.ObjectKeyFromObject(record), record)
	if err == nil {
		err = json.Unmarshal([]byte(record.Data[applicationKey]), a)
	}
	if client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	c.applied[e.UID] = a
	return a, nil
}

func (c *controller) save(ctx context.Context, e *extension.ClusterExtension, a *application) error {
	record := recordOf(e)
	_, err := controllerutil.CreateOrUpdate(ctx, c, record, func() error {
		data, err := json.Marshal(a)
		record.OwnerReferences, record.Data = ownerOf(e), map[string]string{applicationKey: string(data)}
		return err
	})
	return err
}

// apply installs a bundle, upgrades to it, or undoes whatever has changed in its objects.
func (c *controller) apply(ctx context.Context, e *extension.ClusterExtension, a *application, wanted revision) error {
	if a.image != wanted.Image {
		converted, err := c.convert(ctx, e, wanted.Image)
		if err != nil {
			return err
		}
		a.image, a.converted, a.marks = wanted.Image, converted, map[reference]string{}
	}
	isNew := a.Installed != wanted
	if isNew {
		if err := c.prepare(ctx, e, a); err != nil {
			return err
		}
	}
	for _, o := range a.converted {
		if err := c.applyObject(ctx, a, o); err != nil {
			return err
		}
	}
	if !isNew {
		return nil
	}
	if err := c.prune(ctx, a); err != nil {
		return err
	}
	a.Installed = wanted
	return c.save(ctx, e, a)
}

// convert returns the objects of a bundle's image, with the marks of their extension, in the order to create them.
func (c *controller) convert(ctx context.Context, e *extension.ClusterExtension, image string) ([]*unstructured.Unstructured, error) {
	img, err := c.sandbox.Pull(ctx, image)
	if err != nil {
		return nil, fmt.Errorf("error creating image source: %w", err)
	}
	files, err := bundle.ReadImage(image, img)
	if err != nil {
		return nil, err
	}
	b, faults := files.Parse()
	if len(faults) > 0 {
		return nil, finding.Invalid(faults)
	}
	objects, err := olmv1.Convert(b, e.Spec.Namespace)
	for _, o := range objects {
		o.SetLabels(labels.Merge(o.GetLabels(), labels.Set{extension.OwnerKindLabel: extension.Kind, extension.OwnerNameLabel: e.Name}))
		if !chart.IsKept(manifest.Object{Unstructured: o}) {
			o.SetOwnerReferences(ownerOf(e))
		}
		delete(o.Object, "status")
	}
	rank := func(o *unstructured.Unstructured) int {
		if i := slices.Index(releaseutil.InstallOrder, o.GetKind()); i >= 0 {
			return i
		}
		return len(releaseutil.InstallOrder)
	}
	slices.SortStableFunc(objects, func(a, b *unstructured.Unstructured) int { return rank(a) - rank(b) })
	return objects, err
}

// prepare makes the checks that come before any change, and notes the objects that are about to exist.
func (c *controller) prepare(ctx context.Context, e *extension.ClusterExtension, a *application) error {
	for _, o := range a.converted {
		isNamespaced, err := c.IsObjectNamespaced(o)
		if err != nil {
			return err
		}
		if !isNamespaced {
			o.SetNamespace("")
		}
		if o.GetKind() == bundle.CRDKind && e.Spec.Install.Preflight.CRDUpgradeSafety.Enforcement != extension.NoEnforcement {
			if err := c.preflight(ctx, o); err != nil {
				return err
			}
		}
	}
	for _, o := range a.converted {
		if slices.Contains(a.Objects, referenceTo(o)) {
			continue
		}
		live, err := c.metadataOf(ctx, referenceTo(o))
		if err != nil {
			return err
		}
		if live != nil && live.Labels[extension.OwnerNameLabel] != e.Name {
			return fmt.Errorf("%s '%s' already exists in namespace '%s' and cannot be managed by operator-controller", o.GetKind(), o.GetName(), o.GetNamespace())
		}
		a.Objects = append(a.Objects, referenceTo(o))
	}
	return c.save(ctx, e, a)
}

// metadataOf returns nil for an object that does not exist.
func (c *controller) metadataOf(ctx context.Context, ref reference) (*metav1.PartialObjectMetadata, error) {
	live := &metav1.PartialObjectMetadata{}
	live.SetGroupVersionKind(ref.Kind)
	err := c.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, live)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil, nil
	}
	return live, err
}

// preflight compares a CRD with the one in the cluster, if there is one.
func (c *controller) preflight(ctx context.Context, o *unstructured.Unstructured) error {
	var live, next apiextensionsv1.CustomResourceDefinition
	if err := c.Get(ctx, client.ObjectKey{Name: o.GetName()}, &live); err != nil {
		return client.IgnoreNotFound(err)
	}
	if err := (manifest.Object{Unstructured: o}).Decode(&next); err != nil {
		return err
	}
	return olmv1.Preflight(live, next)
}

// markOf changes when someone changes an object, and not when its status does.
func markOf(o metav1.Object) string {
	if o.GetGeneration() == 0 {
		return o.GetResourceVersion()
	}
	return fmt.Sprint(o.GetUID(), o.GetGeneration(), o.GetLabels())
}

func (c *controller) applyObject(ctx context.Context, a *application, o *unstructured.Unstructured) error {
	mapping, err := c.RESTMapper().RESTMapping(o.GroupVersionKind().GroupKind(), o.GroupVersionKind().Version)
	if err != nil {
		return err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		o.SetNamespace("")
	}
	store, err := c.watch(ctx, mapping.Resource, extension.OwnerKindLabel)
	if err != nil {
		return err
	}
	cached, exists, _ := store.GetByKey(cache.MetaObjectToName(o).String()) // a store in memory has no errors
	if live, isObject := cached.(metav1.Object); exists && isObject && markOf(live) == a.marks[referenceTo(o)] {
		return nil
	}
	sent := o.DeepCopy()
	if err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(sent), fieldOwner, client.ForceOwnership); err != nil {
		return err
	}
	a.marks[referenceTo(o)] = markOf(sent)
	return nil
}

// prune deletes what the bundle no longer has. That includes a CRD, with every object of its kind.
func (c *controller) prune(ctx context.Context, a *application) error {
	var kept []reference
	for _, ref := range a.Objects {
		isWanted := slices.ContainsFunc(a.converted, func(o *unstructured.Unstructured) bool {
			return o.GroupVersionKind().GroupKind() == ref.Kind.GroupKind() && o.GetNamespace() == ref.Namespace && o.GetName() == ref.Name
		})
		if isWanted {
			kept = append(kept, ref)
			continue
		}
		live, err := c.metadataOf(ctx, ref)
		if err == nil && live != nil && len(live.OwnerReferences) > 0 { // one that is to be kept has no owner
			live.SetGroupVersionKind(ref.Kind)
			err = c.Delete(ctx, live, client.PropagationPolicy(metav1.DeletePropagationBackground))
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	a.Objects = kept
	return nil
}
