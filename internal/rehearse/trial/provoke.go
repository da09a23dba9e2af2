package trial

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/sandbox/node"
)

// This file has the ways in which a trial gets an operator to reconcile again, where what it has done so far shows too little.

const nudgeManager = "slipway-nudge"

// nudge sends a sample's watchers an update. It changes only the managedFields: an
// annotation might be copied to the operands, and restart them. A webhook may refuse it, which does no harm.
func (s *Session) nudge(ctx context.Context, x *sample) {
	live := s.versions(x)[0]
	if s.client.Get(ctx, client.ObjectKeyFromObject(live), live) != nil {
		return
	}
	before := live.DeepCopy()
	others := slices.DeleteFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == nudgeManager })
	fields := &metav1.FieldsV1{}
	if fields.UnmarshalJSON(fmt.Appendf(nil, `{"f:metadata":{"f:annotations":{"f:slipway.dev/nudge-%s":{}}}}`, live.GetResourceVersion())) != nil {
		return
	}
	live.SetManagedFields(append(others, metav1.ManagedFieldsEntry{
		Manager: nudgeManager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: live.GetAPIVersion(), FieldsType: "FieldsV1", FieldsV1: fields,
	}))
	err := s.client.Patch(ctx, live, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	if err == nil && x.object.GetResourceVersion() == before.GetResourceVersion() {
		x.object.SetResourceVersion(live.GetResourceVersion()) // the operator has still not written to it
	}
}

// deleteOperand deletes something of a sample's that holds no data, and nudges the sample.
func (s *Session) deleteOperand(ctx context.Context, all *record.Activity, x *sample, key record.Key) (*record.DeletedOperand, error) {
	operand := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	version := key.WithVersion(all.Objects[key].Version).GroupVersion()
	operand.SetGroupVersionKind(version.WithKind(check.Restorable[key.GroupResource.String()]))
	if err := s.client.Delete(ctx, operand); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	// For a controller that does not watch what it owns. A webhook may refuse it, which does no harm.
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{"slipway.dev/nudged-in":%q}}}`, s.release)
	_ = s.client.Patch(ctx, s.versions(x)[0], client.RawPatch(types.MergePatchType, patch))
	return &record.DeletedOperand{Key: key, UID: all.Objects[key].UID}, nil
}

// recount restarts the manager, and waits for the samples again with counters that begin at zero.
func (s *Session) recount(ctx context.Context) ([]check.Outcome, error) {
	if err := s.restartManager(ctx); err != nil {
		return nil, err
	}
	e := newEvidence(s.since, nil)
	e.restarted = true
	w, outcomes, err := s.awaitOutcomes(ctx, e)
	if err != nil {
		return nil, err
	}
	w.Step = record.Recounted
	return outcomes, s.add(w)
}

// dumpStacks has the sandbox stop the manager with SIGQUIT, on which a Go program prints where each of its goroutines waits.
func (s *Session) dumpStacks(ctx context.Context) error {
	since := s.since
	quit := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"true"}}}`, node.QuitAnnotation))
	for _, pod := range s.now().Pods {
		if err := s.client.Patch(ctx, pod.DeepCopy(), quit); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("restarting pod %s: %w", pod.Name, err)
		}
	}
	if err := s.restartManager(ctx); err != nil {
		return err
	}
	w := s.window(record.Dumped)
	w.DumpedSince = since
	return s.add(w)
}

// restartManager replaces the operator's pods, and waits until the new ones are at work.
func (s *Session) restartManager(ctx context.Context) error {
	if err := s.observe(ctx); err != nil {
		return err
	}
	pods := s.now().Pods
	s.since = time.Now()
	for _, pod := range pods {
		if err := s.client.Delete(ctx, pod.DeepCopy()); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("restarting pod %s: %w", pod.Name, err)
		}
	}
	if err := s.await(ctx, func(now check.Input) (string, error) {
		for _, pod := range pods {
			if !now.All.Pods[pod.UID].Gone {
				return "pod " + pod.Name + " to stop", nil
			}
		}
		if !slices.ContainsFunc(now.Pods, record.Pod.Ready) && now.LockOut() == "" && s.waited < s.settings.InstallPatience+s.probeDelay() {
			return "the manager's new pod to be Ready", nil
		}
		return "", nil
	}); err != nil {
		return err
	}
	if err := s.awaitInstaller(ctx); err != nil {
		return err
	}
	return s.awaitControllers(ctx)
}
