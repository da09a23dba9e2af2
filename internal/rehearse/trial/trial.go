// Package trial drives a cluster and writes down what happens there. A Trial is a list of stages, and
// a stage is a list of steps. Trials share nothing but what one stage learns from another, so they can
// run side by side, each in a Session on a cluster of its own.
//
// A step never decides whose fault anything is. It asks package check whether more waiting could
// change the outcome, and adds a window to the record.
package trial

import (
	"context"
	"fmt"
	"sync"

	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// Trial is a story from a user's life. It begins on a cluster without the operator.
type Trial []*Stage

// step is one thing that a stage does. An error ends the stage.
type step func(*Session, context.Context) error

// Stage is a part of a trial that the report names.
type Stage struct {
	record.StageID
	Title string
	// Began closes when it starts to run, and Done once it has ended or is known never to run.
	Began, Done chan struct{}
	// Record is set when Done closes, if it ran.
	Record *record.Stage

	steps []step
	// after is the stage whose results it is held to.
	after *Stage
	// Once it is done, history is what it hands on, which is the result of the stage source.
	history check.History
	source  record.StageID

	mu     sync.Mutex
	detail string
}

// HasBegun reports whether Began is closed.
func (s *Stage) HasBegun() bool { return isClosed(s.Began) }

// IsDone reports whether Done is closed.
func (s *Stage) IsDone() bool { return isClosed(s.Done) }

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Detail says what the stage is waiting for.
func (s *Stage) Detail() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.detail
}

func (s *Stage) setDetail(detail string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.detail = detail
}

// Of returns the trials of a plan, in the order of the report.
func Of(p *plan.Plan) (trials []Trial) {
	var samples *Stage
	if !p.Settings.OnlyDeep {
		trials = usual(p)
		samples = trials[0][1]
	}
	for lane := range p.Settings.DeepLanes {
		title := "Running the deep trials"
		if lane > 0 {
			title += fmt.Sprint(" in lane ", lane+1)
		}
		id := record.StageID{Name: report.StageDeep, Version: p.Newest().Version.String(), Mode: p.Settings.Modes[0]}
		trials = append(trials, Trial{newStage(id, title, samples, (*Session).clear, (*Session).install, (*Session).explore)})
	}
	return trials
}

func newStage(id record.StageID, title string, after *Stage, steps ...step) *Stage {
	return &Stage{StageID: id, Title: title, after: after, steps: steps, Began: make(chan struct{}), Done: make(chan struct{})}
}

// usual returns those that are not deep.
func usual(p *plan.Plan) []Trial {
	first, newest, mode := p.Releases[0], p.Newest(), p.Settings.Modes[0]
	stage := func(name string, r *plan.Release, title string, after *Stage, steps ...step) *Stage {
		return newStage(record.StageID{Name: name, Version: r.Version.String(), Mode: mode}, title, after, steps...)
	}

	// Someone who has run the oldest release follows each upgrade, and then uninstalls.
	title := "Installing " + first.String()
	if first.Source != "" && first.Source != first.String() && !p.SameSource {
		title += " from " + first.Source
	}
	install := stage(report.StageInstall, first, title, nil,
		(*Session).clear, (*Session).install, (*Session).observe)
	if p.Settings.Suite != nil {
		tested := Trial{install}
		for _, next := range p.Releases[1:] {
			tested = append(tested, stage(report.StageUpgrade, next, "Upgrading to "+next.String(), tested[len(tested)-1], (*Session).upgradeAlone))
		}
		return []Trial{append(tested, stage(report.StageSuite, newest, "Running the tests", tested[len(tested)-1],
			(*Session).warmUp, (*Session).runSuite, (*Session).observe))}
	}
	samples := stage(report.StageSamples, first, "Creating the samples", install,
		(*Session).tryFirstRound, (*Session).observe)
	upgrades := Trial{install, samples}
	for _, next := range p.Releases[1:] {
		upgrades = append(upgrades, stage(report.StageUpgrade, next, "Upgrading to "+next.String(), upgrades[len(upgrades)-1],
			(*Session).upgrade, (*Session).assert, (*Session).observe))
	}
	if p.Via == plan.Helm {
		upgrades = append(upgrades, stage(report.StageSameChart, newest, "Upgrading to the same chart", upgrades[len(upgrades)-1],
			(*Session).reapply))
	}
	upgrades = append(upgrades, stage(report.StageUninstall, newest, "Deleting the samples and uninstalling", upgrades[len(upgrades)-1],
		(*Session).deleteSamples, (*Session).observe, (*Session).uninstall))

	if p.Settings.OnlyUpgrade {
		return []Trial{upgrades}
	}

	// A new user installs the new release. It is held to what the oldest one did with its samples.
	fresh := stage(report.StageFreshInstall, newest, "Installing "+newest.String()+" on its own", samples,
		(*Session).clear, (*Session).install, (*Session).tryEachRound, (*Session).tryConversions, (*Session).observe, (*Session).tryDerived, (*Session).tryEviction)
	trials := []Trial{upgrades, {fresh}}

	// Other users choose other install modes.
	for _, mode = range p.Settings.Modes[1:] {
		trials = append(trials, Trial{stage(report.StageInstallMode, newest, "Installing it in mode "+mode, fresh,
			(*Session).clear, (*Session).install, (*Session).tryProvenRound, (*Session).observe)})
	}
	if p.Via != plan.Helm || p.Settings.EndsWithFreshInstall {
		return trials
	}

	// Other users give the chart other values.
	for _, variant := range newest.Chart.Variants {
		mode = variant.Name
		trials = append(trials, Trial{stage(report.StageValues, newest, "Installing it with "+variant.Name, fresh,
			(*Session).clear, (*Session).install, (*Session).calm, (*Session).observe)})
	}
	if p.SameSource {
		return trials
	}

	// Someone upgrades with the old release's values, regrets it, and rolls back.
	previous := p.Before(newest)
	mode = ""
	regret := Trial{stage(report.StageReinstall, previous, "Installing "+previous.String()+" again", samples,
		(*Session).clear, (*Session).install, (*Session).createSamples)}
	if newest.Chart.Unreusable == nil { // which the files have shown
		regret = append(regret, stage(report.StageReuseValues, newest, "Upgrading to "+newest.String()+" with --reuse-values", regret[0],
			(*Session).switchTo))
	}
	regret = append(regret, stage(report.StageRollback, previous, "Rolling back to "+previous.String(), regret[len(regret)-1],
		(*Session).reachNewest, (*Session).switchTo))
	return append(trials, regret)
}

// skipRest marks the stages of a trial that have not run as done. Each hands on what the one before it did.
func (t Trial) skipRest() {
	for i, stage := range t {
		if stage.IsDone() {
			continue
		}
		if i > 0 {
			stage.history, stage.source = t[i-1].history, t[i-1].source
		}
		close(stage.Done)
	}
}
