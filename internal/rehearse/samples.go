package rehearse

import (
	"context"
	"errors"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/deploy"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// sample is an object that the rehearsal has created.
type sample struct {
	manifest.Object
	// blockedOn is what it waited for in the last stage, if anything.
	blockedOn string
	// worked is set when it was reconciled in the last stage.
	worked bool
	// hung is set when its reconcile did not return in the last stage.
	hung bool
	// existed is set when the operator had made it by itself.
	existed bool
	// written is its spec as the release's files have it.
	written any
}

// id is the same for a sample in every API version and release.
func id(o manifest.Object) string {
	return o.GroupVersionKind().GroupKind().String() + " " + o.GetName()
}

func versionedID(o manifest.Object) string { return o.GetAPIVersion() + " " + id(o) }

// rounds splits samples so that no round gives one name in two API versions. There is always a first round.
func rounds(samples []manifest.Object) [][]manifest.Object {
	all, seen := [][]manifest.Object{nil}, map[string]int{}
	for _, o := range samples {
		key := o.GetNamespace() + " " + id(o)
		if seen[key] == len(all) {
			all = append(all, nil)
		}
		all[seen[key]] = append(all[seen[key]], o)
		seen[key]++
	}
	return all
}

// crdOf returns the CRD of an object's kind in the stage's release, or nil.
func (d *driver) crdOf(o manifest.Object) *apiextensionsv1.CustomResourceDefinition {
	crds, gvk := d.setup.crds[d.step.release], o.GroupVersionKind()
	if i := slices.IndexFunc(crds, func(crd apiextensionsv1.CustomResourceDefinition) bool {
		return crd.Spec.Group == gvk.Group && crd.Spec.Names.Kind == gvk.Kind
	}); i >= 0 {
		return &crds[i]
	}
	return nil
}

func resourceOf(crd *apiextensionsv1.CustomResourceDefinition) schema.GroupResource {
	return schema.GroupResource{Group: crd.Spec.Group, Resource: crd.Spec.Names.Plural}
}

func (d *driver) keyOf(s *sample) record.Key {
	return record.Key{GroupResource: resourceOf(d.crdOf(s.Object)), Namespace: s.GetNamespace(), Name: s.GetName()}
}

// versions returns empty objects by which to reach a sample: one for each version that the
// stage's release serves, the stored one first.
func (d *driver) versions(s *sample) (all []*unstructured.Unstructured) {
	add := func(gvk schema.GroupVersionKind) *unstructured.Unstructured {
		u := &unstructured.Unstructured{}
		u.SetGroupVersionKind(gvk)
		u.SetNamespace(s.GetNamespace())
		u.SetName(s.GetName())
		return u
	}
	if crd := d.crdOf(s.Object); crd != nil {
		for _, v := range crd.Spec.Versions {
			if u := add(s.GroupVersionKind().GroupKind().WithVersion(v.Name)); v.Served && v.Storage {
				all = slices.Insert(all, 0, u)
			} else if v.Served {
				all = append(all, u)
			}
		}
	}
	if len(all) == 0 {
		all = append(all, add(s.GroupVersionKind()))
	}
	return all
}

// trySamples creates one round of samples and waits until they settle.
func (d *driver) trySamples(ctx context.Context, objects []manifest.Object) error {
	all := d.recorder.Snapshot()
	e := newEvidence(time.Now(), d.scrape(ctx, moment{Record: all, op: d.subject(all)}))
	// A webhook may refuse a sample until another exists, so the refused get a second turn.
	for turn := range 2 {
		var refused []manifest.Object
		for _, o := range objects {
			refusal, err := d.createSample(ctx, o)
			switch {
			case err != nil:
				return err
			case refusal != nil && turn == 0:
				refused = append(refused, o)
			case refusal != nil:
				d.recordRefusal(o, refusal)
			}
		}
		objects = refused
	}
	return d.settle(ctx, e)
}

// sampleNamespace is where a sample goes that names none, or one that cannot be used.
func (d *driver) sampleNamespace() string {
	if targets := d.targets(); len(targets) > 0 {
		return targets[0]
	}
	return d.setup.namespace
}

func (d *driver) createSample(ctx context.Context, original manifest.Object) (refusal, err error) {
	if d.simulated && d.hasSimulatedConversion(original) { // stored, it would also stop OLM's check of the next CRD
		d.recordOutcome(original, report.Blocked, conversionSimulated, archiveFix)
		return nil, nil
	}
	err = d.await(ctx, func(now moment) (string, error) {
		o := original.Copy()
		if (len(d.targets()) > 0 || d.shared()) && !slices.Contains(d.targets(), o.GetNamespace()) {
			o.SetNamespace("") // the operator would not see it there, or it is someone else's
		}
		refusal = d.create(ctx, o, d.sampleNamespace())
		switch _, answered := errors.AsType[*apierrors.StatusError](refusal); {
		case refusal == nil:
			d.samples = append(d.samples, &sample{Object: o, written: original.Object["spec"]})
		case apierrors.IsAlreadyExists(refusal) && d.shared() && d.crdOf(o) == nil && o.GetNamespace() == "":
			refusal = nil // it is the cluster's own, and must stay
		case apierrors.IsAlreadyExists(refusal): // the operator makes this one itself
			refusal = d.client.Get(ctx, client.ObjectKeyFromObject(o), o.Unstructured)
			d.samples = append(d.samples, &sample{Object: o, written: original.Object["spec"], existed: true})
		case deploy.IsWebhookFailure(refusal) && !d.hasSimulatedConversion(o):
			return d.awaitWebhook(now, o, refusal)
		case !answered && !meta.IsNoMatchError(refusal) && o.GetName() != "":
			return "", refusal
		}
		return "", nil
	})
	return refusal, err
}
