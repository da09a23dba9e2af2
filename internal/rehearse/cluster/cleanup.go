package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
)

const (
	cleanupTimeout = 5 * time.Minute
	// finalizerGrace is how long the operator gets to finalize its objects, and then OLM the operator.
	finalizerGrace = 20 * time.Second
	sweepInterval  = time.Second
)

// NoFinalizers is the patch that frees an object which no operator is there to finalize.
var NoFinalizers = client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))

// labelledKinds are what OLM makes outside the operator's namespace, and marks with that.
var labelledKinds = []schema.GroupVersionKind{
	rbacv1.SchemeGroupVersion.WithKind("ClusterRole"), rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding"),
	rbacv1.SchemeGroupVersion.WithKind("RoleBinding"),
	admissionv1.SchemeGroupVersion.WithKind("MutatingWebhookConfiguration"), admissionv1.SchemeGroupVersion.WithKind("ValidatingWebhookConfiguration"),
}

// Remove deletes the footprint: custom resources while the operator can finalize them, then the
// operator by uninstall, then the rest. If anything stays, the error names it.
func (f *Footprint) Remove(ctx context.Context, uninstall func(context.Context) error, progress func(string)) error {
	ctx, cancel := context.WithTimeout(ctx, cleanupTimeout)
	defer cancel()
	left, err := f.remove(ctx, uninstall, progress)
	isMore := func(h *handle) bool { return h.Kind != "Namespace" || h.DeletionTimestamp == nil }
	if err == nil || len(left) == 0 || slices.ContainsFunc(left, isMore) {
		return err
	}
	slow := finding.New(finding.Warning, finding.Cluster, "%s is deleted, but still Terminating after %s", describe(left[0]), cleanupTimeout)
	return &check.Obstacle{
		Finding:  slow.WithEvidence(err.Error()).WithFix("if it stays, `kubectl describe namespace %s` says why", left[0].Name),
		Passable: true,
	}
}

func (f *Footprint) remove(ctx context.Context, uninstall func(context.Context) error, progress func(string)) (left []*handle, err error) {
	if len(f.made) == 0 { // not even a namespace, so OLM was asked for nothing
		return nil, nil
	}
	// The last sweeps take what these two leave.
	limited, cancel := context.WithTimeout(ctx, finalizerGrace)
	_, _ = f.sweep(limited, f.customResources, progress)
	cancel()
	limited, cancel = context.WithTimeout(ctx, finalizerGrace)
	if uninstall(limited) == nil {
		_, _ = f.sweep(limited, f.csvs, progress)
	}
	cancel()

	if left, err = f.sweep(ctx, f.everything, progress); err != nil {
		return left, err
	}
	// OLM may still make its Operator object again, from a cache that lags.
	proc.Sleep(ctx, sweepInterval)
	return f.sweep(ctx, f.everything, progress)
}

type finder func(context.Context) ([]*handle, error)

// sweep deletes what find returns, until that is nothing or ctx ends.
func (f *Footprint) sweep(ctx context.Context, find finder, progress func(string)) (left []*handle, failure error) {
	for {
		found, err := find(ctx)
		if len(found) == 0 && err == nil {
			return nil, nil
		}
		var names []string
		for _, h := range found {
			if names = append(names, describe(h)); h.DeletionTimestamp == nil {
				err = errors.Join(err, client.IgnoreNotFound(f.client.Delete(ctx, h.DeepCopy(), client.Preconditions{UID: &h.UID}, client.PropagationPolicy(metav1.DeletePropagationBackground))))
			}
		}
		switch {
		case ctx.Err() != nil && failure != nil: // a look that was cut short says less than the one before
		case len(found) > 0:
			progress("waiting for " + names[0] + " to go")
			left, failure = found, errors.Join(fmt.Errorf("still there: %s", strings.Join(names, ", ")), err)
		default:
			left, failure = nil, fmt.Errorf("namespace %s and the operator's CRDs may still be there: %w", f.namespace, err)
		}
		if !proc.Sleep(ctx, sweepInterval) {
			return left, failure
		}
	}
}

