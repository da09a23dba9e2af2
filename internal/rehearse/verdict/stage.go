package verdict

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// ErrOvertaken ends a stage that ran beside one which failed.
var ErrOvertaken = errors.New("another stage had failed")

// Ending is how any stage has ended, in a cluster or before one.
type Ending struct {
	record.StageID
	// Began is from the start of the rehearsal.
	Began, Took time.Duration
	// Err is one of those that check.Obstacle describes.
	Err error
	// Charge is the message of an error that the stage has gone on past.
	Charge string
	// Earlier is set when its release is not the one under test, whose verdict its faults do not decide.
	Earlier bool
	// Optional is set when the verdict can be a pass though an obstacle has ended the stage.
	Optional bool
}

// AddTo adds the stage and the findings of its error to a report, and returns its line there.
func (e Ending) AddTo(r *report.Report) report.Stage {
	line := report.Stage{
		Name: e.Name, Version: e.Version, InstallMode: e.Mode, Status: report.Skipped,
		Began: Seconds(e.Began), Seconds: Seconds(e.Took),
	}
	if e.Name == report.StageValues {
		line.InstallMode, line.Values = "", e.Mode
	}
	faults, obstacle := finding.From(e.Err), check.ObstacleIn(e.Err)
	switch {
	case e.Err == nil:
		line.Status = report.Passed
	case check.IsExcused(e.Earlier, e.Err):
		line.Reason = "the earlier release has a fault: " + faults[0].Message
		for _, f := range faults {
			r.Add(e.Name, check.Excuse(e.Version, f))
		}
	case faults != nil:
		line.Status, line.Reason = report.Failed, check.InMode(e.StageID, faults[0].Message)
		for _, f := range faults {
			r.Add(e.Name, e.inMode(f))
		}
	case obstacle != nil:
		line.Reason = obstacle.Message
		if obstacle.Rule != "" {
			r.Add(e.Name, e.inMode(obstacle.Finding))
		}
		if !e.Optional && r.Reason == "" {
			r.Reason, r.Next = obstacle.Message, obstacle.Fix
		}
	default:
		line.Reason = e.Err.Error()
		line.Overtaken = errors.Is(e.Err, ErrOvertaken)
		if !line.Overtaken && r.Reason == "" {
			r.Reason = line.Reason
		}
	}
	if e.Charge != "" && line.Status != report.Failed {
		line.Status, line.Reason = report.Failed, e.Charge
	}
	r.Stages = append(r.Stages, line)
	return line
}

func (e Ending) inMode(f finding.Finding) finding.Finding {
	f.Message = check.InMode(e.StageID, f.Message)
	return f
}

// Seconds is a time as a report gives it.
func Seconds(d time.Duration) float64 { return math.Round(d.Seconds()*100) / 100 }

// SkipRest lists the stages that never began, and puts all in their order. modes are the further install modes.
func SkipRest(r *report.Report, order, modes []string) {
	// Stages may go on past one that is skipped, so it is the last that stopped them.
	reason := "the rehearsal stopped before it"
	for _, s := range r.Stages {
		if s.Status != report.Passed && !s.Overtaken && s.Name != report.StageCleanup {
			reason = "stage " + s.Name + " did not pass"
		}
	}
	skip := func(name, mode string) {
		if !slices.ContainsFunc(r.Stages, func(s report.Stage) bool { return s.Name == name && (mode == "" || s.InstallMode == mode) }) {
			r.Stages = append(r.Stages, report.Stage{Name: name, InstallMode: mode, Status: report.Skipped, Reason: reason})
		}
	}
	for _, name := range order {
		if name != report.StageInstallMode {
			skip(name, "")
			continue
		}
		for _, mode := range modes {
			skip(name, mode)
		}
	}
	slices.SortStableFunc(r.Stages, func(a, b report.Stage) int { return slices.Index(order, a.Name) - slices.Index(order, b.Name) })
}
