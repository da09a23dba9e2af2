package trial

import (
	"context"
	"time"

	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

const (
	// recoveryInterval paces the reading of a state that is not yet as healthy as it was.
	recoveryInterval = 500 * time.Millisecond
	// nudgeInterval paces the nudges for its samples, whose operator may look at them only now and then.
	nudgeInterval = 3 * time.Second
)

// compare records the state of the samples. If that is less healthy than an earlier release had it, it first
// gives the operator time to make that good. began is when the operator got the samples. It reports whether it had to wait.
func (s *Session) compare(ctx context.Context, began time.Time) (hasWaited bool, err error) {
	if s.stage.Name == report.StageInstallMode {
		return false, nil // the operands do not depend on the mode
	}
	w, err := s.awaitRecovery(ctx, began.Add(s.settings.Patience))
	if err != nil {
		return false, err
	}
	hasWaited = w.Waited > 0
	// An operator may ignore nudges, and come back to a sample only after minutes. A new manager looks at once.
	if now := s.input(w); now.MayAwaitReconcile() && !w.Progressing {
		if counters := s.scrape(ctx, now); counters == nil || counters.All().Deferred > 0 {
			if err := s.restartManager(ctx); err != nil {
				return false, err
			}
			if w, err = s.awaitRecovery(ctx, time.Now().Add(check.SteadyAfter)); err != nil {
				return false, err
			}
			hasWaited = true
		}
	}
	return hasWaited, s.add(w)
}

// awaitRecovery returns the first window with no regression, or the last one that it had patience for.
// It waits past the deadline while the operands are getting somewhere.
func (s *Session) awaitRecovery(ctx context.Context, deadline time.Time) (w record.Window, err error) {
	var nudged, progressed time.Time
	isFirst := true
	err = s.await(ctx, func(now check.Input) (string, error) {
		w = now.Window
		w.Step, w.Before, w.State = record.Compared, s.before, s.readState(ctx, now, s.before)
		if isFirst {
			w.Waited, isFirst = 0, false
		}
		now = s.input(w)
		waitingFor := now.Regression()
		if waitingFor == "" {
			return "", nil
		}
		if now.IsRollingOut() {
			progressed = w.At
		}
		w.Progressing = w.At.Sub(progressed) < check.SteadyAfter
		if w.At.After(deadline) && (!w.Progressing || w.At.After(deadline.Add(2*s.settings.Patience))) {
			return "", nil
		}
		if time.Since(nudged) > nudgeInterval {
			nudged = time.Now()
			for _, x := range s.samples {
				s.nudge(ctx, x)
			}
		}
		proc.Sleep(ctx, recoveryInterval)
		return waitingFor, nil
	})
	return w, err
}
