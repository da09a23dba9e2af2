package deep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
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
	// Only, if set, is the one trial to run.
	Only *Trial
}

// Campaign is all the trials of a release. Any number of benches can work on it side by side.
type Campaign struct {
	Options
	release *plan.Release

	mu    sync.Mutex
	began time.Time
	order *rand.Rand
	// due has the likeliest job first. A job that is under way may add further ones.
	due           []job
	running, done int
	// unlearned are the samples that have yet to be run undisturbed. That takes a job each, which is no trial.
	unlearned []*subject
	learned   int
	// missed counts the trials whose fault did not strike.
	missed int
	// causes are those that have been confirmed, or are being so.
	causes   map[string]bool
	findings []finding.Finding
	ignored  []string
	// tried counts the samples that the operator has done something for, and passedOver says why it has not for the others.
	tried      int
	passedOver []string
}

// job is a trial or a few, to be run on one bench.
type job struct {
	rank int
	// lot decides among jobs of one rank.
	lot uint64
	run func(context.Context, Bench) error
}

// New plans a campaign on the samples of a release's first round.
func New(release *plan.Release, o Options) *Campaign {
	c := &Campaign{Options: o, release: release, order: rand.New(rand.NewPCG(o.Seed, 0)), causes: map[string]bool{}}
	if o.Only != nil {
		c.add(0, func(ctx context.Context, b Bench) error { return c.replay(ctx, b, *o.Only) })
		return c
	}
	for _, i := range release.Rounds()[0] {
		if s, isOwn := newSubject(c, release.Samples[i]); isOwn {
			c.unlearned = append(c.unlearned, s)
		}
	}
	return c
}

func (c *Campaign) add(rank int, run func(context.Context, Bench) error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	j := job{rank, c.order.Uint64(), run}
	i, _ := slices.BinarySearchFunc(c.due, j, func(a, b job) int { return cmp.Or(a.rank-b.rank, cmp.Compare(a.lot, b.lot)) })
	c.due = slices.Insert(c.due, i, j)
}

// Work runs jobs on a bench until none is left, or the budget is spent. progress is told of each.
func (c *Campaign) Work(ctx context.Context, b Bench, progress func(string)) error {
	for {
		j, isOver := c.take()
		if isOver {
			return nil
		}
		if j.run == nil { // another bench's job may yet add some
			if !proc.Sleep(ctx, 50*time.Millisecond) {
				return context.Cause(ctx)
			}
			continue
		}
		err := j.run(ctx, b)
		progress(c.finish())
		if err != nil && !errors.Is(err, errCutShort) {
			return err
		}
	}
}

func (c *Campaign) take() (j job, isOver bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.began.IsZero() {
		c.began = time.Now()
	}
	if len(c.due)+len(c.unlearned) == 0 || time.Since(c.began) > c.Budget && c.done > 0 {
		return job{}, c.running == 0
	}
	c.running++
	if len(c.unlearned) > 0 {
		j.run, c.unlearned = c.unlearned[0].begin, c.unlearned[1:]
		c.learned++
		return j, false
	}
	j, c.due = c.due[0], c.due[1:]
	return j, false
}

// barWidth is that of the progress bar, in characters.
const barWidth = 20

// finish counts a job as done, and says how far the campaign is: through its trials or its budget, whichever ends first.
func (c *Campaign) finish() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running--
	c.done++
	ran, planned := c.coverage()
	filled := min(barWidth, max(barWidth*ran/max(planned, 1), int(barWidth*time.Since(c.began)/max(c.Budget, 1))))
	return fmt.Sprintf("[%-*s] %d of %d trials, %d found", barWidth, strings.Repeat("=", filled), ran, planned, len(c.findings))
}

func (c *Campaign) coverage() (ran, planned int) {
	return max(0, c.done-c.learned), c.done + c.running + len(c.due) - c.learned
}

// Result is what has been found so far, and how much of the plan that rests on.
func (c *Campaign) Result() *record.Campaign {
	c.mu.Lock()
	defer c.mu.Unlock()
	found := slices.Clone(c.findings)
	slices.SortFunc(found, func(a, b finding.Finding) int { return cmp.Compare(a.Message, b.Message) })
	result := &record.Campaign{Seed: c.Seed, Samples: c.tried, Findings: append(found, c.ignoredFields()...), PassedOver: slices.Sorted(slices.Values(c.passedOver))}
	result.Ran, result.Planned = c.coverage()
	for _, s := range c.unlearned {
		result.PassedOver = append(result.PassedOver, s.String()+": the budget ended before its turn")
	}
	if c.missed > 0 {
		result.PassedOver = append(result.PassedOver, fmt.Sprintf("in %d of the trials, the moment to strike at did not come again", c.missed))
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
