package rehearse

import (
	"context"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// recheckInterval paces the reading of metrics and samples once the cluster is quiet.
const recheckInterval = 300 * time.Millisecond

// settle waits until the operator has had its chance at the samples and nothing changes any more, then records each sample's outcome.
func (d *driver) settle(ctx context.Context, e *evidence) error {
	if d.simulated {
		return d.passOverSamples()
	}
	verdicts, err := d.awaitVerdicts(ctx, e)
	if err == nil {
		err = d.judgeConduct(ctx)
	}
	if err == nil {
		err = d.decideByRestart(ctx, verdicts)
	}
	if err == nil {
		err = d.locateHangs(ctx, verdicts)
	}
	if err != nil {
		return err
	}
	return d.conclude(verdicts)
}

func (d *driver) awaitVerdicts(ctx context.Context, e *evidence) (verdicts []verdict, err error) {
	var checked time.Time
	err = d.await(ctx, func(now moment) (string, error) {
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
		provoked := time.Since(e.nudged) < 2*d.setup.quiet

		counters := d.scrape(ctx, now)
		if counters.Busy() && !overdue {
			return "a reconcile to finish", nil
		}
		d.noteCounters(counters)
		reconciles := d.readReconciles(ctx, now, counters, e)
		verdicts = nil
		for _, s := range d.samples {
			if d.crdOf(s.Object) == nil || d.step.name == stageInstallMode && !d.worked[versionedID(s.Object)] {
				continue // it is there for the others' sake
			}
			v, err := d.examine(ctx, now, s, reconciles[s], e)
			if err != nil {
				return "", err
			}
			if v.open && (!overdue || v.patient) {
				return s.String() + ": " + v.detail, nil
			}
			verdicts = append(verdicts, v)
		}
		if waiting != "" {
			d.judgeCommotion(ctx, now, waiting, provoked)
		}
		return "", nil
	})
	return verdicts, err
}

// noteCounters puts the new release's counts into the report, or what it means that there are none.
func (d *driver) noteCounters(counters record.Counters) {
	if d.step.release != d.plan.Newest() {
		return
	}
	totals := map[string]int{}
	for controller, tally := range counters {
		totals[controller] = tally.Total()
	}
	d.report.Count(totals)

	unknown := report.Check{
		Check: "reconcile-results",
		Reason: "the manager serves no metrics of controller-runtime that can be read, so a reconcile that fails is seen only in its log, and one that never returns is not seen; " +
			"what it writes shows only that it ran",
	}
	d.report.Skipped = slices.DeleteFunc(d.report.Skipped, func(c report.Check) bool { return c == unknown })
	if len(d.report.Controllers) == 0 {
		d.report.Skipped = append(d.report.Skipped, unknown)
	}
}

// decideByRestart settles the verdicts that the counters left open, by those of a new manager.
func (d *driver) decideByRestart(ctx context.Context, verdicts []verdict) error {
	if !slices.ContainsFunc(verdicts, func(v verdict) bool { return v.undecided }) {
		return nil
	}
	if _, err := d.restartManager(ctx, false); err != nil {
		return err
	}
	e := newEvidence(d.installed, nil)
	e.restarted = true
	second, err := d.awaitVerdicts(ctx, e)
	for i := range second {
		if verdicts[i].undecided && second[i].outcome != report.Reconciled {
			verdicts[i] = second[i]
		}
	}
	return err
}

// locateHangs adds where a reconcile waits, from the stacks of the manager. Only a sandbox can have those.
func (d *driver) locateHangs(ctx context.Context, verdicts []verdict) error {
	if d.shared() || d.step.earlier || !slices.ContainsFunc(verdicts, func(v verdict) bool { return v.hung }) {
		return nil
	}
	old, err := d.restartManager(ctx, true)
	at, evidence := check.WhereItWaits(old)
	for i, v := range verdicts {
		switch {
		case v.hung && v.fault != nil:
			verdicts[i].fault = new(v.fault.At(at).WithEvidence(append([]string{v.fault.Evidence}, evidence...)...))
		case v.hung && at.File != "":
			at.File = d.plan.Describe(at.File)
			verdicts[i].detail += ": it waits at " + at.String()
		}
	}
	return err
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
func (d *driver) scrape(ctx context.Context, now moment) (total record.Counters) {
	for _, pod := range now.op.Pods {
		if !slices.ContainsFunc(now.op.Runs, func(run record.Run) bool { return run.Pod == pod.UID && run.Exit == nil }) {
			continue
		}
		for controller, tally := range d.scraper.Scrape(ctx, pod.Pod) {
			if total == nil {
				total = record.Counters{}
			}
			total[controller] = total[controller].Plus(tally)
		}
	}
	return total
}
