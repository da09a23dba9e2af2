package trial

import (
	"context"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// This file measures how each sample's last reconcile ended, by controller-runtime's counters.
//
// They count by controller, not by object, and do not say which came last. Mostly that is no matter, since
// nothing has failed or nothing has succeeded. Otherwise the samples are nudged, to count one reconcile of
// each apart. An operator that ignores the nudge is restarted, and then counts afresh from a settled state.

// results has the last reconcile of each of some samples.
type results map[*sample]record.LastReconcile

func (all results) has(r record.Result) bool {
	for _, last := range all {
		if last.Result == r {
			return true
		}
	}
	return false
}

// kindCount is the last measurement of one kind's samples, and the counts at that time.
type kindCount struct {
	tally   record.Tally
	results results
	// first is the earliest count, which was taken at began.
	first record.Tally
	began time.Time
}

// scrape adds up the counters of the operator's running pods. It returns nil if none has any.
func (s *Session) scrape(ctx context.Context, now check.Input) (total record.Counters) {
	for _, pod := range now.Pods {
		if !slices.ContainsFunc(now.Runs, func(run record.Run) bool { return run.Pod == pod.UID && run.Exit == nil }) {
			continue
		}
		for controller, tally := range s.scraper.Scrape(ctx, pod.Pod) {
			if total == nil {
				total = record.Counters{}
			}
			total[controller] = total[controller].Plus(tally)
		}
	}
	return total
}

// lastReconciles measures each sample by the counters of a window's Settling. It has no entries if there are none.
func (s *Session) lastReconciles(ctx context.Context, now check.Input, e *evidence) results {
	all, counters := results{}, now.Window.Settling.Counters
	if counters == nil {
		return all
	}
	for _, crd := range s.release.CRDs {
		samples := s.samplesOf(crd)
		if len(samples) == 0 {
			continue
		}
		k := kindProbe{Session: s, evidence: e, now: now, crd: crd, samples: samples, baseline: e.baseline}
		if slices.ContainsFunc(samples, func(x *sample) bool { return x.Existed }) {
			k.baseline = nil // it was reconciled before the trial came to create it
		}
		named, unnamed := check.ControllersOf(counters, crd.Spec.Names.Kind, s.kinds())
		if k.controllers = k.active(counters, named); len(k.controllers) == 0 {
			k.controllers, k.guessed = k.active(counters, unnamed), true
		}
		for x, last := range k.measure(ctx, counters) {
			if owned, isStuck := s.stuckOnOwned(now, e, x); isStuck && last.Result == record.Succeeded {
				last = owned
			}
			all[x] = last
		}
	}
	return all
}

func (s *Session) kinds() (kinds []string) {
	for _, crd := range s.release.CRDs {
		kinds = append(kinds, crd.Spec.Names.Kind)
	}
	return kinds
}

func (s *Session) samplesOf(crd plan.CRD) []*sample {
	return slices.DeleteFunc(slices.Clone(s.samples), func(x *sample) bool {
		own, isOwn := s.crdOf(x.object)
		return !isOwn || own.Name != crd.Name
	})
}

// isHung reports whether a reconcile has been under way for longer than any should take.
func (s *Session) isHung(tally record.Tally) bool {
	return tally.Busy > 0 && tally.Longest >= s.settings.Patience/2
}

// stuckOnOwned finds an object of another of the operator's kinds that a sample owns, and whose controller has
// never got through a reconcile. Many operators hand all of a sample's work on to such an object.
func (s *Session) stuckOnOwned(now check.Input, e *evidence, x *sample) (record.LastReconcile, bool) {
	counters, owned := now.Window.Settling.Counters, now.All.Owned(x.UID)
	for _, crd := range s.release.CRDs {
		isOfKind := func(key record.Key) bool { return key.GroupResource == crd.Resource() }
		// Where the kind has samples too, its counts may be theirs.
		if !slices.ContainsFunc(owned, isOfKind) || len(s.samplesOf(crd)) > 0 {
			continue
		}
		last := record.LastReconcile{OwnedKind: crd.Spec.Names.Kind}
		last.Controllers, _ = check.ControllersOf(counters, last.OwnedKind, s.kinds())
		switch tally := counters.Sum(last.Controllers).Since(e.baseline.Sum(last.Controllers)); {
		case tally.Succeeded > 0:
		case s.isHung(tally):
			last.Result = record.Hung
			return last, true
		case tally.Failed > 0:
			last.Result = record.Failed
			return last, true
		}
	}
	return record.LastReconcile{}, false
}

// kindProbe measures the samples of one kind by the controllers that may be theirs.
type kindProbe struct {
	*Session
	evidence    *evidence
	now         check.Input
	crd         plan.CRD
	samples     []*sample
	controllers []string
	// guessed is set when none of those is known to be theirs.
	guessed  bool
	baseline record.Counters
}

// active returns those of some controllers that have begun a reconcile since the baseline.
func (k kindProbe) active(counters record.Counters, controllers []string) []string {
	return slices.DeleteFunc(controllers, func(name string) bool {
		tally := counters[name].Since(k.baseline[name])
		return tally.Total()+tally.Busy == 0
	})
}

func (k kindProbe) tally(counters record.Counters) record.Tally {
	return counters.Sum(k.controllers).Since(k.baseline.Sum(k.controllers))
}

// all gives every sample the same result.
func (k kindProbe) all(r record.Result) results {
	all := results{}
	for _, x := range k.samples {
		all[x] = record.LastReconcile{Result: r, Controllers: k.controllers, Guessed: k.guessed}
	}
	return all
}

func (k kindProbe) measure(ctx context.Context, counters record.Counters) results {
	tally := k.tally(counters)
	switch {
	case k.isHung(tally):
		return k.all(record.Hung)
	case tally.Total() == 0:
		return k.all(record.Uncounted)
	case tally.Failed == 0 && tally.Succeeded >= len(k.samples) && (!k.guessed || k.allWorkedOn()):
		return k.all(record.Succeeded)
	}

	last, known := k.evidence.kinds[k.crd.Name]
	if !known {
		last = kindCount{first: tally, began: time.Now()}
	}
	// More failures change nothing for samples that are known to fail.
	isCurrent := known && last.tally.Succeeded == tally.Succeeded && (last.tally.Failed == tally.Failed || last.results.has(record.Failed))
	if isCurrent && !last.results.has(record.Mixed) {
		return last.results
	}
	var answered bool
	if !isCurrent {
		last.results, answered = k.nudgeEach(ctx)
	}
	if answered {
		last.tally = k.tally(k.evidence.answer) // so that a retry which succeeds a moment later is news
	} else {
		last.tally = k.tally(k.scrape(ctx, k.now))
		last.results = k.byCounts(last)
	}
	k.evidence.kinds[k.crd.Name] = last
	return last.results
}

// allWorkedOn reports whether the operator has written for each of the samples, so that some controller is known to be theirs.
func (k kindProbe) allWorkedOn() bool {
	return !slices.ContainsFunc(k.samples, func(x *sample) bool {
		return k.now.WritesFor(x.Sample, record.Key{GroupResource: k.crd.Resource(), Namespace: x.Namespace, Name: x.Name}) == nil
	})
}

// byCounts measures samples that do not answer a nudge.
func (k kindProbe) byCounts(count kindCount) results {
	tally, lately := count.tally, count.tally.Since(count.first)
	isEnough := tally.Succeeded >= len(k.samples)
	switch {
	case tally.Failed == 0:
		k.guessed = k.guessed || !isEnough // it passes over some of them
		return k.all(record.Succeeded)
	case tally.Succeeded == 0:
		return k.all(record.Failed)
	case !k.evidence.restarted:
		return k.all(record.Mixed)
	case time.Since(count.began) < check.SteadyAfter:
		all := k.all(record.Mixed)
		for x, last := range all {
			last.Unsettled = true
			all[x] = last
		}
		return all
	case lately.Failed == 0 && isEnough: // the failures were of its start, and the retries succeeded
		return k.all(record.Succeeded)
	case len(k.samples) == 1 && lately.Succeeded == 0:
		return k.all(record.Failed)
	}
	return k.all(record.Partly)
}

// nudgeEach has the samples reconciled once more, and counts how that ends. answered is false if that showed nothing.
func (k kindProbe) nudgeEach(ctx context.Context) (all results, answered bool) {
	k.guessed = false // whichever controller answers is theirs
	for range check.NudgeAttempts {
		// One sample's retries must not be taken for another's answer.
		if len(k.samples) > 1 && k.count(ctx, nil).Total() > 0 {
			continue
		}
		began := time.Now()
		answer := k.count(ctx, k.samples)
		// With nothing else to call it again, a reconciler stops at its first success, so any failures came before that.
		hasRetried := answer.Succeeded == len(k.samples) && answer.Deferred == 0 &&
			k.recorder.Snapshot().ChangesSince(began) <= len(k.samples)
		switch {
		case answer.Total() < len(k.samples):
			return nil, false
		case answer.Failed == 0, hasRetried:
			return k.all(record.Succeeded), true
		case answer.Succeeded == 0:
			return k.all(record.Failed), true
		case len(k.samples) == 1:
			continue
		}
		all = results{}
		for _, x := range k.samples {
			alone := k
			alone.samples = []*sample{x}
			one, answered := alone.nudgeEach(ctx)
			if !answered {
				return nil, false
			}
			all[x] = one[x]
		}
		return all, true
	}
	return nil, false
}

// answerTime is how long a controller gets to begin the reconcile that a nudge asks for.
const answerTime = 500 * time.Millisecond

// count nudges some samples, and returns what the controllers count until they are idle again.
func (k kindProbe) count(ctx context.Context, samples []*sample) (answer record.Tally) {
	before := k.scrape(ctx, k.now)
	for _, x := range samples {
		k.nudge(ctx, x)
		k.evidence.nudged = time.Now()
	}
	began := time.Now()
	for before != nil && proc.Sleep(ctx, k.settings.Poll) && time.Since(began) < k.settings.Patience/2 {
		after := k.scrape(ctx, k.now)
		if after == nil {
			return record.Tally{}
		}
		k.evidence.answer = after
		answer = after.Sum(k.controllers).Since(before.Sum(k.controllers))
		// A failure is no answer until its retry has had time, which may cure it.
		hasAnswered := len(samples) > 0 && answer.Total() >= len(samples) && answer.Failed+answer.Queued == 0
		if answer.Busy == 0 && (hasAnswered || time.Since(began) > answerTime) {
			break
		}
	}
	return answer
}
