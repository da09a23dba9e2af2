package deep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// Options say how far a campaign goes.
type Options struct {
	// Budget is the time after which no further trial begins.
	Budget time.Duration
	// Seed orders the trials that are equally likely to show a fault.
	Seed uint64
	// Shard, from 1, is which of Shards parts of the plan to run. Both are 0 for the whole.
	Shard, Shards int
	// Only, if set, is the one trial to run.
	Only *Trial
}

// Campaign is all the trials of a release. Any number of benches can work on it side by side.
type Campaign struct {
	Options
	release *plan.Release
	// journal is the file from which it resumes, or "" if there is none.
	journal string

	mu sync.Mutex
	// began is earlier than the first job by the time that was spent before an interruption.
	began, saved time.Time
	progress
	// resumed counts the trials that had run before that interruption.
	resumed int
	// isInterrupted is set once a job could not be run to its end.
	isInterrupted bool
	// due has the likeliest job first. A job that is under way may add further ones.
	due     []*job
	running map[*job]bool
	// planned has the keys of all trials that have been planned.
	planned map[string]bool
	// took has the time of each that has run since the campaign began or resumed.
	took []time.Duration
	// unlearned are the samples that have yet to be run undisturbed. That takes a job each, which is no trial.
	unlearned []*subject
	// causes are those that have been confirmed, or are being so.
	causes   map[string]bool
	findings []finding.Finding
	failures []record.FailedTrial
	// tried counts the samples that the operator has done something for, and passedOver says why it has not for the others.
	tried      int
	passedOver []string
}

// New plans a campaign on the samples of the new release's first round. It takes up an interrupted one
// if that had the same plan, and the same cluster, which is told by any text.
func New(p *plan.Plan, o Options, cluster string) (*Campaign, error) {
	c := &Campaign{
		Options: o, release: p.Newest(), progress: newProgress(),
		running: map[*job]bool{}, planned: map[string]bool{}, causes: map[string]bool{},
	}
	if o.Only != nil {
		c.add(newJob(0, o.Only, func(ctx context.Context, w work) error { return c.replay(ctx, w, *o.Only) }))
		return c, nil
	}
	if err := c.resume(p, cluster); err != nil {
		return nil, err
	}
	c.unlearned = subjectsOf(c, c.release)
	if earlier := p.Before(c.release); earlier != nil && !p.SameSource {
		for _, s := range subjectsOf(c, earlier) {
			c.share(s.upgradeJob(earlier.Source))
		}
	}
	return c, nil
}

// Work runs jobs on a bench until none is left, or the budget is spent. tell gets the progress after each.
func (c *Campaign) Work(ctx context.Context, b Bench, tell func(string)) error {
	for {
		j, isOver := c.take()
		if isOver {
			return c.forget()
		}
		if j == nil { // another bench's job may yet add some
			if !proc.Sleep(ctx, 50*time.Millisecond) {
				return context.Cause(ctx)
			}
			continue
		}
		began := time.Now()
		err := j.run(ctx, work{b, j})
		if errors.Is(err, errCutShort) {
			err = nil
		}
		tell(c.finish(j, err == nil, time.Since(began)))
		if err = cmp.Or(err, c.save(err != nil)); err != nil {
			return err
		}
	}
}

func (c *Campaign) take() (j *job, isOver bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.began.IsZero() {
		c.began = time.Now().Add(-c.Spent)
	}
	// What an interrupted campaign had found is found again, whatever is left of the budget.
	hasTime := time.Since(c.began) < c.Budget
	switch {
	case len(c.unlearned) > 0 && (hasTime || c.resumed > 0):
		j, c.unlearned = &job{run: c.unlearned[0].begin}, c.unlearned[1:]
	case len(c.due) > 0 && c.due[0].rank == rankOfUpgrade && c.isLearning():
		return nil, false // it takes long, and the likelier trials are about to be planned
	case len(c.due) > 0 && (hasTime || c.due[0].rank == rankOfKnownFailure):
		j, c.due = c.due[0], c.due[1:]
	default:
		return nil, len(c.running) == 0
	}
	c.running[j] = true
	return j, false
}

func (c *Campaign) isLearning() bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(c.running)), func(j *job) bool { return j.key == "" })
}

func (c *Campaign) isOutOfTime() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Since(c.began) > c.Budget
}

// barWidth is that of the progress bar, in characters.
const barWidth = 20

// finish takes a job back, and says how far the campaign is: through its trials or its budget, whichever ends first.
func (c *Campaign) finish(j *job, isWhole bool, took time.Duration) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.running, j)
	c.isInterrupted = c.isInterrupted || !isWhole
	if j.key != "" && isWhole {
		c.took = append(c.took, took)
		c.Done[j.key] = true
		if !c.Failing[j.key] {
			delete(c.Derived, j.key)
		}
	}
	filled := min(barWidth, max(barWidth*len(c.Done)/max(len(c.planned), 1), int(barWidth*time.Since(c.began)/max(c.Budget, 1))))
	return fmt.Sprintf("[%-*s] %d of %d trials, %d found", barWidth, strings.Repeat("=", filled), len(c.Done), len(c.planned), len(c.findings))
}

// Result is what has been found so far, and how much of the plan that rests on.
func (c *Campaign) Result() *record.Campaign {
	c.mu.Lock()
	defer c.mu.Unlock()
	result := &record.Campaign{
		Seed: c.Seed, Ran: len(c.Done), Planned: len(c.planned), Resumed: c.resumed, IsReplay: c.Only != nil,
		Samples: c.tried, PassedOver: slices.Sorted(slices.Values(c.passedOver)),
		Findings: slices.Clone(c.findings), Failures: slices.Clone(c.failures), IgnoredFields: slices.Sorted(maps.Keys(c.Ignored)),
	}
	if slices.Sort(c.took); len(c.took) > 0 {
		result.Median = c.took[len(c.took)/2]
	}
	slices.SortFunc(result.Findings, func(a, b finding.Finding) int { return cmp.Compare(a.Message, b.Message) })
	slices.SortFunc(result.Failures, func(a, b record.FailedTrial) int { return cmp.Compare(a.Message, b.Message) })
	for _, s := range c.unlearned {
		result.PassedOver = append(result.PassedOver, s.String()+": the budget ended before its turn")
	}
	if c.Missed > 0 {
		result.PassedOver = append(result.PassedOver, fmt.Sprintf("in %d of the trials, the moment to strike at did not come again", c.Missed))
	}
	return result
}

func (c *Campaign) passOver(what, why string) {
	c.update(func() { c.passedOver = append(c.passedOver, what+": "+why) })
}

// update changes the campaign's state.
func (c *Campaign) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}
