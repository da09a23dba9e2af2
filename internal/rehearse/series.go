package rehearse

import (
	"context"
	"reflect"

	"github.com/slipway-dev/slipway/internal/finding/progress"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/sandbox"
)

// Series takes upgrades through OLM one after another, in one sandbox for as long as they pass and need the same of it.
type Series struct {
	// spare is the sandbox that the last one has left, and options are what that was started with.
	spare   *sandboxes
	options sandbox.Options
	// wasUsed is set if the upgrade under way has got a sandbox that another has left.
	wasUsed bool
}

// Upgrade installs the earlier release, creates its samples, upgrades and uninstalls. It shows no progress.
func (s *Series) Upgrade(ctx context.Context, o Options) *report.Report {
	o.series, o.Ways, o.Lanes, o.Progress = s, []plan.Via{plan.OLM}, 1, progress.Silent{}
	result := Run(ctx, o)
	if result.Verdict != report.Pass && !result.UpgradedWithoutManager() && s.wasUsed && ctx.Err() == nil { // what another operator has left may be to blame
		if err := s.Close(); err != nil {
			result.Reason = err.Error()
			return result
		}
		result = Run(ctx, o)
	}
	return result
}

// take returns the spare sandbox if it was started with some options, and stops it otherwise.
func (s *Series) take(options sandbox.Options) (*sandboxes, error) {
	if s.wasUsed = s.spare != nil && s.spare.first().IsUp() && reflect.DeepEqual(options, s.options); !s.wasUsed {
		s.options = options
		return nil, s.Close()
	}
	boxes := s.spare
	s.spare = nil
	return boxes, nil
}

// Close stops the sandbox.
func (s *Series) Close() error {
	boxes := s.spare
	if s.spare = nil; boxes == nil {
		return nil
	}
	return boxes.stop()
}
