package rehearse

import (
	"context"
	"fmt"
	"slices"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/rehearse/supply"
	"github.com/slipway-dev/slipway/internal/rehearse/words"
)

// rerun asks for sandboxes that have further APIs. Only a run can tell that an operator needs one which its files merely allow it to use.
type rerun struct{ needs []supply.Need }

func (*rerun) Error() string { return "the sandbox lacks an API that it can supply" }

// maxSupplied bounds the runs of an operator that misses one API after another.
const maxSupplied = 8

// symptom is something that holds the operator up.
type symptom struct {
	summary string
	// said is what the operator says about it, and lacks the API that it asked for in vain, if any.
	said  string
	lacks words.API
}

// symptoms returns what held up a stage. Of a release that others came before, only a missing API counts.
func (r *rehearsal) symptoms(sofar *report.Report, stage *record.Stage, result check.Result, op record.Operator) (all []symptom) {
	if obstacle := check.ObstacleIn(result.Err); obstacle != nil && obstacle.Cause.Kind == finding.MissingAPI {
		return []symptom{{summary: obstacle.Message, lacks: words.APIOf(obstacle.Cause.Needs)}}
	}
	if r.plan.Release(stage.Version) != r.plan.Releases[0] || stage.NoManager {
		return nil
	}
	if faults := finding.From(result.Err); faults != nil {
		if !slices.Contains([]finding.Rule{finding.Crash, finding.Panic, finding.NotReady, finding.NotReconciled}, faults[0].Rule) {
			return nil
		}
		all = append(all, symptom{summary: faults[0].Message, said: check.Complaints(op)})
	}
	for _, s := range sofar.Samples {
		if s.Outcome == report.Reconciled {
			continue
		}
		lacks, _ := words.UnmatchedAPI(s.Cause.Quote)
		if lacks.Kind == s.Kind { // it is the sample that names the API, and not the operator
			lacks = words.API{}
		}
		all = append(all, symptom{summary: fmt.Sprintf("%s %s is %s: %s", s.Kind, s.Name, s.Outcome, s.Detail), said: s.Cause.Quote, lacks: lacks})
	}
	return all
}

// rerunFor returns a rerun if a stage was held up, and an API that can be supplied may be why. sofar is the report up to that stage.
func (r *rehearsal) rerunFor(ctx context.Context, sofar *report.Report, stage *record.Stage, result check.Result) *rerun {
	if r.shared() || len(r.supplies.apis) >= maxSupplied || stage.Aborted != "" || stage.Name == report.StageSuite || result.Campaign != nil || (check.Case{Stage: stage}).IsAdvisory() {
		return nil
	}
	last := stage.Windows[len(stage.Windows)-1]
	op := last.Activity.Operator(stage.Operator, last.Since)
	next := &rerun{}
	add := func(need supply.Need, s symptom) {
		need.Why = "in a run without it, " + s.summary
		if r.canSupply(need.API) && !slices.ContainsFunc(next.needs, func(other supply.Need) bool { return other.API == need.API }) {
			next.needs = append(next.needs, need)
		}
	}
	// What the operator says of its trouble narrows the choice. If it says nothing, all that it may use is tried.
	isSilent := progressOf(sofar) < 2 && check.Tail(op) == ""
	release := r.plan.Release(stage.Version)
	for _, s := range r.symptoms(sofar, stage, result, op) {
		if known, ok := supply.OfGroup(s.lacks.Group); ok && !r.supplies.apis.Has(known) {
			add(supply.Need{API: known}, s)
		} else if need, ok := r.foreignAPI(ctx, release, s.lacks); ok {
			add(need, s)
		}
		for _, api := range supply.Granted(release.Bundle) {
			if isSilent || api.MentionedIn(s.said) {
				add(supply.Need{API: api}, s)
			}
		}
	}
	if len(next.needs) == 0 {
		return nil
	}
	return next
}

// foreignAPI returns a stand-in for an API of another project.
func (r *rehearsal) foreignAPI(ctx context.Context, release *plan.Release, api words.API) (supply.Need, bool) {
	if api.Group == "" || slices.Contains(r.plan.Groups(), api.Group) {
		return supply.Need{}, false
	}
	if _, isOwn := check.UnshippedCRD(release, api); isOwn {
		return supply.Need{}, false
	}
	var packages []string
	if release.HasSource() {
		packages, _ = r.Builder.Packages(ctx, release.Manager) // without them, the kind that it asked for may still be known
	}
	return supply.Foreign(api.GroupVersionKind, packages, release.Bundle)
}

// progressOf measures how far the first release has come: 1 once it runs, and 1 more for each sample that it has reconciled.
func progressOf(r *report.Report) (n int) {
	for _, s := range r.Stages {
		if s.Name == report.StageInstall && s.Status == report.Passed {
			n++
		}
	}
	for _, s := range r.Samples {
		if s.Stage == report.StageSamples && s.Outcome == report.Reconciled {
			n++
		}
	}
	return n
}

// warnOfDiscoveries warns of each API that a rerun supplied and that the bundle does not declare, if the operator then got further.
func (r *rehearsal) warnOfDiscoveries() {
	if progressOf(r.report) <= r.record.ProgressWithout {
		return
	}
	for _, discovery := range r.record.Discovered {
		f, undeclared := r.undeclaredNeed(supply.Need{API: discovery.API, Why: discovery.Why})
		isForeseen := slices.ContainsFunc(r.foreseen, func(other finding.Finding) bool { return other.Rule == f.Rule && other.Object == f.Object })
		if undeclared && !isForeseen {
			r.report.Add(report.StageProject, f)
		}
	}
}
