package trial

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/deep"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/sandbox/apiproxy"
)

// This file decides when the operator has done with a step of a deep trial. That means only that
// nothing changes any more: with simulated operands, many a correct operator never succeeds.

const (
	// briefQuiet is enough for an operator whose queues are known to be empty.
	briefQuiet = 120 * time.Millisecond
	// maxCalls bounds how often an operator that has asked for a later call gets that at once.
	maxCalls = 6
)

// stepWatch is what had been counted when a step began.
type stepWatch struct {
	began, counted time.Time
	baseline       record.Tally
}

func (b *bench) watch(ctx context.Context) stepWatch {
	baseline := b.scrape(ctx, b.now()).All()
	return stepWatch{began: time.Now(), counted: time.Now(), baseline: baseline}
}

// after watches on once a fault has been lifted. A process that the fault has started counts from nothing.
func (w stepWatch) after(fault apiproxy.FaultKind) stepWatch {
	w.counted = time.Now()
	if fault == apiproxy.Crash || fault == apiproxy.Stale {
		w.baseline = record.Tally{}
	}
	return w
}

// awaitsACall reports whether the operator has asked for a call that may be still to come. The first few with no delay come at once.
func awaitsACall(t record.Tally) bool { return t.Timed > 0 || t.Deferred > quickRetries }

// rest waits until nothing changes any more.
func (b *bench) rest(ctx context.Context, w stepWatch, pace deep.Pace) error {
	tally, err := b.awaitQuiet(ctx, w, pace)
	b.polls = b.polls || awaitsACall(tally)
	if pace == deep.Quick {
		return err
	}
	// A restart is the one call that no operator can filter out.
	for calls := 0; err == nil && b.polls && calls < maxCalls; calls++ {
		called := stepWatch{began: time.Now(), counted: time.Now()}
		if err := b.restart(ctx); err != nil {
			return err
		}
		tally, err = b.awaitQuiet(ctx, called, deep.Quick)
		if b.polls = awaitsACall(tally); lastWrite(b.now(), true).Before(called.began) {
			break
		}
	}
	return err
}

// lastWrite is when an object last changed that the operator has written, or with onlyWritten false any object.
func lastWrite(now check.Input, onlyWritten bool) (last time.Time) {
	if !onlyWritten {
		_, last = now.All.LastChange()
	}
	for _, r := range now.Requests {
		// An update may change nothing, and a status may have the time in it.
		at := now.All.Objects[r.Key].Changed
		if r.Verb == "delete" || r.Verb == "create" {
			at = r.At
		}
		if r.IsWrite() && r.Succeeded() && r.Subresource == "" && at.After(last) && r.At.After(at.Add(-time.Second)) {
			last = at
		}
	}
	return last
}

// awaitQuiet returns what the operator has counted meanwhile.
func (b *bench) awaitQuiet(ctx context.Context, w stepWatch, pace deep.Pace) (tally record.Tally, err error) {
	for b.pause(ctx) {
		now := b.now()
		waited := time.Since(w.counted)
		if len(check.Panic(now.Subject)) > 0 {
			proc.Sleep(ctx, logLag)
			return tally, nil
		}
		if b.isPulling() {
			w.counted = time.Now()
		}
		quiet := min(waited, time.Since(lastWrite(now, false)))
		if quiet < briefQuiet && waited < b.settings.Patience/2 {
			continue
		}
		counters := b.scrape(ctx, now)
		tally = counters.All().Since(w.baseline)
		isStarting := slices.ContainsFunc(now.All.SortedPods(), func(pod record.Pod) bool {
			return pod.Operator == "" && pod.Ending.IsZero() && !pod.Ready() && pod.Status.Phase != corev1.PodFailed && now.All.Trouble(pod).Cause == ""
		})
		needed := briefQuiet
		switch {
		case pace == deep.Patient:
			needed = b.settings.Quiet * 3 / 2
		case counters == nil || tally.Total() == 0 || tally.Failed > 0:
			needed = b.settings.Quiet / 2
		}
		isIdle := tally.Busy+tally.Queued == 0 && !isStarting
		if isIdle && quiet >= needed || waited > b.settings.Patience/2 {
			return tally, nil
		}
	}
	return tally, context.Cause(ctx)
}

func isUp(now check.Input) bool {
	return slices.ContainsFunc(now.Runs, func(run record.Run) bool { return run.Exit == nil })
}

// restart kills the manager, and waits until it is at work again.
func (b *bench) restart(ctx context.Context) error {
	began := time.Now()
	if _, err := b.disturb(ctx, apiproxy.Fault{Kind: apiproxy.Restart}); err != nil {
		return err
	}
	return b.awaitRestart(ctx, began)
}

// awaitRestart waits until a process of the manager that has started since some time has read the resource's kind, and has its workers.
func (b *bench) awaitRestart(ctx context.Context, since time.Time) error {
	var read time.Time
	for b.pause(ctx) {
		now := b.now()
		i := slices.IndexFunc(now.Runs, func(run record.Run) bool { return run.Started.After(since) && run.Exit == nil })
		hasRead := i >= 0 && slices.ContainsFunc(now.Requests, func(r record.Request) bool {
			return r.At.After(now.Runs[i].Started) && r.Succeeded() && (r.Verb == "list" || r.Verb == "watch") && slices.Contains(b.Plan.Groups(), r.Group)
		})
		if hasRead && read.IsZero() {
			read = time.Now()
		}
		// Its workers start once every cache has been filled, which it looks into ten times a second.
		if hasRead && leaderOf(now).Ready() && (time.Since(read) > b.settings.Quiet/2 || b.scrape(ctx, now).All().Total() > 0) {
			return nil
		}
		if len(check.Panic(now.Subject)) > 0 && b.outcome.Panic == nil {
			return nil
		}
		if time.Since(since) > b.settings.InstallPatience+b.settings.Patience {
			return fmt.Errorf("the manager does not come back after a restart\n%s", check.Tail(now.Operator))
		}
	}
	return context.Cause(ctx)
}
