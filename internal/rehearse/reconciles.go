package rehearse

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// This file decides how each sample's last reconcile ended, from controller-runtime's counters.
//
// They count by controller, not by object, and do not say which came last. Mostly that is no matter, since
// nothing has failed or nothing has succeeded. Otherwise the samples are nudged, to count one reconcile of
// each apart. An operator that ignores the nudge is restarted, and then counts afresh from a settled state.

// result is how a sample's last reconcile ended.
type result int

const (
	// unmetered: the operator serves no counters.
	unmetered result = iota
	// uncounted: no controller has counted a reconcile that can be this sample's.
	uncounted
	succeeded
	failed
	// hung: a reconcile of its controller does not return.
	hung
	// mixed: its controller has both failed and succeeded, and only a restart can tell which came last.
	mixed
	// partly: its controller keeps failing, but not on every object, and which ones is not known.
	partly
)

// lastReconcile is what the counters say of one sample.
type lastReconcile struct {
	result
	// controller names those that were asked.
	controller string
	// guessed is set when none of them is known to be the sample's, by its name or by its answer to a nudge.
	guessed bool
	// unsettled is set while another reading may say more.
	unsettled bool
}

// kindReading is the last judgement of one kind's samples, and the counts at that time.
type kindReading struct {
	tally   record.Tally
	results map[*sample]lastReconcile
	// first is the earliest reading, which was taken at began.
	first record.Tally
	began time.Time
}

// readReconciles judges the last reconcile of each sample. It returns no entries for an operator that serves no counters.
func (d *driver) readReconciles(ctx context.Context, now moment, counters record.Counters, e *evidence) map[*sample]lastReconcile {
	all := map[*sample]lastReconcile{}
	var kinds []string
	for _, crd := range d.setup.crds[d.step.release] {
		kinds = append(kinds, crd.Spec.Names.Kind)
	}
	for _, kind := range kinds {
		samples := slices.DeleteFunc(slices.Clone(d.samples), func(s *sample) bool { return s.GetKind() != kind || d.crdOf(s.Object) == nil })
		if len(samples) == 0 || counters == nil {
			continue
		}
		baseline := e.baseline
		if slices.ContainsFunc(samples, func(s *sample) bool { return s.existed }) {
			baseline = nil // it was reconciled before the rehearsal came to create it
		}
		active := func(names []string) []string {
			return slices.DeleteFunc(names, func(name string) bool {
				tally := counters[name].Since(baseline[name])
				return tally.Total()+tally.Busy == 0
			})
		}
		named, unnamed := check.ControllersOf(counters, kind, kinds)
		k := kindProbe{driver: d, evidence: e, samples: samples, controllers: active(named), baseline: baseline}
		if len(k.controllers) == 0 {
			k.controllers, k.guessed = active(unnamed), true
		}
		for s, last := range k.read(ctx, now, kind, counters) {
			all[s] = last
		}
	}
	return all
}

// kindProbe judges the samples of one kind by the controllers that may be theirs.
type kindProbe struct {
	*driver
	*evidence
	samples     []*sample
	controllers []string
	guessed     bool
	baseline    record.Counters
}

func (k kindProbe) tally(counters record.Counters) record.Tally {
	return counters.Sum(k.controllers).Since(k.baseline.Sum(k.controllers))
}

// all gives every sample the same result.
func (k kindProbe) all(r result) map[*sample]lastReconcile {
	results := map[*sample]lastReconcile{}
	for _, s := range k.samples {
		results[s] = lastReconcile{result: r, controller: strings.Join(k.controllers, ", "), guessed: k.guessed}
	}
	return results
}

func (k kindProbe) read(ctx context.Context, now moment, kind string, counters record.Counters) map[*sample]lastReconcile {
	tally := k.tally(counters)
	switch {
	case tally.Busy > 0 && tally.Longest >= k.setup.patience/2:
		return k.all(hung)
	case tally.Total() == 0:
		return k.all(uncounted)
	case tally.Failed == 0 && tally.Succeeded >= len(k.samples) && (!k.guessed || k.allWorkedOn(now)):
		return k.all(succeeded)
	}

	last, known := k.readings[kind]
	if !known {
		last = kindReading{first: tally, began: time.Now()}
	}
	// More failures change nothing for samples that are known to fail.
	isCurrent := known && last.tally.Succeeded == tally.Succeeded && (last.tally.Failed == tally.Failed || hasResult(last.results, failed))
	if !isCurrent || hasResult(last.results, mixed) {
		var answered bool
		if !isCurrent {
			last.results, answered = k.nudgeEach(ctx, now)
		}
		last.tally = k.tally(k.scrape(ctx, now))
		if !answered {
			last.results = k.byCounts(last)
		}
		k.readings[kind] = last
	}
	return last.results
}

