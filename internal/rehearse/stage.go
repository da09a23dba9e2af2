package rehearse

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/finding/redact"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// The stages.
const (
	stageProject      = "project"
	stageBuild        = "build"
	stageSandbox      = "sandbox"
	stageCluster      = "cluster"
	stageInstall      = "install"
	stageSamples      = "samples"
	stageUpgrade      = "upgrade"
	stageUninstall    = "uninstall"
	stageFreshInstall = "fresh-install"
	stageInstallMode  = "install-mode"
	stageCleanup      = "cleanup"
)

func (r *rehearsal) stageOrder() []string {
	inCluster := []string{stageInstall, stageSamples, stageUpgrade, stageUninstall, stageFreshInstall, stageInstallMode}
	if r.Static {
		return []string{stageProject}
	} else if r.shared() {
		return slices.Concat([]string{stageProject, stageCluster, stageBuild}, inCluster, []string{stageCleanup})
	}
	return slices.Concat([]string{stageProject, stageBuild, stageSandbox}, inCluster)
}

// step is one run of a stage.
type step struct {
	name, title, mode string
	release           *plan.Release
	// earlier is set when the release is not the one under test, whose verdict its faults do not decide.
	earlier bool
	// optional is set when the verdict can be a pass though this step could not be tried.
	optional bool
}

// excuses reports whether err is a fault of an earlier release. A mistake in slipway.yaml never is.
func (s step) excuses(err error) bool {
	faults := finding.From(err)
	return s.earlier && faults != nil && faults[0].Rule != finding.Config
}

// excuse returns an earlier release's fault as a warning.
func (s step) excuse(f finding.Finding) finding.Finding {
	f.Severity, f.Earlier, f.Message = finding.Warning, true, "in the earlier release "+s.release.String()+", "+f.Message
	return f
}

// qualify says in which mode something happened, if it did not in the first.
func (s step) qualify(message string) string {
	if s.name == stageInstallMode {
		return "in install mode " + s.mode + ", " + message
	}
	return message
}

// errStopped ends a stage that ran beside one which failed.
var errStopped = errors.New("another stage had failed")

// hindrance is why a stage could not try what it is for, through no fault of the release.
type hindrance struct {
	finding.Finding
	// passable is set when later stages can still run.
	passable bool
	// lacks is the API for want of which the operator stops, if that is the cause.
	lacks check.API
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

	if isHindered && s.optional && ctx.Err() == nil {
		hindered.passable = true
	}

	result := report.Stage{Name: s.name, InstallMode: s.mode, Status: report.Skipped, Seconds: secondsSince(began), Began: seconds(began.Sub(r.began))}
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
			r.report.Add(s.name, s.excuse(f))
		}
	case faults != nil:
		for i := range faults {
			faults[i].Message = s.qualify(faults[i].Message)
		}
		result.Status, result.Reason = report.Failed, faults[0].Message
		r.report.Add(s.name, faults...)
	default:
		result.Reason = err.Error()
		if isHindered && hindered.Rule != "" {
			f := hindered.Finding
			f.Message = s.qualify(f.Message)
			r.report.Add(s.name, f)
		}
		// The next release gets its own chance at samples that an earlier one left blocked.
		if excused := errors.Is(err, errStopped) || isHindered && hindered.passable && (s.name == stageSamples || s.optional); !excused && r.report.Reason == "" {
			r.report.Reason = result.Reason
			if isHindered {
				r.report.Next = hindered.Fix
			}
		}
	}
	if r.charged != "" {
		if result.Status != report.Failed {
			result.Status, result.Reason = report.Failed, r.charged
		}
		r.charged = ""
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
		hide := redact.New(r.secrets())
		result.Reason, detail = hide(result.Reason), hide(detail)
		r.Progress(Event{Stage: result, Title: s.title, Detail: detail, Kubeconfig: r.kubeconfig})
	}
}

// skipRest lists the stages that never began, and puts all in their order.
func (r *rehearsal) skipRest() {
	stages, order := r.report.Stages, r.stageOrder()
	reason := "the rehearsal stopped before it"
	// Stages may go on past one that is skipped, so it is the last that stopped them.
	for _, s := range stages {
		if s.Status != report.Passed && s.Reason != errStopped.Error() && s.Name != stageCleanup {
			reason = "stage " + s.Name + " did not pass"
		}
	}
	skip := func(name, mode string) {
		if !slices.ContainsFunc(stages, func(s report.Stage) bool { return s.Name == name && (mode == "" || s.InstallMode == mode) }) {
			stages = append(stages, report.Stage{Name: name, InstallMode: mode, Status: report.Skipped, Reason: reason})
		}
	}
	for _, name := range order {
		if name != stageInstallMode {
			skip(name, "")
		} else if r.setup != nil {
			for _, mode := range r.setup.modes[1:] {
				skip(name, mode)
			}
		}
	}
	slices.SortStableFunc(stages, func(a, b report.Stage) int { return slices.Index(order, a.Name) - slices.Index(order, b.Name) })
	r.report.Stages = stages
}
