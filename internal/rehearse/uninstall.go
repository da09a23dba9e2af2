package rehearse

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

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
			_ = d.client.Patch(ctx, d.versions(s)[0], noFinalizers)
			_ = d.client.Delete(ctx, d.versions(s)[0])
		}
		d.samples = nil
	}
	deleted := map[*sample]bool{}
	return d.await(ctx, func(now moment) (string, error) {
		var explain func() finding.Finding // called only on failure, since it searches the project's source
		for i, s := range slices.Backward(d.samples) {
			live := d.versions(s)[0]
			err := d.client.Get(ctx, client.ObjectKeyFromObject(live), live)
			// An operator may put a new one in its place at once.
			if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) || err == nil && live.GetUID() != s.GetUID() {
				d.samples = slices.Delete(d.samples, i, i+1)
				continue
			}
			if err == nil && !deleted[s] {
				if s.hung { // a reconcile that does not return cannot finalize it, which is the same cause
					_ = d.client.Patch(ctx, live, noFinalizers)
				}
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
	if len(finalizers) > 0 {
		f.Position = d.inSource(`"` + finalizers[0] + `"`)
		if _, steady := check.StandingError(now.op.Operator, s.GetKind(), s.GetName(), time.Now().Add(-now.waited)); steady {
			evidence += "\nits reconciler keeps failing: " + check.LastError(now.op.Operator, s.GetKind(), s.GetName())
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
