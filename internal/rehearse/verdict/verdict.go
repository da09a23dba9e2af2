// Package verdict turns the results of stages into a report. Like package check it has no cluster and
// no clock: a saved record gives the verdict that its run gave.
package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// Judge adds recorded stages to a report, one at a time and in the report's order.
type Judge struct {
	Report *report.Report
	// OperandImages are those of the new release's operands that were simulated.
	OperandImages []string

	plan    *plan.Plan
	cluster record.Cluster
	began   time.Time

	// histories has what each stage hands on, and told what the report has said so far.
	histories map[record.StageID]check.History
	told      check.Told
	heldUp    map[string][]check.HeldUp
	// unproven is why the verdict is incomplete even if every stage that ran has passed.
	unproven *finding.Finding
	// hasSettled is set once the new release's samples have.
	hasSettled bool
	// derivedImages are those that only derived objects asked for.
	derivedImages []string
	// activity has the last state of each lane, and operators the name that each release's pods have there.
	activity  map[int]*record.Activity
	operators map[string]string
}

// NewJudge starts from a copy of a report, which has the stages before the trials. began is when the rehearsal did.
func NewJudge(r *report.Report, p *plan.Plan, cluster record.Cluster, began time.Time) *Judge {
	j := &Judge{
		Report: r.Clone(), plan: p, cluster: cluster, began: began,
		histories: map[record.StageID]check.History{}, heldUp: map[string][]check.HeldUp{},
		activity: map[int]*record.Activity{}, operators: map[string]string{},
	}
	j.Report.Skipped = append(j.Report.Skipped, check.Skipped(cluster)...)
	return j
}

// Add judges the next stage, and returns its line in the report with all that was found.
func (j *Judge) Add(stage *record.Stage) (report.Stage, check.Result) {
	c := check.Case{Plan: j.plan, Cluster: j.cluster, Stage: stage, Past: j.histories[stage.After]}
	c.Past.Told = j.told
	result := c.Judge()
	if c.IsAdvisory() && finding.Errors(j.Report.Findings) != nil {
		result.Findings = nil // they would only repeat an error of the usual upgrade
	}
	j.histories[stage.StageID], j.told = result.History, result.History.Told
	j.keep(stage, result)
	j.describeUpgrade(stage, result)

	ending := Ending{
		StageID: stage.StageID, Began: stage.Began.Sub(j.began), Took: stage.Ended.Sub(stage.Began), Err: result.Err,
		Earlier: c.IsEarlier(),
		// The next release gets its own chance at samples that an earlier one left blocked.
		Optional: c.IsAdvisory() || result.Next == check.NextStage && (c.IsOptional() || stage.Name == report.StageSamples),
		Charge:   j.charge(stage.Name, result.Findings),
	}
	for _, h := range result.HeldUp {
		j.noteHeldUp(stage.Name, h)
	}
	line := ending.AddTo(j.Report)
	if result.Next == check.NextTrial && !c.IsAdvisory() {
		j.Report.Reason = fmt.Sprintf("the upgrade could not be tried, because the earlier release v%s has a fault of its own", stage.Version)
		j.Report.Next = "pass a release that works to --from"
		if older := j.plan.TagBefore(stage.Version); older != "" {
			j.Report.Next += ", such as " + older
		}
		j.Report.Next += "; if this one does work for its users, supply what the warning about it names"
	}
	return line, result
}

// charge adds the findings that did not stop a stage. It returns the message of a new error among them, which fails the stage.
func (j *Judge) charge(stage string, findings []finding.Finding) (message string) {
	for _, f := range findings {
		f = Accepted(j.plan, f)
		isKnown := slices.ContainsFunc(j.Report.Findings, func(o finding.Finding) bool { return o.Message == f.Message })
		if f.Severity == finding.Error && !isKnown {
			message = f.Message
		}
		j.Report.Add(stage, f)
	}
	return message
}

// keep takes in what a stage has shown beside its findings.
func (j *Judge) keep(stage *record.Stage, result check.Result) {
	r := j.Report
	r.Samples = append(r.Samples, result.Samples...)
	for _, skipped := range result.Skipped {
		if !slices.ContainsFunc(r.Skipped, func(c report.Check) bool { return c.Check == skipped.Check }) {
			r.Skipped = append(r.Skipped, skipped)
		}
	}
	r.Count(result.Reconciles)
	permissions := &r.Details.Permissions
	permissions.Used = slices.Concat(permissions.Used, result.Used)
	permissions.Missing = slices.Concat(permissions.Missing, result.Missing)

	j.hasSettled = j.hasSettled || result.Reconciles != nil
	j.unproven = cmp.Or(result.Unproven, j.unproven)
	j.OperandImages = append(j.OperandImages, result.OperandImages...)
	j.derivedImages = append(j.derivedImages, result.DerivedImages...)
	j.operators[stage.Version] = stage.Operator
	if c := result.Campaign; c != nil {
		r.Deep = &report.Deep{Seed: c.Seed, Ran: c.Ran, Planned: c.Planned, Resumed: c.Resumed, MedianSeconds: Seconds(c.Median), Failures: c.Failures, IgnoredFields: c.IgnoredFields}
	} else if n := len(stage.Windows); n > 0 { // a campaign forgets all that came before it
		j.activity[stage.Lane] = stage.Windows[n-1].Activity
	}
}

// Finish adds what only all the stages together show.
func (j *Judge) Finish() {
	r := j.Report
	if j.hasSettled && len(r.Controllers) == 0 {
		r.Skipped = append(r.Skipped, report.Check{
			Check: "reconcile-results",
			Reason: "the manager serves no metrics of controller-runtime that can be read, so a reconcile that fails is seen only in its log, " +
				"and one that never returns is not seen; what it writes shows only that it ran",
		})
	}
	if j.unproven != nil && r.Reason == "" {
		r.Reason, r.Next = j.unproven.Message, j.unproven.Fix
	}
	for _, all := range j.activity {
		r.Simulated = slices.Concat(r.Simulated, all.Simulated())
	}
	slices.Sort(r.Simulated)
	r.Simulated = slices.DeleteFunc(slices.Compact(r.Simulated), func(image string) bool { return slices.Contains(j.derivedImages, image) })
	if r.Simulated == nil {
		r.Simulated = []string{}
	}
	j.describeRuns()
}
