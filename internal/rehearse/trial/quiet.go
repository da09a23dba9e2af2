package trial

import (
	"cmp"
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/install"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// This file decides when a cluster has come to rest: after a quiet time, or sooner on evidence that nothing is left to do.

// stillGoing says what is going on in the cluster, or returns "".
func (s *Session) stillGoing(ctx context.Context, now check.Input, e *evidence) string {
	if now.All.Reviewing {
		return "a permission that the operator has logged as denied"
	}
	for _, pod := range now.All.SortedPods() {
		if pod.Ending.IsZero() && !pod.Ready() && pod.Status.Phase != corev1.PodFailed && now.All.Trouble(pod).Cause == "" {
			return "pod " + pod.Name + " to be Ready"
		}
	}
	quiet := s.settings.Quiet
	if s.isBrief(now) {
		quiet /= 4
	}
	key, changed := now.All.LastChange()
	switch {
	case time.Since(changed) >= quiet && s.waited >= quiet, s.isIdle(ctx, now, &e.idle):
		return ""
	case time.Since(changed) < quiet && s.waited > s.settings.Patience/2:
		return key.String() + " to stop changing"
	}
	return "objects to stop changing"
}

const (
	// idleGap is the time between the two readings that show a manager to be idle. It answers both
	// itself, so it has had the processor to take in any event that was sent before the first.
	idleGap = 100 * time.Millisecond
	// quickRetries is how many failures controller-runtime retries within idleGap, by default.
	quickRetries = 4
)

// idleWatch compares one reading of the operator's counters with the one before.
type idleWatch struct {
	// baseline is what had been counted before the operator was given its present work.
	baseline record.Tally
	// last was read at some time, when the cluster had last changed at another.
	last          record.Tally
	read, changed time.Time
	isIdle        bool
	// isUnmetered is set once the manager has been found to serve no counters.
	isUnmetered bool
}

// isIdle reports whether there is evidence that nothing more will happen: the operator has worked, its
// queues are empty, it has asked for no later call, and Kubernetes has carried out what it asked for.
func (s *Session) isIdle(ctx context.Context, now check.Input, w *idleWatch) bool {
	// On a shared cluster, events come with delays of their own.
	if s.settings.QuietIsSet || !s.cluster.Sandbox || w.isUnmetered {
		return false
	}
	_, changed := now.All.LastChange()
	if time.Since(w.read) < idleGap {
		return w.isIdle && changed.Equal(w.changed)
	}
	counters := s.scrape(ctx, now)
	tally := counters.All().Since(w.baseline)
	isSame := tally == w.last && changed.Equal(w.changed)
	hasNoMoreToDo := tally.Total() > 0 && tally.Busy+tally.Queued+tally.Deferred == 0 && tally.Failed <= quickRetries
	*w = idleWatch{
		baseline: w.baseline, last: tally, read: time.Now(), changed: changed, isUnmetered: counters == nil,
		isIdle: isSame && hasNoMoreToDo && s.haveWorkloadsRolledOut(ctx),
	}
	return w.isIdle
}

func (s *Session) haveWorkloadsRolledOut(ctx context.Context) bool {
	var deployments appsv1.DeploymentList
	var sets appsv1.StatefulSetList
	var daemons appsv1.DaemonSetList
	// The API server's cache has all that the recorder has seen, and it would take up to 100 ms to prove that it has more.
	cached := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}
	if cmp.Or(s.client.List(ctx, &deployments, cached), s.client.List(ctx, &sets, cached), s.client.List(ctx, &daemons, cached)) != nil {
		return false
	}
	return !slices.ContainsFunc(deployments.Items, func(d appsv1.Deployment) bool { return !install.IsRolledOut(&d) }) &&
		!slices.ContainsFunc(sets.Items, func(set appsv1.StatefulSet) bool {
			return set.Status.ObservedGeneration < set.Generation || set.Status.ReadyReplicas != ptr.Deref(set.Spec.Replicas, 1)
		}) &&
		!slices.ContainsFunc(daemons.Items, func(set appsv1.DaemonSet) bool {
			return set.Status.ObservedGeneration < set.Generation || set.Status.NumberReady != set.Status.DesiredNumberScheduled
		})
}

// loopsAgain reports whether an operator whose hot loop is known is in one now, so that there is no point in waiting for it to stop.
func (s *Session) loopsAgain(now check.Input) bool {
	if now.Past.Told.HotLoop != s.release || s.waited <= check.LoopWindow {
		return false
	}
	_, isHot := check.HotLoop(now.All, now.Operator, now.Window.At)
	return isHot
}

const (
	// loopPause is the time between two readings of an object that keeps changing, and loopReadings the most that are made.
	loopPause    = 150 * time.Millisecond
	loopReadings = 10
)

// watchLoop returns the object that the operator changes without pause, if there is one, with what changes in it.
func (s *Session) watchLoop(ctx context.Context, now check.Input) *record.Loop {
	key, isHot := check.HotLoop(now.All, now.Operator, now.Window.At)
	if !isHot {
		return nil
	}
	loop := &record.Loop{Key: key}
	before := s.read(ctx, now.All, key)
	if before == nil {
		return loop
	}
	loop.Kind, loop.Version = before.GetKind(), before.GroupVersionKind().Version
	for i := 0; i < loopReadings && len(loop.Differences) == 0 && proc.Sleep(ctx, loopPause); i++ {
		later := cmp.Or(s.read(ctx, now.All, key), before)
		loop.Differences = check.Differences("", before.Object, later.Object)
	}
	if key.Resource == "secrets" { // a record holds no Secret's values
		for i, difference := range loop.Differences {
			loop.Differences[i] = record.Difference{Field: difference.Field}
		}
	}
	return loop
}
