package rehearse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/cluster"
	"github.com/slipway-dev/slipway/internal/rehearse/deep"
	"github.com/slipway-dev/slipway/internal/rehearse/install"
	"github.com/slipway-dev/slipway/internal/rehearse/install/helm"
	"github.com/slipway-dev/slipway/internal/rehearse/install/manifests"
	"github.com/slipway-dev/slipway/internal/rehearse/install/olm"
	"github.com/slipway-dev/slipway/internal/rehearse/install/olmv1"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/rehearse/trial"
	"github.com/slipway-dev/slipway/internal/rehearse/verdict"
	"github.com/slipway-dev/slipway/internal/sandbox"
)

// newInstaller is the one place that chooses among the ways of installing.
func (r *rehearsal) newInstaller(c *cluster.Cluster) (install.Installer, error) {
	switch r.plan.Via {
	case plan.Manifests:
		return manifests.New(r.plan, c), nil
	case plan.Helm:
		return helm.New(r.plan, c)
	case plan.OLMv1:
		return olmv1.New(r.plan, r.publications, c)
	default:
		return olm.New(r.plan, r.publications, c)
	}
}

// lane is a cluster, on which trials run one after another.
type lane struct {
	// open waits until the cluster is up.
	open func(context.Context) (*cluster.Cluster, error)
	// ended, if set, waits until the cluster has ended, and says why.
	ended func() error
	// suite is set if the user's tests run there.
	suite trial.Suite
	// installer is set once the lane has begun.
	installer install.Installer
}

// laneMemory is what a sandbox takes, with room for an operator and its operands.
const laneMemory = 1 << 30

// laneCount is how many sandboxes are worth running side by side.
func (r *rehearsal) laneCount() int {
	hasCommand := slices.ContainsFunc(r.plan.Settings.Assertions, func(a plan.Assertion) bool { return a.Program == nil })
	switch {
	case r.Keep, r.Cover != "":
		return 1 // one sandbox is left up, or has the counters
	case cmp.Or(r.Isolation, sandbox.DefaultIsolation()) == sandbox.None:
		return 1 // its manager is a process of the host
	case hasCommand:
		return 1 // the user's program may not expect to run beside itself
	}
	return min(r.mostLanes(), len(trial.Of(r.plan)))
}

// mostLanes is how many the user allows, or else the machine.
func (r *rehearsal) mostLanes() int {
	// A lane mostly waits, so the first two get by on a core each. A sandbox's start takes two.
	cores := runtime.GOMAXPROCS(0)
	return cmp.Or(r.Lanes, max(1, min(max(min(cores, 2), cores/2), int(proc.FreeMemory()/laneMemory))))
}

// queue hands out the trials in their order.
type queue struct {
	trials []trial.Trial

	mu sync.Mutex
	// cancels end those that have been taken. None after last is worth running.
	cancels []context.CancelCauseFunc
	last    int
}

// take returns the index of the next trial and a context for it, or false if there is none.
func (q *queue) take(ctx context.Context) (context.Context, int, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.cancels) > q.last || ctx.Err() != nil {
		return ctx, 0, false
	}
	ctx, cancel := context.WithCancelCause(ctx)
	q.cancels = append(q.cancels, cancel)
	return ctx, len(q.cancels) - 1, true
}

// stopAfter ends the trials after one, whose stages the report would not have.
func (q *queue) stopAfter(i int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.last = min(q.last, i)
	for _, cancel := range q.cancels[i+1:] {
		cancel(verdict.ErrOvertaken)
	}
}

