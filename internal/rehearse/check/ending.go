package check

import (
	"errors"

	"github.com/slipway-dev/slipway/internal/finding"
)

// A stage ends in one of four ways, and an error says which:
//
//   - nil: it has passed.
//   - a finding.Invalid: the release has a fault.
//   - an *Obstacle: the stage could not try what it is for, through no fault of the release.
//   - any other: slipway itself could not go on.

// Obstacle is why a stage could not try what it is for. Its finding is reported too, if that has a rule.
type Obstacle struct {
	finding.Finding
	// Passable is set when later stages can still run.
	Passable bool
}

func (o *Obstacle) Error() string { return o.Message }

// Blocked returns an obstacle that ends the rehearsal.
func Blocked(f finding.Finding) error { return &Obstacle{Finding: f} }

// ObstacleIn returns the obstacle that an error is, or nil.
func ObstacleIn(err error) *Obstacle {
	obstacle, _ := errors.AsType[*Obstacle](err)
	return obstacle
}

func fault(findings ...finding.Finding) error { return finding.Invalid(findings) }

// IsExcused reports whether a stage of an earlier release has ended with that release's fault. A mistake in slipway.yaml never is one.
func IsExcused(isEarlier bool, err error) bool {
	faults := finding.From(err)
	return isEarlier && faults != nil && faults[0].Rule != finding.Config
}

// Excuse returns an earlier release's fault as a warning.
func Excuse(version string, f finding.Finding) finding.Finding {
	f.Severity = finding.Warning
	f.Earlier = true
	f.Message = "in the earlier release v" + version + ", " + f.Message
	return f
}
