package rehearse

import (
	"context"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// recheckInterval paces the reading of metrics and samples once the cluster is quiet.
const recheckInterval = 300 * time.Millisecond

// settle waits until the operator has had its chance at the samples and nothing changes any
// more, then records each sample's outcome. What it did before since is no evidence.
func (d *driver) settle(ctx context.Context, since time.Time) error {
	if d.simulated {
		return d.passOverSamples()
	}
	var verdicts []verdict
	var checked time.Time
	probes := map[*sample]*repairProbe{}
	err := d.await(ctx, func(now moment) (string, error) {
		working, waiting := check.AtWork(now.Record, now.op.Operator)
		if waiting != "" {
			return waiting, nil
		}
		soak := d.soak(now)
		if min(time.Since(working), time.Since(d.leading)) < soak {
			return "the operator to stay up", nil
		}
		overdue := now.waited > d.setup.patience+soak
		if !overdue && d.restless == d.step.release { // it has been seen not to stop
			_, overdue = check.HotLoop(now.Record, now.op.Operator, time.Now())
			overdue = overdue && now.waited > check.LoopWindow
		}
		if waiting = d.commotion(now); waiting != "" && !overdue {
			return waiting, nil
		}
		if time.Since(checked) < recheckInterval {
			return "the samples to be reconciled", nil
		}
		checked = time.Now()

		counters := d.scrape(ctx, now)
		if counters != nil && counters.Busy > 0 && !overdue {
			return "a reconcile to finish", nil
		}
		if counters != nil && d.step.release == d.plan.Newest() {
			d.report.Count(counters.Reconciles)
		}
		verdicts = nil
		for _, s := range d.samples {
			if d.crdOf(s.Object) == nil || d.step.name == stageInstallMode && !d.worked[versionedID(s.Object)] {
				continue // it is there for the others' sake
			}
			v, err := d.examine(ctx, now, s, evidence{since, counters, probes})
			if err != nil {
				return "", err
			}
			if v.open && !overdue {
				return s.String() + ": " + v.detail, nil
			}
			verdicts = append(verdicts, v)
		}
		if waiting != "" {
			d.judgeCommotion(ctx, now, waiting)
		}
		return "", nil
	})
	if err == nil {
		err = d.judgeConduct(ctx)
	}
	if err != nil {
		return err
	}
	return d.conclude(verdicts)
}

// soak is how long the operator has to stay up. That includes outliving any run of its own that ended early.
func (d *driver) soak(now moment) time.Duration {
	soak := d.setup.soak
	if d.step.name == stageSamples || d.isBrief(now) {
		soak = 0 // the same source is soaked in another stage, and an earlier release is not on trial
	}
	for _, run := range check.Exits(now.op.Operator) {
		soak = max(soak, run.Ended.Sub(run.Started)+d.setup.soak)
	}
	return soak
}

// isBrief reports whether a short look will do. What differs between install modes is what the operator
// may do and what it watches, so a further mode gets the full waits only once a request is denied.
func (d *driver) isBrief(now moment) bool {
	return d.step.name == stageInstallMode && len(check.Warnings(now.op)) == 0
}

// commotion says what is still going on in the cluster, or returns "".
func (d *driver) commotion(now moment) string {
	if now.Reviewing {
		return "a permission that the operator has logged as denied"
	}
	quiet := d.setup.quiet
	if d.isBrief(now) {
		quiet /= 4
	}
	for _, pod := range now.SortedPods() {
		if pod.Ending.IsZero() && !pod.Ready() && pod.Status.Phase != "Failed" && now.Trouble(pod) == "" {
			return "pod " + pod.Name + " to be Ready"
		}
	}
	if key, at := now.LastChange(); time.Since(at) < quiet {
		if now.waited > d.setup.patience/2 {
			return key.String() + " to stop changing"
		}
		return "objects to stop changing"
	}
	if now.waited < quiet {
		return "objects to stop changing"
	}
	return ""
}

// scrape adds up the counters of the operator's running pods. It returns nil if none has any.
func (d *driver) scrape(ctx context.Context, now moment) (total *record.Counters) {
	for _, pod := range now.op.Pods {
		if !slices.ContainsFunc(now.op.Runs, func(run record.Run) bool { return run.Pod == pod.UID && run.Exit == nil }) {
			continue
		}
		counters := d.scraper.Scrape(ctx, pod.Pod)
		switch {
		case counters == nil:
		case total == nil:
			total = counters
		default:
			total.Busy += counters.Busy
			for controller, n := range counters.Reconciles {
				total.Reconciles[controller] += n
			}
		}
	}
	return total
}
