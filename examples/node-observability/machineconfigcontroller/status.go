package machineconfigcontroller

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/examples/node-observability/api/v1alpha2"
	"github.com/slipway-dev/slipway/examples/node-observability/internal/mco"
)

// outcome is what a pass has to say. A condition with no reason stays as it is.
type outcome struct {
	enabled, ready state
	// finished is set when the resource has left nothing in the cluster.
	finished bool
}

type state struct{ reason, message string }

func conflict(oldest string) outcome {
	s := state{v1alpha2.ReasonConflict, "NodeObservabilityMachineConfig " + oldest + " is older, and in charge: delete one of the two"}
	return outcome{s, s, true}
}

func failedStep(err error) outcome {
	return outcome{enabled: state{v1alpha2.ReasonInProgress, err.Error()}}
}

func rollingBack(failure string) outcome {
	return outcome{enabled: state{v1alpha2.ReasonInProgress, "rolling back"}, ready: state{v1alpha2.ReasonFailed, failure}}
}

func summarize(c *cluster, g goal) outcome {
	leaving := c.departure(g)
	finished := leaving.reason == ""
	switch {
	case g.failure != "" && !finished:
		return outcome{enabled: state{leaving.reason, "rolling back: " + leaving.message}}
	case g.failure != "":
		return outcome{enabled: state{v1alpha2.ReasonDisabled, "rolled back"}}
	case !g.wanted:
		off := state{v1alpha2.ReasonDisabled, "profiling is off"}
		if c.workersProfile() {
			off.message = "the workers' own configuration keeps profiling on"
		}
		return outcome{off, cmp.Or(leaving, off), finished}
	case len(g.selected) == 0:
		none := state{v1alpha2.ReasonNoNodes, "the selector matches no worker" + g.skips()}
		return outcome{enabled: none, ready: cmp.Or(leaving, none)}
	}
	on := state{v1alpha2.ReasonReady, fmt.Sprintf("profiling is on, on %d nodes%s", len(g.selected), g.skips())}
	if c.workersProfile() {
		on.message += "; the workers' own configuration has it, so none needs a reboot"
	}
	return outcome{enabled: state{v1alpha2.ReasonEnabled, "profiling has been asked of the nodes"}, ready: cmp.Or(c.arrival(g), leaving, on)}
}

// arrival describes the selected nodes that do not profile yet, if there are any.
func (c *cluster) arrival(g goal) state {
	var done int
	for _, n := range g.selected {
		if c.isProfiled(n) {
			done++
		}
	}
	pool := ProfilingMCPName
	if len(g.members) == 0 {
		pool = WorkerNodeMCPName
	}
	if done == len(g.selected) {
		return state{}
	}
	return c.waiting(pool, fmt.Sprintf("%d of %d nodes are updated", done, len(g.selected)))
}

// departure describes the nodes that have yet to leave the pool, or the objects that have yet to go, if there are any.
func (c *cluster) departure(g goal) state {
	var left int
	for _, n := range c.nodes {
		if !n.needsPool() || g.members.Has(n.Name) {
			continue
		}
		if left++; n.degraded() {
			return state{v1alpha2.ReasonBlocked, fmt.Sprintf("node %s is degraded (%s), and has yet to leave the pool; if it stays cordoned, uncordon it", n.Name, n.Annotations[mco.Reason])}
		}
	}
	if left > 0 {
		return c.waiting(WorkerNodeMCPName, fmt.Sprintf("%d nodes have yet to leave the pool", left))
	}
	if len(g.members) == 0 && len(c.objects()) > 0 {
		return state{v1alpha2.ReasonInProgress, "removing the pool"}
	}
	return state{}
}

func (c *cluster) waiting(name, progress string) state {
	if obstacle := c.obstacle(name); obstacle != "" {
		return state{v1alpha2.ReasonBlocked, progress + ", and " + obstacle}
	}
	if pool := c.pools[name]; pool != nil && pool.Status.UnavailableMachineCount > 0 {
		progress += fmt.Sprintf("; MachineConfigPool %s is waiting for %d that are cordoned or not ready", name, pool.Status.UnavailableMachineCount)
	}
	return state{v1alpha2.ReasonInProgress, progress}
}

func (g goal) skips() string {
	const shown = 5
	if len(g.skipped) == 0 {
		return ""
	}
	names := strings.Join(g.skipped[:min(shown, len(g.skipped))], ", ")
	if len(g.skipped) > shown {
		names += fmt.Sprintf(" and %d more", len(g.skipped)-shown)
	}
	return "; left out, as not in the worker pool: " + names
}

// report patches the status if it has changed, and records an event if Ready has a new reason.
func (r *MachineConfigReconciler) report(ctx context.Context, o *resource, out outcome) error {
	before, changed := o.DeepCopy(), false
	set := func(kind string, s state, whenTrue string) {
		condition := metav1.Condition{Type: kind, Status: metav1.ConditionFalse, Reason: s.reason, Message: s.message, ObservedGeneration: o.Generation}
		if s.reason == whenTrue {
			condition.Status = metav1.ConditionTrue
		}
		changed = s.reason != "" && meta.SetStatusCondition(&o.Status.Conditions, condition) || changed
	}
	set(v1alpha2.DebugEnabled, out.enabled, v1alpha2.ReasonEnabled)
	set(v1alpha2.DebugReady, out.ready, v1alpha2.ReasonReady)
	if !changed {
		return nil
	}
	o.Status.LastReconcile = metav1.Now()
	if err := r.Client.Status().Patch(ctx, o, changesTo(before)); err != nil {
		return fmt.Errorf("writing the status: %w", err)
	}
	switch was := meta.FindStatusCondition(before.Status.Conditions, v1alpha2.DebugReady); {
	case out.ready.reason == "", was != nil && was.Reason == out.ready.reason:
	case out.ready.reason == v1alpha2.ReasonReady, out.ready.reason == v1alpha2.ReasonDisabled, out.ready.reason == v1alpha2.ReasonInProgress:
		r.EventRecorder.Event(o, corev1.EventTypeNormal, eventReason, out.ready.message)
	default:
		r.EventRecorder.Event(o, corev1.EventTypeWarning, eventReason, out.ready.message)
	}
	return nil
}
