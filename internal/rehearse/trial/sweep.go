package trial

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/cluster"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// This file clears the cluster between two deep trials.

// finalization is how long the operator gets to let a resource go, before its finalizers are taken off.
const finalization = 2 * time.Second

// sweep removes all that the steps have brought about, and leaves a manager that runs.
func (b *bench) sweep(ctx context.Context) error {
	for _, o := range b.written {
		_ = b.client.Delete(ctx, o) // it may have gone, or its webhook may be down
	}
	noFinalizers, _ := cluster.NoFinalizers.Data(nil) // it is a constant
	swept := map[types.UID]time.Time{}
	for began := time.Now(); b.pause(ctx); {
		now := b.now()
		keys := b.newObjects(now.All)
		isResource := func(key record.Key) bool {
			return b.written[key.Name] != nil && slices.Contains(b.Plan.Groups(), key.Group)
		}
		if b.furnished == nil { // the next install clears the rest
			keys = slices.DeleteFunc(keys, func(key record.Key) bool { return !isResource(key) })
		}
		switch {
		case len(keys) == 0 && b.furnished == nil:
			return nil
		case len(keys) == 0 && (b.needsRestart || len(check.Exits(now.Operator)) > 0 || !isUp(now)):
			b.needsRestart = false
			return b.restart(ctx) // and not after the delay that its exits have earned it
		case len(keys) == 0 && b.scrape(ctx, now).All().Busy == 0:
			return nil
		case time.Since(began) > 3*b.settings.Patience:
			return fmt.Errorf("clearing the cluster for the next trial: %v stay, or a reconcile does not return", keys)
		case len(keys) == 0 && time.Since(began) > finalization:
			return b.restart(ctx)
		case slices.ContainsFunc(keys, isResource) && time.Since(began) < finalization && b.outcome.Panic == nil:
			continue
		}
		for _, key := range keys {
			o := now.All.Objects[key]
			if time.Since(swept[o.UID]) < b.settings.Quiet/4 {
				continue
			}
			// Whatever stays is tried again.
			resource := b.objects.Resource(key.WithVersion(o.Version)).Namespace(key.Namespace)
			if !swept[o.UID].IsZero() || key.GroupResource.String() == record.Claims {
				_, _ = resource.Patch(ctx, key.Name, types.MergePatchType, noFinalizers, metav1.PatchOptions{})
			}
			_ = resource.Delete(ctx, key.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground)})
			swept[o.UID] = time.Now()
		}
	}
	return context.Cause(ctx)
}

// trimInterval is the least time between two trims of the cluster's history, and so what a watch has to catch up.
const trimInterval = 5 * time.Second

// forget drops what the record and the cluster keep of earlier trials, so that neither grows with their number.
func (b *bench) forget(ctx context.Context) error {
	b.recorder.Forget()
	if time.Since(b.trimmed) < trimInterval {
		return nil
	}
	b.trimmed = time.Now()
	if err := b.cluster.History.TrimHistory(ctx); err != nil {
		return fmt.Errorf("clearing the cluster for the next trial: %w", err)
	}
	return nil
}
