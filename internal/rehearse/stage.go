package rehearse

import (
	"context"
	"time"

	"github.com/slipway-dev/slipway/internal/finding/progress"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/rehearse/verdict"
)

// stage runs a stage that is no part of a trial, shows it, and adds it to the report.
// It returns the stage's error, unless that is an obstacle which the verdict does not depend on.
func (r *rehearsal) stage(ctx context.Context, name, title string, run func(ctx context.Context, detail func(string)) error) (err error) {
	r.show(title, func(detail func(string)) report.Stage {
		began := time.Now()
		err = run(ctx, detail)
		if cause := context.Cause(ctx); err != nil && cause != nil {
			err = cause // whatever was seen then says nothing about the operator
		}
		obstacle := check.ObstacleIn(err)
		ending := verdict.Ending{
			StageID: record.StageID{Name: name}, Began: began.Sub(r.began), Took: time.Since(began), Err: err,
			Optional: obstacle != nil && obstacle.Passable,
		}
		if ending.Optional {
			err = nil
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		return ending.AddTo(r.report)
	})
	return err
}

// show has Progress show a stage until it has its line in the report.
func (r *rehearsal) show(title string, run func(detail func(string)) report.Stage) {
	_ = r.Progress.Do(r.prefix+title, func(detail func(string)) error {
		line := run(func(text string) { detail(r.hider()(text)) })
		ended := &progress.Ended{Failed: line.Status == report.Failed, Took: time.Duration(line.Seconds * float64(time.Second))}
		if line.Status == report.Skipped {
			ended.Skipped = r.hider()(line.Reason)
		}
		return ended
	})
}