func (f *Footprint) list(ctx context.Context, gvk schema.GroupVersionKind, options ...client.ListOption) (found []*handle, err error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
	err = f.client.List(ctx, &list, options...)
	for i := range list.Items {
		list.Items[i].SetGroupVersionKind(gvk)
		found = append(found, &list.Items[i])
	}
	return found, ignoreAbsent(err)
}

func ignoreAbsent(err error) error {
	if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// existing returns the present state of those objects that are still the rehearsal's own.
func (f *Footprint) existing(ctx context.Context, wanted []*handle) (found []*handle, failures error) {
	for _, h := range wanted {
		live := handleOf(h.GroupVersionKind(), h.Namespace, h.Name)
		err := f.client.Get(ctx, client.ObjectKeyFromObject(h), live)
		if live.TypeMeta = h.TypeMeta; err == nil && (live.UID == h.UID || h.UID == "" && !f.isForeign(live)) {
			found = append(found, live)
		}
		failures = errors.Join(failures, ignoreAbsent(err))
	}
	return found, failures
}

// isForeign reports whether an object is older than the rehearsal, or OLM has since installed it for another namespace.
func (f *Footprint) isForeign(h *handle) bool {
	for key, csv := range h.Annotations {
		if strings.HasPrefix(key, olm.AlongsidePrefix) && !strings.HasPrefix(csv, f.namespace+"/") {
			return true
		}
	}
	return h.CreationTimestamp.Before(&f.made[0].CreationTimestamp)
}

// StillAlone fails if another installation has come to use something cluster-wide that the rehearsal brought.
func (f *Footprint) StillAlone(ctx context.Context) error {
	for _, h := range f.claimed {
		live := handleOf(h.GroupVersionKind(), h.Namespace, h.Name)
		if err := f.client.Get(ctx, client.ObjectKeyFromObject(h), live); ignoreAbsent(err) != nil {
			return err
		} else if err == nil && f.isForeign(live) {
			return fmt.Errorf("%s now belongs to another installation too, so the cluster cannot be cleared for a fresh install", describe(h))
		}
	}
	return nil
}

// customResources returns the objects of the CRDs that the rehearsal brought.
func (f *Footprint) customResources(ctx context.Context) (found []*handle, err error) {
	crds, err := f.existing(ctx, slices.DeleteFunc(slices.Concat(f.claimed, f.made), func(h *handle) bool { return h.Kind != bundle.CRDKind }))
	for _, h := range crds {
		var crd apiextensionsv1.CustomResourceDefinition
		err = errors.Join(err, ignoreAbsent(f.client.Get(ctx, client.ObjectKeyFromObject(h), &crd)))
		if i := slices.IndexFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Served }); i >= 0 {
			objects, failure := f.list(ctx, schema.GroupVersionKind{Group: crd.Spec.Group, Version: crd.Spec.Versions[i].Name, Kind: crd.Spec.Names.Kind})
			found, err = append(found, objects...), errors.Join(err, failure)
		}
	}
	return found, err
}

// csvs returns those of the operator and its dependencies, which OLM finalizes after an uninstall.
func (f *Footprint) csvs(ctx context.Context) ([]*handle, error) {
	kind := v1alpha1.SchemeGroupVersion.WithKind(v1alpha1.ClusterServiceVersionKind)
	return f.list(ctx, kind, client.InNamespace(f.namespace), olm.Originals())
}

// everything returns all that is left, and frees it of finalizers that no operator is there to remove.
func (f *Footprint) everything(ctx context.Context) ([]*handle, error) {
	found, err := f.customResources(ctx)
	for _, h := range found {
		if len(h.Finalizers) > 0 {
			err = errors.Join(err, ignoreAbsent(f.client.Patch(ctx, h.DeepCopy(), NoFinalizers)))
		}
	}
	for _, gvk := range labelledKinds {
		objects, failure := f.list(ctx, gvk, client.MatchingLabels{olm.OwnerNamespaceLabel: f.namespace})
		found, err = append(found, slices.DeleteFunc(objects, f.isForeign)...), errors.Join(err, failure)
	}
	rest, failure := f.existing(ctx, slices.Concat(f.made, f.claimed))
	return append(found, rest...), errors.Join(err, failure)
}
