package rehearse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// crdDeletion is how long the API server gets to remove a CRD that has no objects.
const crdDeletion = 3 * time.Second

// uninstall removes the samples while the operator can still finalize them, and then the operator.
func (d *driver) uninstall(ctx context.Context) error {
	if err := d.deleteSamples(ctx); err != nil {
		return err
	}
	d.addWarnings()
	if err := d.removeOperator(ctx); err != nil {
		return err
	}
	return d.judgeConversions(ctx)
}

func (d *driver) deleteSamples(ctx context.Context) error {
	if d.simulated {
		for _, s := range d.samples { // nothing would finalize them, and reset takes any that stay
			_ = d.client.Patch(ctx, d.handles(s)[0], noFinalizers)
			_ = d.client.Delete(ctx, d.handles(s)[0])
		}
		d.samples = nil
	}
	deleted := map[*sample]bool{}
	return d.await(ctx, func(now moment) (string, error) {
		var explain func() finding.Finding // called only on failure, since it searches the project's source
		for i, s := range slices.Backward(d.samples) {
			live := d.handles(s)[0]
			err := d.client.Get(ctx, client.ObjectKeyFromObject(live), live)
			// An operator may put a new one in its place at once.
			if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) || err == nil && live.GetUID() != s.GetUID() {
				d.samples = slices.Delete(d.samples, i, i+1)
				continue
			}
			if err == nil && !deleted[s] {
				err = client.IgnoreNotFound(d.client.Delete(ctx, live))
				deleted[s] = err == nil
			}
			if _, answered := errors.AsType[*apierrors.StatusError](err); err != nil && !answered {
				return "", err
			}
			if explain == nil {
				explain = func() finding.Finding { return d.undeleted(now, s, live.GetFinalizers(), err) }
			}
		}
		if explain == nil {
			return "", d.survey(ctx)
		}
		// A finalizer may take long while it gets somewhere, but not for ever.
		if _, changed := now.LastChange(); now.waited > d.setup.patience && time.Since(changed) > d.setup.patience/2 || now.waited > 3*d.setup.patience {
			return "", d.stalled(now.op, explain())
		}
		return d.samples[0].String() + " to be deleted", nil
	})
}

// undeleted is the finding for a sample that stays.
func (d *driver) undeleted(now moment, s *sample, finalizers []string, refusal error) finding.Finding {
	if refusal != nil {
		return finding.New(finding.Error, finding.Webhook, "%s cannot be deleted: %v", s, refusal).At(s.Source.At()).
			WithFix("let the webhook allow the deletion of an object that nothing depends on")
	}
	f := finding.New(finding.Error, finding.Finalizer, "%s is never deleted: the operator does not remove finalizer %s", s, strings.Join(finalizers, ", ")).
		WithFix("remove the finalizer once the object has a deletionTimestamp and its clean-up is done; also remove any that an earlier release added")
	evidence := "still there " + after(now.waited) + ", with the operator running"
	if now.waited > d.setup.patience && len(finalizers) > 0 {
		f.Position = d.step.release.Project.FindInSource(`"` + finalizers[0] + `"`)
		if text, _ := check.SteadyError(now.op.Operator, s.GetKind(), s.GetName(), time.Now().Add(-now.waited)); text != "" {
			evidence += "\nits reconciler keeps failing: " + text
		}
	}
	return f.WithEvidence(evidence)
}

// removeOperator deletes the Subscription and the CSVs, and waits for their pods to go.
func (d *driver) removeOperator(ctx context.Context) error {
	var csvs []string
	for _, b := range d.plan.Bundles() {
		csvs = append(csvs, b.CSV.Name)
	}
	// From here on its permissions go, and nothing that it does is held against it.
	d.installed = time.Now()
	remove := d.olm.Unsubscribe
	if d.published != d.plan.Newest() { // the next Subscription must not see this catalog
		remove, d.published = d.olm.Uninstall, nil
	}
	if err := remove(ctx, csvs...); err != nil {
		return err
	}
	return d.await(ctx, func(now moment) (string, error) {
		for _, csv := range csvs {
			key := record.Key{GroupResource: csvResource, Namespace: d.setup.namespace, Name: csv}
			if _, exists := now.Objects[key]; exists && now.waited < d.setup.olmPatience {
				return "ClusterServiceVersion " + csv + " to go", nil
			}
			for _, pod := range now.Operator(csv, time.Time{}).Pods {
				grace := time.Duration(*pod.Spec.TerminationGracePeriodSeconds) * time.Second
				if !pod.Gone && now.waited > d.setup.olmPatience+grace {
					return "", fmt.Errorf("pod %s was not removed with its ClusterServiceVersion", pod.Name)
				} else if !pod.Gone {
					return "pod " + pod.Name + " to stop", nil
				}
			}
		}
		return "", nil
	})
}