// runTrials runs the plan's trials in some lanes, of which the first is up, and judges each stage as its turn comes.
// The judge has the report as it then is. With it comes a *rerun if the trials should begin again in a sandbox with further APIs.
func (r *rehearsal) runTrials(ctx context.Context, abilities record.Cluster, lanes []*lane) (*verdict.Judge, error) {
	ctx, stop := context.WithTimeoutCause(ctx, r.Timeout, fmt.Errorf("%w of %s", trial.ErrTimeout, r.Timeout))
	defer stop()

	if r.Deep != nil {
		var err error
		if r.campaign, err = deep.New(r.plan, *r.Deep, fmt.Sprint(r.sandboxVersion(), r.report.Profile, r.supplies.apis, r.Online)); err != nil {
			return verdict.NewJudge(r.report, r.plan, abilities, r.began), err
		}
	}
	q := &queue{trials: trial.Of(r.plan)}
	q.last = len(q.trials) - 1
	failures := make([]error, len(lanes))
	var running sync.WaitGroup
	for i, l := range lanes {
		running.Go(func() { failures[i] = r.runLane(ctx, i, l, q) })
	}
	// If every lane ends early, no stage is left to be waited for.
	finished := make(chan struct{})
	go func() {
		running.Wait()
		close(finished)
	}()

	r.record.Began, r.record.Cluster, r.record.Stages = r.began, abilities, nil
	judge := verdict.NewJudge(r.report, r.plan, abilities, r.began)
	err := r.follow(ctx, q.trials, judge, finished)
	if (r.Cover != "" || r.series != nil) && err == nil { // the one lane still has to stop its manager, or to clear its cluster
		<-finished
	}
	stop()
	<-finished
	if failures[0] != nil && (err == nil || errors.Is(err, errNoLane)) {
		err = failures[0]
	}
	return judge, err
}

// runLane takes trials from the queue until there is none. A lane that cannot start leaves them to the others.
func (r *rehearsal) runLane(ctx context.Context, number int, l *lane, q *queue) error {
	c, err := l.open(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if l.ended != nil {
		go func() { cancel(l.ended()) }()
	}
	if l.installer, err = r.newInstaller(c); err != nil {
		return err
	}
	options := trial.Options{Plan: r.plan, StandIns: r.supplies.crds, Survey: r.Survey, Keep: r.Keep, Timeout: r.Timeout, Scratch: r.Scratch, Suite: l.suite, Campaign: r.campaign}
	session, err := trial.Start(ctx, options, number, c, l.installer, cancel)
	if err != nil {
		return err
	}
	r.mu.Lock()
	r.sessions = append(r.sessions, session)
	r.mu.Unlock()

	hasPassed := true
	for {
		trialCtx, i, ok := q.take(ctx)
		if !ok {
			break
		}
		if !session.Run(trialCtx, q.trials[i]) {
			q.stopAfter(i)
			hasPassed = false
		}
	}
	if r.series != nil && hasPassed && ctx.Err() == nil {
		r.isSwept = session.Vacate(ctx) == nil // or else the next gets a new sandbox
	}
	if r.Cover != "" && ctx.Err() == nil { // the counters are written as the manager ends
		return session.Stop(ctx)
	}
	return nil
}

var errNoLane = errors.New("no cluster was left to run the other stages")

// detailInterval is how often the stage that is shown is asked what it is doing.
const detailInterval = 100 * time.Millisecond

// follow shows and judges the stages in the order of the report, whichever lanes they run in, until one ends the rehearsal.
func (r *rehearsal) follow(ctx context.Context, trials []trial.Trial, judge *verdict.Judge, finished <-chan struct{}) error {
	for _, stage := range slices.Concat(trials...) {
		select {
		case <-stage.Began:
		case <-stage.Done:
		case <-finished:
		}
		if !stage.HasBegun() {
			if stage.IsDone() {
				continue
			}
			return cmp.Or(context.Cause(ctx), errNoLane)
		}
		if stage.Name == report.StageSuite {
			r.streamSuite(stage)
		}
		var result check.Result
		r.show(stage.Title, func(detail func(string)) (line report.Stage) {
			for shown := ""; !stage.IsDone(); {
				if text := stage.Detail(); text != shown {
					shown = text
					detail(text)
				}
				select {
				case <-stage.Done:
				case <-time.After(detailInterval):
				}
			}
			r.record.Stages = append(r.record.Stages, stage.Record)
			line, result = judge.Add(stage.Record)
			return line
		})
		go r.stale() // it needs only the processor, which is busiest until the first install is done
		if again := r.rerunFor(ctx, judge.Report, stage.Record, result); again != nil && ctx.Err() == nil {
			return again
		}
		if result.Next == check.Nothing {
			return nil
		}
	}
	return nil
}

// adopt makes a judge's report the rehearsal's.
func (r *rehearsal) adopt(judge *verdict.Judge) {
	judge.Finish()
	r.report, r.operandImages = judge.Report, judge.OperandImages
	r.report.Add(report.StageProject, r.stale()...)
	r.warnOfDiscoveries()
}
