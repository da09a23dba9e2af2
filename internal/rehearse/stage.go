package rehearse

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/report"
)

// The stages, in order.
const (
	stageProject      = "project"
	stageBuild        = "build"
	stageSandbox      = "sandbox"
	stageInstall      = "install"
	stageSamples      = "samples"
	stageUpgrade      = "upgrade"
	stageUninstall    = "uninstall"
	stageFreshInstall = "fresh-install"
)

var stageOrder = []string{stageProject, stageBuild, stageSandbox, stageInstall, stageSamples, stageUpgrade, stageUninstall, stageFreshInstall}

// step is one run of a stage.
type step struct {
	name, title string
	release     *release.Release
	// earlier is set when the release is not the one under test, whose verdict its faults do not decide.
	earlier bool
}

// excuses reports whether err is a fault of an earlier release. A mistake in slipway.yaml never is.
func (s step) excuses(err error) bool {
	faults := finding.From(err)
	return s.earlier && faults != nil && faults[0].Rule != finding.Config
}

// errStopped ends a stage that ran beside one which failed.
var errStopped = errors.New("another stage had failed")

// hindrance is why a stage could not try what it is for, through no fault of the release.
type hindrance struct {
	finding.Finding
	// passable is set when later stages can still run.
	passable bool
}

func (h *hindrance) Error() string { return h.Message }

func obstacle(f finding.Finding) error { return &hindrance{Finding: f} }

func fault(findings ...finding.Finding) error { return finding.Invalid(findings) }

// stage runs one step and records how it ended: with nil, a fault, a hindrance, or any other
// error if slipway itself could not go on.
func (r *rehearsal) stage(ctx context.Context, s step, run func(context.Context) error) error {
	r.emit(s, report.Stage{}, "")
	began := time.Now()
	err := run(ctx)
	hindered, isHindered := errors.AsType[*hindrance](err)
	if cause := context.Cause(ctx); err != nil && cause != nil && (!isHindered || !errors.Is(cause, errTimeout)) {
		err, isHindered = cause, false // whatever was seen then says nothing about the operator
	}

	result := report.Stage{Name: s.name, Status: report.Skipped, Seconds: secondsSince(began)}
	if s.release != nil {
		result.Version = s.release.Version.String()
	}
	r.mu.Lock()
	switch faults := finding.From(err); {
	case err == nil:
		result.Status = report.Passed
	case s.excuses(err):
		result.Reason = "the earlier release has a fault: " + faults[0].Message
		for _, f := range faults {
			f.Severity, f.Message = finding.Warning, "in the earlier release "+s.release.String()+", "+f.Message
			r.report.Add(s.name, f)
		}
	case faults != nil:
		result.Status, result.Reason = report.Failed, faults[0].Message
		r.report.Add(s.name, faults...)
	default:
		result.Reason = err.Error()
		if isHindered && hindered.Rule != "" {
			r.report.Add(s.name, hindered.Finding)
		}
		// The next release gets its own chance at samples that an earlier one left blocked.
		if excused := errors.Is(err, errStopped) || isHindered && hindered.passable && s.name == stageSamples; !excused && r.report.Reason == "" {
			r.report.Reason = result.Reason
		}
	}
	r.report.Stages = append(r.report.Stages, result)
	r.mu.Unlock()
	r.emit(s, result, "")
	if isHindered && hindered.passable {
		return nil
	}
	return err
}

func (r *rehearsal) emit(s step, result report.Stage, detail string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if result.Name = s.name; r.Progress != nil {
		r.Progress(Event{Stage: result, Title: s.title, Detail: detail, Kubeconfig: r.kubeconfig})
	}
}

// skipRest lists the stages that never began, and puts all in their order.
func (r *rehearsal) skipRest() {
	stages := r.report.Stages
	reason := "the rehearsal stopped before it"
	if i := slices.IndexFunc(stages, func(s report.Stage) bool { return s.Status != report.Passed && s.Reason != errStopped.Error() }); i >= 0 {
		reason = "stage " + stages[i].Name + " did not pass"
	}
	for _, name := range stageOrder {
		if !slices.ContainsFunc(stages, func(s report.Stage) bool { return s.Name == name }) {
			stages = append(stages, report.Stage{Name: name, Status: report.Skipped, Reason: reason})
		}
	}
	slices.SortStableFunc(stages, func(a, b report.Stage) int {
		return slices.Index(stageOrder, a.Name) - slices.Index(stageOrder, b.Name)
	})
	r.report.Stages = stages
}
