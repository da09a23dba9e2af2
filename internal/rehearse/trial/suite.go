package trial

import (
	"context"
	"errors"
	"time"

	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/kubeapi/crdschema"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// This file runs the user's own tests against the installed operator.

// Suite runs them to their end, with some further variables, and returns their exit code.
type Suite func(ctx context.Context, env []string) (code int, err error)

// suiteInterval paces the looks at the operator while a suite runs.
const suiteInterval = time.Second

// upgradeAlone moves to the stage's release, with no samples to take over.
func (s *Session) upgradeAlone(ctx context.Context) error { return s.apply(ctx, nil) }

// warmUp waits until the API server can call the operator's webhooks, since a suite's first request is not tried again.
func (s *Session) warmUp(ctx context.Context) error {
	var probes []manifest.Object
	for _, crd := range s.release.CRDs {
		if o, ok := s.derive(crd, crdschema.Minimal, "minimal"); ok && len(s.release.Webhooks) > 0 {
			probes = append(probes, o)
		}
	}
	_, err := s.awaitAdmission(ctx, probes) // if they never answer, the suite shows that
	return err
}

// runSuite lets the suite run to its end whatever the operator does, and only then asks whether that has failed.
func (s *Session) runSuite(ctx context.Context) error {
	var code int
	ended := make(chan error, 1)
	go func() {
		var err error
		code, err = s.Suite(ctx, []string{
			"SLIPWAY_NAMESPACE=" + s.sampleNamespace(), "SLIPWAY_OPERATOR_NAMESPACE=" + s.settings.Namespace, "SLIPWAY_VIA=" + string(s.Plan.Via),
		})
		ended <- err
	}()
	var seen suiteWatch
	if err := s.watchSuite(ctx, &seen, ended); err != nil {
		return err
	}
	proc.Sleep(ctx, logLag)
	// A loop that has just begun may yet turn out to last.
	for seen.look(ctx, s); !seen.hotSince.IsZero() && seen.loop == nil && proc.Sleep(ctx, suiteInterval); {
		seen.look(ctx, s)
	}

	w := s.window(record.Tested)
	w.ExitCode, w.Settling = code, &record.Settling{Counters: s.scrape(ctx, s.now()), Loop: seen.loop}
	w.Waited = s.loopPatience()
	if err := s.add(w); err != nil {
		return err
	}
	if err := s.survey(ctx); err != nil {
		return err
	}
	if seen.panicked != nil {
		return s.stopAt(ctx, s.withServed(*seen.panicked), record.Stop{Reason: record.OperatorFault})
	}
	return s.await(ctx, func(check.Input) (string, error) { return "", nil })
}

func (s *Session) watchSuite(ctx context.Context, seen *suiteWatch, ended <-chan error) error {
	for {
		select {
		case err := <-ended:
			if cause := context.Cause(ctx); errors.Is(cause, ErrTimeout) {
				return s.stopAt(ctx, s.window(""), record.Stop{Reason: record.TimedOut, Text: cause.Error(), WaitingFor: "the suite"})
			}
			return err
		case <-time.After(suiteInterval):
			seen.look(ctx, s)
		}
	}
}

// suiteWatch keeps what would no longer show at the end of a long suite.
type suiteWatch struct {
	// hot is the object that the operator has been changing without pause since hotSince.
	hot      record.Key
	hotSince time.Time
	loop     *record.Loop
	// panicked is a window with a panic, which may since have left the log.
	panicked *record.Window
	// wasPanicking is set if the look before had one, whose stack is whole by now.
	wasPanicking bool
}

// loopPatience is how long an operator may change one object without pause. A suite gives it real work, so a burst is no fault.
func (s *Session) loopPatience() time.Duration { return s.settings.Patience / 2 }

func (w *suiteWatch) look(ctx context.Context, s *Session) {
	now := s.now()
	if w.panicked == nil && len(check.Panic(now.Subject)) > 0 {
		if w.wasPanicking {
			w.panicked = &now.Window
		}
		w.wasPanicking = true
	}
	switch key, isHot := check.HotLoop(now.All, now.Operator, now.Window.At); {
	case !isHot:
		w.hotSince = time.Time{}
	case w.hotSince.IsZero() || key != w.hot && !check.IsHot(now.All, now.Operator, w.hot, now.Window.At):
		w.hot, w.hotSince = key, time.Now()
	case w.loop == nil && time.Since(w.hotSince) > s.loopPatience():
		w.loop = s.watchLoop(ctx, now)
	}
}
