package check

import (
	"fmt"
	"time"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// Case is one stage, with all that it is judged by.
type Case struct {
	Plan    *plan.Plan
	Cluster record.Cluster
	Stage   *record.Stage
	// Past is what the stages before it have shown.
	Past History
}

// Input is one window of a case. It is what a check gets.
type Input struct {
	Case
	Window record.Window
	// Release is the stage's, and Settings are the plan's.
	Release  *plan.Release
	Settings *plan.Settings
	// All is the whole cluster's activity, and Subject the operator's own part of it.
	All *record.Activity
	Subject
	// Round has the samples' outcomes, once they have settled.
	Round []Outcome
}

// At returns the input for a window.
func (c Case) At(w record.Window) Input {
	r := c.Plan.Release(c.Stage.Version)
	op := w.Activity.Operator(c.Stage.Operator, w.Since)
	if c.is(report.StageSuite) {
		op = withoutRevoked(op)
	}
	return Input{
		Case: c, Window: w, Release: r, Settings: c.Plan.Settings, All: w.Activity,
		Subject: Subject{
			Operator: op,
			Rules:    r.RulesAt, LeaderRules: r.LeaderRulesAt, HasWrittenRules: r.Chart != nil || !r.HasSource(),
			Locate: r.Locate, InSource: r.InSource,
		},
	}
}

// IsEarlier reports whether the stage's release is not the one under test.
func (c Case) IsEarlier() bool { return c.Plan.IsEarlier(c.Plan.Release(c.Stage.Version)) }

func (c Case) is(stage string) bool { return c.Stage.Name == stage }

func (c Case) isAudited() bool { return c.Cluster.Signals.Has(record.Audit) }

// Written returns a sample as its release's files have it, under the name that it has in the cluster.
func (c Case) Written(s record.Sample) manifest.Object {
	o := c.Plan.Release(s.Version).Samples[s.Index].Copy()
	o.SetNamespace(s.Namespace)
	o.SetName(s.Name)
	return o
}

// objectOf names an object as a finding does.
func objectOf(o manifest.Object) finding.Object {
	kind := o.GroupVersionKind()
	return finding.Object{Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Namespace: o.GetNamespace(), Name: o.GetName()}
}

// InMode says in which install mode or with which values something happened, if it did not with the first.
func InMode(stage record.StageID, message string) string {
	switch stage.Name {
	case report.StageInstallMode:
		return "in install mode " + stage.Mode + ", " + message
	case report.StageValues:
		return "with " + stage.Mode + ", " + message
	}
	return message
}

// after states how long was waited, for a message.
func after(d time.Duration) string { return fmt.Sprintf("after %s", d.Round(time.Second)) }
