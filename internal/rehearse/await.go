package rehearse

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// logLag is how long a log line may trail the exit or the request that it explains.
const logLag = 250 * time.Millisecond

// moment is the state of things at one poll.
type moment struct {
	*record.Record
	op check.Subject
	// waited is how long this wait has lasted.
	waited time.Duration
}

func (d *driver) subject(all *record.Record) check.Subject {
	return check.Subject{Operator: all.Operator(d.csv(), d.installed), Rules: d.rules, LeaderRules: d.leaderRules, Locate: d.locate, InSource: d.inSource}
}

// await polls until poll has nothing to wait for, poll fails, or the operator shows a fault.
// Each poll decides for itself when it has waited too long, and says why.
func (d *driver) await(ctx context.Context, poll func(moment) (waitingFor string, err error)) error {
	began, last := time.Now(), ""
	for {
		all := d.recorder.Snapshot()
		now := moment{all, d.subject(all), time.Since(began)}
		if d.judge(now.op) != nil {
			sleep(ctx, logLag)
			if err := d.judge(d.subject(d.recorder.Snapshot())); err != nil {
				return err
			}
		}
		if d.shared() {
			d.redirectPods(ctx, now)
		}
		waitingFor, err := poll(now)
		if ctx.Err() == nil && (err != nil || waitingFor == "") {
			return err
		}
		if ctx.Err() == nil && waitingFor != last {
			last = waitingFor
			d.emit(d.step, report.Stage{}, "waiting for "+last)
		}
		if sleep(ctx, d.setup.poll) {
			continue
		}
		if cause := context.Cause(ctx); !errors.Is(cause, errTimeout) || last == "" {
			return cause
		}
		return obstacle(finding.New(finding.Warning, finding.Unsettled, "%v while waiting for %s", context.Cause(ctx), last).
			WithEvidence(check.Tail(now.op.Operator)).WithFix("pass a longer --timeout"))
	}
}

// after states how long was waited, for a message.
func after(d time.Duration) string { return fmt.Sprintf("after %s", d.Round(time.Second)) }

// sleep reports whether the whole time passed.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return ctx.Err() == nil
	}
}
