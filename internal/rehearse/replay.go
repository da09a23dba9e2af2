package rehearse

import (
	"fmt"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/rehearse/supply"
	"github.com/slipway-dev/slipway/internal/rehearse/verdict"
)

// replay judges a saved record in place of a run. The project has to be the one that the record was made of.
func (r *rehearsal) replay() error {
	saved, err := record.Load(r.Replay)
	if err != nil {
		return err
	}
	for _, stage := range saved.Stages {
		if r.plan.Release(stage.Version) == nil {
			return fmt.Errorf("%s is the record of another plan, which has version %s", r.Replay, stage.Version)
		}
	}
	r.record = *saved
	r.report.Add(report.StageProject, finding.New(finding.Info, finding.Simulated, "nothing was built or run: the stages are judged from a record").
		At(finding.Position{File: r.Replay}))
	for _, discovery := range saved.Discovered {
		r.supply(supply.Need{API: discovery.API, Why: discovery.Why})
	}
	// A record is saved only of a run that got past these.
	for _, name := range []string{report.StageBuild, report.StageSandbox} {
		verdict.Ending{StageID: record.StageID{Name: name}}.AddTo(r.report)
	}
	judge := verdict.NewJudge(r.report, r.plan, saved.Cluster, saved.Began)
	for _, stage := range saved.Stages {
		judge.Add(stage)
	}
	r.adopt(judge)
	return nil
}
