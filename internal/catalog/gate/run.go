package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/finding/progress"
	"github.com/slipway-dev/slipway/internal/rehearse"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// runEdges takes each edge whose files show no fault through OLM, in a sandbox that they share.
func runEdges(ctx context.Context, o rehearse.Options, checks []*packageCheck, shown progress.Reporter) (err error) {
	var series rehearse.Series
	defer func() { err = errors.Join(err, series.Close()) }()
	for _, c := range checks {
		c.report.Static = false
		for _, e := range c.edges {
			stage := report.Stage{Name: report.StageUpgrade, Version: e.to.Version.String(), From: e.from.Version.String(), Via: "olm", Status: report.Skipped}
			switch {
			case c.broken[e.from] || c.broken[e.to] || c.brokenEdges[e]:
				stage.Reason = "the files show an error, or are for an older Kubernetes"
			case e.to.Version.LTE(e.from.Version):
				stage.Reason = "it does not lead to a higher version"
			default:
				o.Dir, o.BundleSource, o.From, o.IsJoined = c.dir, e.to.Dir, []string{e.from.Dir}, true
				_ = shown.Do(fmt.Sprintf("%s → %s", e.from.Name, e.to.Name), func(func(string)) error {
					c.take(e, &stage, series.Upgrade(ctx, o), o.Online)
					ended := &progress.Ended{Failed: stage.Status == report.Failed, Took: time.Duration(stage.Seconds * float64(time.Second))}
					if stage.Status == report.Skipped {
						ended.Skipped = stage.Reason
					}
					return ended
				}) // the stage has the result
			}
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			c.report.Stages = append(c.report.Stages, stage)
		}
	}
	return nil
}

// take adds what the rehearsal of an edge has shown, beyond what its files do.
func (c *packageCheck) take(e edge, stage *report.Stage, result *report.Report, isOnline bool) {
	r := c.report
	stage.Seconds, r.Seconds = result.Seconds, r.Seconds+result.Seconds
	r.Simulated = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Simulated, result.Simulated))))
	r.Isolation = result.Isolation
	for _, f := range result.Findings {
		if f.Severity != finding.Error {
			continue
		}
		f.Stage, f.Message = report.StageUpgrade, fmt.Sprintf("from %s: %s", e.from.Name, f.Message)
		stage.Status, stage.Reason = report.Failed, f.Message
		c.add(e.to, f)
	}
	verdict := result.Verdict
	if !isOnline && result.UpgradedWithoutManager() { // OLM's side is all that was asked for
		verdict = report.Pass
		r.Skipped = []report.Check{{Check: report.OperatorCheck, Reason: "without --online no manager runs, so only OLM's side of each upgrade was tried"}}
	}
	switch verdict {
	case report.Pass:
		stage.Status = report.Passed
		r.Checked.Ran++
	case report.Fail:
		r.Checked.Ran++
	case report.Incomplete:
		stage.Reason = result.Reason
		if r.Reason == "" {
			r.Reason, r.Next = fmt.Sprintf("the upgrade from %s to %s: %s", e.from.Name, e.to.Name, result.Reason), result.Next
		}
	}
}
