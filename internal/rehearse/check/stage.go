package check

import (
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/kubeapi/permission"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// Result is what a stage's windows show.
type Result struct {
	// Err is how the stage ends, if it has no further window. See Obstacle.
	Err error
	// Stopped is set if no further window could change that.
	Stopped bool
	// Next says what may still run after it.
	Next Next

	// Findings are those that did not stop the stage.
	Findings []finding.Finding
	Samples  []report.Sample
	// HeldUp are the warnings about samples. The verdict keeps one for each cause, whatever the stage.
	HeldUp  []HeldUp
	Skipped []report.Check
	// Unproven is set if the verdict cannot be a pass, though the stage may have passed.
	Unproven *finding.Finding

	// Reconciles has each controller's count. It is nil unless the new release's samples have settled.
	Reconciles map[string]int
	// OperandImages are those of the new release's operands that were simulated.
	// DerivedImages are those that only derived objects asked for.
	OperandImages, DerivedImages []string
	// Used and Missing are the permissions that a survey found.
	Used, Missing []permission.Need

	// Campaign is set by a deep stage.
	Campaign *record.Campaign

	// Round has the outcomes of the round of samples that is under way.
	Round []Outcome
	// Regressed are the samples that are worse off than under an earlier release.
	Regressed []types.UID
	// Unprimed is set if an assertion for the time before the upgrade has failed.
	Unprimed bool

	// History is the case's Past, with what this stage adds.
	History History
}

// Next is what may follow a stage.
type Next int

const (
	// NextStage lets the trial go on.
	NextStage Next = iota
	// NextTrial ends a trial that an earlier release cannot get through. The new one is still tried on its own.
	NextTrial
	// Nothing ends the rehearsal.
	Nothing
)

// judgement is a Result in the making.
type judgement struct {
	Result
	// rounds counts those that are over.
	rounds int
}

// Judge reads the windows of a stage in order. The stage need not have ended.
func (c Case) Judge() Result {
	j := &judgement{Result: Result{History: c.Past.clone()}}
	var last Input
	for i, w := range c.Stage.Windows {
		c.Past = j.History
		last = c.At(w)
		last.Round = j.Round
		if i == 0 && c.Stage.NoManager {
			j.noteNoManager(last)
		}
		if j.read(last); j.Stopped {
			break
		}
	}
	if c.Stage.Aborted != "" {
		j.stop(errors.New(c.Stage.Aborted))
	}
	if c.IsAdvisory() && !last.isTimedOut() {
		j.Err = c.asAdvice(j.Err)
	}
	j.Next = c.next(j.Err, last)

	isInstall := c.is(report.StageInstall) || c.is(report.StageUpgrade)
	if isInstall && !j.Stopped && !c.Stage.NoManager {
		j.History.Told.Ran = c.Plan.Release(c.Stage.Version)
	}
	return j.Result
}

// read takes in one window.
func (j *judgement) read(in Input) {
	w := in.Window
	j.note(in, in.runChecks(w.Step))
	switch w.Step {
	case record.Created:
		j.noteRefusals(in)
		j.notePlacement(in)
	case record.Primed:
		j.Unprimed = true
	case record.Compared:
		j.noteRegressed(in)
		j.noteState(in)
	case record.Settled:
		j.Round = in.Outcomes()
		j.noteCounters(in)
		j.noteOperandImages(in)
	case record.Explored:
		j.noteCampaign(in)
	case record.Tested:
		j.noteCounters(in)
	case record.Recounted:
		j.Round = recounted(j.Round, in.Outcomes())
	case record.Dumped:
		j.locateHangs(in)
	case record.Concluded:
		j.conclude(in)
	case record.Derived:
		j.noteDerived(in)
	case record.Surveyed:
		j.Used = append(j.Used, w.Survey.Used...)
		j.Missing = append(j.Missing, w.Survey.Missing...)
	case record.Ran:
		j.noteUnanswered(in)
	case record.Stopped:
		j.stop(in.explainStop())
	}
	// A fault explains itself. Behind an obstacle, what the operator shrugged off may be the clue.
	if j.Stopped && ObstacleIn(j.Err) != nil {
		j.note(in, in.runChecks(record.Ran))
		j.noteUnanswered(in)
	}
}

func (j *judgement) stop(err error) {
	// A webhook that has outlived an uninstall, for want of being declared, also stops a fresh install. That is one cause.
	if faults := finding.From(err); faults != nil && faults[0].Rule == finding.Conversion && j.History.Told.Conversion {
		err = Blocked(finding.Finding{Message: faults[0].Message, Fix: faults[0].Fix})
	}
	j.Err = err
	j.Stopped = true
}

// note adds findings that do not stop the stage.
func (j *judgement) note(in Input, findings []finding.Finding) {
	for _, f := range findings {
		if in.IsAdvisory() {
			if f.Severity == finding.Error && !in.is(report.StageReinstall) {
				j.Findings = append(j.Findings, in.advice(f))
			}
			continue
		}
		switch {
		case f.Rule == finding.DataLoss && f.Object.Kind == "Secret":
			if in.is(report.StageSameChart) && slices.Contains(j.History.Told.LostSecrets, f.Object.Name) {
				continue
			}
			j.History.Told.LostSecrets = append(slices.Clip(j.History.Told.LostSecrets), f.Object.Name)
		case f.Rule == finding.HotLoop:
			j.History.Told.HotLoop = in.Release
		case f.Rule == finding.WatchScope && f.Severity == finding.Error:
			j.History.Told.OutOfScope = true
		case f.Rule == finding.Conversion && f.Severity == finding.Error:
			j.History.Told.Conversion = true
		case f.Rule == finding.DataLoss && f.Cause.Field != "":
			j.History.Told.LostFields = append(slices.Clip(j.History.Told.LostFields), f.Object.Kind+" "+f.Cause.Field)
		case f.Cause.Kind == finding.Doubtful && !in.IsEarlier():
			j.Unproven = &f
		}
		switch {
		case !in.IsEarlier() || f.Severity == finding.Info:
			j.Findings = append(j.Findings, f)
		case f.Severity == finding.Error:
			j.Findings = append(j.Findings, Excuse(in.Stage.Version, f))
		}
	}
}

// noteState keeps the states that later stages are compared with.
func (j *judgement) noteState(in Input) {
	baseline := Baseline{in.Window.State, in.Release}
	switch {
	case in.is(report.StageSamples):
		j.History.Oldest = baseline
	case in.is(report.StageUpgrade) && !in.IsEarlier() && len(j.Regressed) == 0 && finding.Errors(j.Findings) == nil:
		j.History.Told.Upgraded = baseline // after an error, a difference would only repeat that
	}
}

func (j *judgement) noteCounters(in Input) {
	if in.Release != in.Plan.Newest() {
		return
	}
	j.Reconciles = copyOf(j.Reconciles)
	for controller, tally := range in.Window.Settling.Counters {
		j.Reconciles[controller] = max(j.Reconciles[controller], tally.Total())
	}
}

// IsOptional reports whether the verdict can be a pass though the stage could not be tried.
func (c Case) IsOptional() bool {
	return c.is(report.StageInstallMode) && !c.Plan.Settings.NamedModes || c.is(report.StageValues)
}

// next decides what may follow a stage that ended with err, in its last window.
func (c Case) next(err error, last Input) Next {
	obstacle := ObstacleIn(err)
	switch {
	case err == nil:
		return NextStage
	case obstacle != nil && c.is(report.StageReinstall):
		return NextTrial
	case obstacle != nil && (obstacle.Passable || c.IsOptional() && !last.isTimedOut()):
		return NextStage
	case !IsExcused(c.IsEarlier(), err):
		return Nothing
	}
	// The new release may be the cure, so the chain goes on if the earlier one is installed and stays up.
	isInstalled := last.Window.Stop == nil || last.Window.Stop.Installed
	hasFailed := slices.ContainsFunc(last.Runs, func(run record.Run) bool { return run.Exit != nil && run.Exit.ExitCode != 0 })
	if isInstalled && !hasFailed {
		return NextStage
	}
	return NextTrial
}

func (in Input) isTimedOut() bool {
	return in.Window.Stop != nil && in.Window.Stop.Reason == record.TimedOut
}

// noteCampaign takes in what package deep has judged. If that could try no sample, the verdict can be no pass.
func (j *judgement) noteCampaign(in Input) {
	j.Campaign = in.Window.Campaign
	j.Findings = slices.Concat(j.Findings, j.Campaign.Findings, report.IgnoredFields(j.Campaign.IgnoredFields))
	if passedOver := strings.Join(j.Campaign.PassedOver, "; "); passedOver != "" {
		j.Skipped = append(j.Skipped, report.Check{Check: report.StageDeep, Reason: passedOver})
	}
	switch {
	case j.Campaign.Samples == 0 && j.Campaign.IsReplay:
		j.Unproven = &finding.Finding{Message: "the trial's steps can no longer be taken", Fix: "run `slipway rehearse --deep`, which plans its trials anew"}
	case j.Campaign.Samples == 0:
		j.Unproven = &finding.Finding{Message: "the deep trials had no sample to work on", Fix: "give a sample for which the operator makes objects, and what that needs under `prerequisites`"}
	case j.Campaign.Ran == 0 && j.Campaign.Planned > 0:
		j.Unproven = &finding.Finding{Message: "the budget ended before the first deep trial", Fix: "raise --budget"}
	}
}
