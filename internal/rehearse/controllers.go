package rehearse

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// awaitControllers waits until the operator leads and watches its kinds. Ready says nothing of
// either: a pod is Ready, and silent, before it leads.
func (d *driver) awaitControllers(ctx context.Context) error {
	r := d.step.release
	return d.await(ctx, func(now moment) (string, error) {
		if !slices.ContainsFunc(now.op.Runs, func(run record.Run) bool { return run.Image == r.ManagerName() }) {
			if slices.Contains(now.Simulated(), r.ManagerName()) || now.waited > d.setup.patience {
				return "", obstacle(finding.New(finding.Warning, finding.Simulated, "OLM calls %s installed, but its manager never ran", r).
					At(r.Bundle.DeploymentPosition("")).WithFix("give the manager's Deployment at least one replica"))
			}
			return "the manager to run", nil
		}
		since, waiting := check.AtWork(now.Record, now.op.Operator)
		if waiting != "" {
			if now.waited > d.setup.patience+leaderRetry {
				return "", d.stalled(now.op, finding.New(finding.Error, finding.NotReconciled, "%s is Ready, but still waits for %s %s", r, strings.TrimPrefix(waiting, "the operator "), after(now.waited)).
					WithFix("check its leader election settings"))
			}
			return waiting, nil
		}
		if d.shared() {
			d.leading = time.Now()
			return d.awaitedLease(ctx, now)
		}
		unwatched := d.unwatchedKinds(now)
		if len(unwatched) == 0 {
			return "", nil
		}
		kinds := strings.Join(unwatched, " or ")
		if time.Since(since) > d.setup.patience {
			return "", d.stalled(now.op, finding.New(finding.Error, finding.NotReconciled, "%s is Ready, but never starts its controller: nothing watches %s", r, kinds).
				WithEvidence("no watch request "+after(time.Since(since))+" of running").
				WithFix("register the controller with the manager (SetupWithManager), and see that nothing blocks before the manager starts"))
		}
		return "the operator to watch " + kinds, nil
	})
}

// leaderRetry is the longest pause between a contender's attempts in common use: 26 s, with jitter.
const leaderRetry = time.Minute

// unwatchedKinds returns the kinds that the operator should watch and does not: those that an
// earlier release watched, or if PROJECT lists controllers, all of them while it watches none.
// Any one may be switched off on this platform.
func (d *driver) unwatchedKinds(now moment) []string {
	controlled := d.step.release.Project.ControlledKinds
	var dropped, promised []string
	watchesAny := false
	for _, crd := range d.setup.crds[d.step.release] {
		resource, kind := resourceOf(&crd), crd.Spec.Names.Kind
		switch {
		case check.Watches(now.op.Operator, resource, ""):
			watchesAny = true
		case d.watched[resource] && (len(controlled) == 0 || slices.Contains(controlled, kind)):
			dropped = append(dropped, kind)
		case slices.Contains(controlled, kind):
			promised = append(promised, kind)
		}
	}
	if watchesAny && d.step.name == stageInstallMode { // a narrower mode may do without some
		return nil
	}
	if watchesAny || len(dropped) > 0 {
		return dropped
	}
	return promised
}
