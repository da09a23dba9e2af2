package deep

import (
	"context"
	"maps"
	"slices"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/sandbox/apiproxy"
)

// This file plans the trials in which something goes wrong: with a request, a watch, an operand or an upgrade.

// trialJob returns one for a trial whose reference has ended as want. With nil, it runs the reference first.
func (s *subject) trialJob(rank int, t Trial, want *Outcome) *job {
	t.Resource = s.resource
	j := newJob(rank, t, func(ctx context.Context, w work) error {
		if want == nil {
			reference, err := s.run(ctx, w, t.Reference...)
			if err != nil {
				return err
			}
			want = &reference[len(reference)-1]
		}
		got, err := s.run(ctx, w, t.Steps...)
		if err != nil {
			return err
		}
		return s.compare(ctx, w, t, *want, got[len(got)-1])
	})
	j.trial = &t
	return j
}

// withFault returns a trial in which a fault strikes during the last of some steps.
func withFault(rule finding.Rule, steps []Step, fault apiproxy.Fault) Trial {
	t := Trial{Rule: rule, Steps: slices.Clone(steps), Reference: steps}
	t.Steps[len(steps)-1].Fault = fault
	return t
}

// faultJobs returns one for each fault at each write of the last of some steps, and one in which the operator's cache lags behind those writes.
func (s *subject) faultJobs(rank int, steps []Step, want Outcome) (jobs []*job) {
	if want.deletes() { // a crash between a deletion and what follows is the likeliest to do harm
		rank--
	}
	points := want.points()
	for _, point := range points {
		jobs = append(jobs, s.trialJob(rank+rankOfCrash, withFault(finding.CrashSafety, steps, apiproxy.Fault{Kind: apiproxy.Crash, Write: point}), &want))
		for _, kind := range []apiproxy.FaultKind{apiproxy.ServerError, apiproxy.Timeout, apiproxy.Conflict} {
			if kind != apiproxy.Conflict || point.Verb == "update" || point.Verb == "patch" {
				jobs = append(jobs, s.trialJob(rank+rankOfRetry, withFault(finding.Retry, steps, apiproxy.Fault{Kind: kind, Write: point}), &want))
			}
		}
	}
	if slices.ContainsFunc(want.Writes, record.Request.IsCreation) {
		jobs = append(jobs, s.trialJob(rank+rankOfStaleRead, withFault(finding.StaleRead, steps, apiproxy.Fault{Kind: apiproxy.Delay}), &want))
	}
	return jobs
}

// hasNewWrites reports whether no other change of the sample has led to the same writes, so that faults at them could show something new.
func (s *subject) hasNewWrites(o Outcome) (isNew bool) {
	key := s.key() + asJSON(o.points())
	s.campaign.update(func() { isNew, s.campaign.Faulted[key] = !s.campaign.Faulted[key], true })
	return isNew
}

// rewindJobs returns those in which the operator is shown the second of some steps again. Only a deletion can do harm that it does not mend by itself.
func (s *subject) rewindJobs(steps []Step, want Outcome) (jobs []*job) {
	for _, onlyOwnKinds := range []bool{false, true} {
		again := append(slices.Clone(steps), Step{Do: Rewind, Name: s.create.Name, To: 1, OnlyOwnKinds: onlyOwnKinds})
		jobs = append(jobs, s.trialJob(rankOfStaleRead, Trial{Rule: finding.StaleRead, Steps: again, Reference: steps}, &want))
	}
	return jobs
}

// mergeJob returns one in which the operator hears of the second and the third of three steps as one.
func (s *subject) mergeJob(steps []Step, want Outcome) *job {
	merged := slices.Clone(steps)
	merged[1].Unseen = true
	return s.trialJob(rankOfStaleRead, Trial{Rule: finding.StaleRead, Steps: merged, Reference: steps}, &want)
}

// driftJobs returns those in which an operand is deleted or edited. What holds data or credentials could not be made again as it was.
func (s *subject) driftJobs() (jobs []*job) {
	operands := byID(s.base)
	for _, id := range slices.SortedFunc(maps.Keys(operands), ID.compare) {
		o := operands[id][0]
		if !o.Made || o.isMeantToStay() || o.Is(record.Secrets, "namespaces", record.CRDs) || len(operands[id]) > 1 {
			continue
		}
		for _, action := range []Action{Remove, Tamper} {
			if action == Remove || Tampering(o.Item) != "" {
				steps := []Step{s.create, {Do: action, Name: s.create.Name, Operand: id}}
				jobs = append(jobs, s.trialJob(rankOfDrift, Trial{Rule: finding.Drift, Steps: steps, Reference: steps[:1]}, &s.base))
			}
		}
	}
	return jobs
}

// maxUpgradePoints bounds the crashes during one upgrade, since each takes two installs.
const maxUpgradePoints = 6

// upgradeJob returns one for a sample of the earlier release. It kills the new manager after each write with which that takes the sample over.
func (s *subject) upgradeJob(from string) *job {
	steps := []Step{s.create, {Do: Upgrade, Name: s.create.Name}}
	s.pace, s.from = Patient, from
	return newJob(rankOfUpgrade, []any{Upgrade, s.resource, s.create}, func(ctx context.Context, w work) error {
		undisturbed, err := s.run(ctx, w, steps...)
		if refusal := lastRefusal(undisturbed); refusal != "" {
			s.campaign.passOver("the upgrade with "+s.String(), refusal)
		}
		if err != nil {
			return err
		}
		want := undisturbed[1]
		points := want.points()
		if len(points) < 2 { // after its only write, there is nothing to cut short
			return nil
		}
		for _, point := range points[:min(len(points)-1, maxUpgradePoints)] {
			t := withFault(finding.CrashSafety, steps, apiproxy.Fault{Kind: apiproxy.Crash, Write: point})
			got, err := s.run(ctx, w, t.Steps...)
			if err == nil {
				err = s.compare(ctx, w, t, want, got[1])
			}
			if err != nil || s.campaign.isOutOfTime() {
				return err
			}
		}
		return nil
	})
}

func lastRefusal(all []Outcome) string {
	if len(all) == 0 {
		return ""
	}
	return all[len(all)-1].Refused
}