var (
	crdResource = schema.GroupResource{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions"}
	csvResource = v1alpha1.Resource("clusterserviceversions")
)

// reset takes away what an uninstall leaves behind, which a new user's cluster would not have:
// CRDs, the bundle's own roles, and whatever the operator made without an owner.
func (d *driver) reset(ctx context.Context, keepCRDs bool) error {
	if err := d.removeOperator(ctx); err != nil {
		return err
	}
	d.samples = nil
	if d.shared() {
		if err := d.footprint.stillAlone(ctx); err != nil {
			return err
		}
		// No node releases leases there, so the next pod would have to outwait them.
		if err := d.client.DeleteAllOf(ctx, &coordinationv1.Lease{}, client.InNamespace(d.setup.namespace)); err != nil {
			return err
		}
	}
	objects, err := metadata.NewForConfig(d.cluster.Config())
	if err != nil {
		return err
	}
	deleted := map[types.UID]bool{}
	if err := d.await(ctx, func(now moment) (string, error) {
		leftovers := slices.DeleteFunc(d.leftovers(now.Record), func(key record.Key) bool { return keepCRDs && key.GroupResource == crdResource })
		for _, key := range leftovers {
			o := now.Objects[key]
			// A CRD's finalizer deletes its objects. With those gone it has nothing to do, yet can stall.
			stalled := leftovers[0].GroupResource == crdResource && now.waited > crdDeletion && !d.shared()
			if deleted[o.UID] && !stalled {
				continue
			}
			// The operator that would finalize these has gone. Whatever stays is named below.
			resource := objects.Resource(key.WithVersion(o.Version)).Namespace(key.Namespace)
			if stalled || key.GroupResource != crdResource && key.GroupResource != csvResource {
				_, _ = resource.Patch(ctx, key.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
			}
			deleted[o.UID] = client.IgnoreNotFound(resource.Delete(ctx, key.Name, metav1.DeleteOptions{})) == nil
		}
		switch {
		case len(leftovers) == 0:
			return "", nil
		case now.waited > d.setup.patience:
			return "", fmt.Errorf("clearing the cluster for a fresh install: %s stays", leftovers[0])
		}
		return "what the uninstall left to be removed", nil
	}); err != nil || keepCRDs {
		return err
	}
	// The mapper remembers the versions of CRDs that have gone.
	d.client, err = client.New(d.cluster.Config(), client.Options{Scheme: olm.Scheme()})
	d.olm.Client = d.client
	return err
}

// leftovers returns what OLM, the samples and the operator created and is still there, CRDs last.
func (d *driver) leftovers(all *record.Record) (keys []record.Key) {
	created := map[record.Key]bool{}
	for _, r := range all.Requests {
		// A server-side apply creates too.
		if r.IsWrite() && r.Code == http.StatusCreated && r.Subresource == "" && r.Resource != "namespaces" {
			created[r.Key] = true
		}
	}
	type named struct{ resource, name string }
	shipped := map[named]bool{}
	for _, b := range d.plan.Bundles() {
		shipped[named{csvResource.Resource, b.CSV.Name}] = true
		for _, o := range b.Objects {
			resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind()) // right for every kind that a bundle may hold
			shipped[named{resource.Resource, o.GetName()}] = true
		}
	}
	isCSV := func(owner metav1.OwnerReference) bool {
		return owner.Kind == v1alpha1.ClusterServiceVersionKind && shipped[named{csvResource.Resource, owner.Name}]
	}
	for key, object := range all.Objects {
		isCustom := shipped[named{crdResource.Resource, key.GroupResource.String()}]
		if slices.ContainsFunc(d.setup.prerequisites, func(o manifest.Object) bool { return o.GetName() == key.Name }) {
			continue
		}
		inBundle := shipped[named{key.Resource, key.Name}] && (key.Namespace == d.setup.namespace || key.Namespace == "" && key.Resource != "namespaces")
		// The garbage collector may be slow, and would then take an account or a role from under the next install.
		if created[key] || isCustom || inBundle || slices.ContainsFunc(object.Owners, isCSV) {
			keys = append(keys, key)
		}
	}
	rank := func(key record.Key) int {
		if key.GroupResource == crdResource {
			return 1
		}
		return 0
	}
	slices.SortFunc(keys, func(a, b record.Key) int { return cmp.Or(rank(a)-rank(b), a.Compare(b)) })
	return keys
}
