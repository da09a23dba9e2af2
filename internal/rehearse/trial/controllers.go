package trial

import (
	"context"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// leaderRetry is the longest pause between a contender's attempts in common use: 26 s, with jitter.
const leaderRetry = time.Minute

// awaitControllers waits until the operator leads and watches its kinds. Ready says nothing of
// either: a pod is Ready, and silent, before it leads.
func (s *Session) awaitControllers(ctx context.Context) error {
	manager := s.release.ManagerName()
	return s.await(ctx, func(now check.Input) (string, error) {
		if !slices.ContainsFunc(now.Runs, func(run record.Run) bool { return run.Image == manager }) {
			if slices.Contains(now.All.Simulated(), manager) || s.waited > s.settings.Patience {
				return "", s.stop(ctx, record.Stop{Reason: record.NeverRan})
			}
			return "the manager to run", nil
		}
		since, waiting := check.AtWork(now.All, now.Operator)
		switch {
		case waiting != "" && s.waited > s.settings.Patience+leaderRetry:
			return "", s.stop(ctx, record.Stop{Reason: record.NotLeading})
		case waiting != "":
			return waiting, nil
		case !s.cluster.Signals.Has(record.Audit):
			s.leading = time.Now()
			return s.awaitedLease(ctx, now)
		}
		unwatched := now.Unwatched()
		if len(unwatched) == 0 {
			return "", nil
		}
		if lasted := time.Since(since); lasted > s.settings.Patience {
			return "", s.stop(ctx, record.Stop{Reason: record.NotWatching, Lasted: lasted})
		}
		return "the operator to watch " + strings.Join(unwatched, " or "), nil
	})
}

// awaitedLease stands in for the audit stream. It names a Lease that a pod which has gone still holds, and
// that the operator must outwait. A release may have stopped using it, so the wait has an end and no fault.
func (s *Session) awaitedLease(ctx context.Context, now check.Input) (waitingFor string, err error) {
	var leases coordinationv1.LeaseList
	if err := s.client.List(ctx, &leases, client.InNamespace(s.settings.Namespace)); err != nil {
		return "", err
	}
	for _, lease := range leases.Items {
		holds := func(pod record.Pod) bool {
			return strings.HasPrefix(ptr.Deref(lease.Spec.HolderIdentity, ""), pod.Name)
		}
		if slices.ContainsFunc(now.Pods, holds) {
			return "", nil
		}
		expiry := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
		for _, pod := range now.All.Pods {
			if holds(pod) && !pod.Ending.IsZero() && s.waited < expiry+leaderRetry {
				waitingFor = "the operator to take Lease " + lease.Name
			}
		}
	}
	return waitingFor, nil
}