func hasResult(results map[*sample]lastReconcile, r result) bool {
	for _, last := range results {
		if last.result == r {
			return true
		}
	}
	return false
}

// allWorkedOn reports whether the operator has written for each of the samples, so that some controller is known to be theirs.
func (k kindProbe) allWorkedOn(now moment) bool {
	return !slices.ContainsFunc(k.samples, func(s *sample) bool { return k.writesFor(now, s, k.since) == nil })
}

// byCounts judges samples that do not answer a nudge.
func (k kindProbe) byCounts(reading kindReading) map[*sample]lastReconcile {
	tally, enough := reading.tally, reading.tally.Succeeded >= len(k.samples)
	lately := tally.Since(reading.first)
	switch {
	case tally.Failed == 0 && enough:
		return k.all(succeeded)
	case tally.Failed == 0: // it passes over some of them
		results := k.all(succeeded)
		for s, last := range results {
			last.guessed = true
			results[s] = last
		}
		return results
	case tally.Succeeded == 0:
		return k.all(failed)
	case !k.restarted:
		return k.all(mixed)
	case time.Since(reading.began) < steadyAfter:
		results := k.all(mixed)
		for s, last := range results {
			last.unsettled = true
			results[s] = last
		}
		return results
	case lately.Failed == 0 && enough: // the failures were of its start, and the retries succeeded
		return k.all(succeeded)
	case len(k.samples) == 1 && lately.Succeeded == 0:
		return k.all(failed)
	}
	return k.all(partly)
}

// nudgeAttempts is how often a nudge is repeated while other reconciles get into its count.
const nudgeAttempts = 3

// nudgeEach has the samples reconciled once more, and counts how that ends. answered is false if that showed nothing.
func (k kindProbe) nudgeEach(ctx context.Context, now moment) (results map[*sample]lastReconcile, answered bool) {
	k.guessed = false // whichever controller answers is theirs
	for range nudgeAttempts {
		// One sample's retries must not be taken for another's answer.
		if len(k.samples) > 1 && k.count(ctx, now, nil).Total() > 0 {
			continue
		}
		answer := k.count(ctx, now, k.samples)
		switch {
		case answer.Total() < len(k.samples):
			return nil, false
		case answer.Failed == 0:
			return k.all(succeeded), true
		case answer.Succeeded == 0:
			return k.all(failed), true
		case len(k.samples) == 1:
			continue
		}
		results = map[*sample]lastReconcile{}
		for _, s := range k.samples {
			alone := k
			alone.samples = []*sample{s}
			one, answered := alone.nudgeEach(ctx, now)
			if !answered {
				return nil, false
			}
			results[s] = one[s]
		}
		return results, true
	}
	return nil, false
}

// answerTime is how long a controller gets to begin the reconcile that a nudge asks for.
const answerTime = 500 * time.Millisecond

// count nudges some samples, and returns what the controllers count until they are idle again.
func (k kindProbe) count(ctx context.Context, now moment, samples []*sample) (answer record.Tally) {
	before := k.scrape(ctx, now)
	for _, s := range samples {
		k.nudge(ctx, s)
		k.nudged = time.Now()
	}
	began := time.Now()
	for before != nil && sleep(ctx, k.setup.poll) && time.Since(began) < k.setup.patience/2 {
		after := k.scrape(ctx, now)
		if after == nil {
			return record.Tally{}
		}
		answer = after.Sum(k.controllers).Since(before.Sum(k.controllers))
		hasAnswered := len(samples) > 0 && answer.Total() >= len(samples) && answer.Queued == 0
		if answer.Busy == 0 && (hasAnswered || time.Since(began) > answerTime) {
			break
		}
	}
	return answer
}
