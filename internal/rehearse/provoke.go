package rehearse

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

// The ways in which a rehearsal gets an operator to reconcile again, where what it has done so far shows too little.

const nudgeManager = "slipway-nudge"

// nudge sends a sample's watchers an update. It changes only the managedFields: an
// annotation might be copied to the operands, and restart them. A webhook may refuse it, which does no harm.
func (d *driver) nudge(ctx context.Context, s *sample) {
	live := d.versions(s)[0]
	if d.client.Get(ctx, client.ObjectKeyFromObject(live), live) != nil {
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
	err := d.client.Patch(ctx, live, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	if err == nil && s.GetResourceVersion() == before.GetResourceVersion() {
		s.SetResourceVersion(live.GetResourceVersion()) // the operator has still not written to it
	}
}

// restartManager replaces the operator's pods, and waits until the new ones are at work. With dumpStacks,
// the sandbox stops the old ones with SIGQUIT, and their stacks are in the logs that it returns.
func (d *driver) restartManager(ctx context.Context, dumpStacks bool) (old check.Subject, err error) {
	if !d.step.earlier {
		d.addWarnings()
	}
	since := d.installed
	pods := d.subject(d.recorder.Snapshot()).Pods
	d.installed = time.Now()
	for _, pod := range pods {
		if dumpStacks {
			quit := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"true"}}}`, node.QuitAnnotation)
			err = d.client.Patch(ctx, pod.DeepCopy(), client.RawPatch(types.MergePatchType, quit))
		}
		if err == nil {
			err = d.client.Delete(ctx, pod.DeepCopy())
		}
		if client.IgnoreNotFound(err) != nil {
			return old, fmt.Errorf("restarting pod %s: %w", pod.Name, err)
		}
		err = nil
	}
	err = d.await(ctx, func(now moment) (string, error) {
		for _, pod := range pods {
			if !now.Pods[pod.UID].Gone {
				return "pod " + pod.Name + " to stop", nil
			}
		}
		if !slices.ContainsFunc(now.op.Pods, record.Pod.Ready) && now.waited < d.setup.olmPatience+d.probeDelay() {
			return "the manager's new pod to be Ready", nil
		}
		return "", nil
	})
	if err == nil {
		err = d.awaitOLM(ctx)
	}
	if err == nil {
		err = d.awaitControllers(ctx)
	}
	all := d.recorder.Snapshot()
	old = d.subject(all)
	old.Operator = all.Operator(d.csv(), since)
	return old, err
}

// repairProbe is an operand that was deleted to see whether the operator restores it.
type repairProbe struct {
	operand record.Key
	uid     types.UID
}

// breakOperand deletes something of a sample's that holds no data, and nudges the sample.
// It returns nil if the sample has nothing of the kind.
func (d *driver) breakOperand(ctx context.Context, now moment, s *sample) (*repairProbe, error) {
	for _, key := range now.Owned(s.GetUID()) {
		kind := map[string]string{"deployments.apps": "Deployment", "daemonsets.apps": "DaemonSet", "services": "Service"}[key.GroupResource.String()]
		if kind == "" {
			continue
		}
		operand := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
		operand.SetGroupVersionKind(key.WithVersion(now.Objects[key].Version).GroupVersion().WithKind(kind))
		if err := d.client.Delete(ctx, operand); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		// For a controller that does not watch what it owns. A webhook may refuse it, which does no harm.
		_ = d.client.Patch(ctx, d.versions(s)[0], client.RawPatch(types.MergePatchType,
			fmt.Appendf(nil, `{"metadata":{"annotations":{"slipway.dev/nudged-in":%q}}}`, d.step.release)))
		return &repairProbe{key, now.Objects[key].UID}, nil
	}
	return nil, nil
}
