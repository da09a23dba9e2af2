package trial

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project/build"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/cluster"
	"github.com/slipway-dev/slipway/internal/rehearse/deep"
	"github.com/slipway-dev/slipway/internal/rehearse/install"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// ErrTimeout is what the cause of a context's end has to wrap, for a stage to say what it was waiting for.
var ErrTimeout = errors.New("reached the timeout")

// Options are what the sessions of a rehearsal have in common.
type Options struct {
	Plan *plan.Plan
	// StandIns are the CRDs of the APIs that a sandbox simulates.
	StandIns []manifest.Object
	// Survey denies the operator nothing, and records the permissions that it would have lacked.
	Survey bool
	// Keep leaves the samples of the fresh install in place.
	Keep bool
	// Campaign is set if the plan has deep trials.
	Campaign *deep.Campaign
	// Suite is set if the plan has one.
	Suite Suite
	// Timeout is the longest that a session may last.
	Timeout time.Duration
	// Scratch is a private directory.
	Scratch string
}

// Session runs trials on one cluster, one after another.
type Session struct {
	Options
	lane      int
	cluster   *cluster.Cluster
	installer install.Installer
	client    client.Client
	recorder  *record.Recorder
	scraper   record.Scraper
	settings  *plan.Settings
	// lifetime outlasts each trial, and bounds what one starts for the next.
	lifetime context.Context

	// isPrepared is set once the cluster has all that must be there before the operator.
	isPrepared bool
	// pushed is the last release whose images it got, and applied the last that was installed.
	pushed, applied *plan.Release
	// since is when the operator's present pods can first have appeared.
	since time.Time
	// leading is since when it is known to lead, where there is no audit stream to tell.
	leading time.Time
	// noManager is set when its manager has no process.
	noManager bool
	// cleared is when the trial began, and sampled when it first created a sample.
	cleared, sampled time.Time
	// samples are those that exist now. isAtHome is set if they go into the operator's own namespace.
	samples  []*sample
	isAtHome bool
	// unupgraded has those of the release's CRDs that the cluster may have in an earlier form, as it has them.
	unupgraded map[string]plan.CRD
	// shipped has the objects of all releases.
	shipped install.Shipped
	// seenPods need no other image, and redirected are the images that some pods have had replaced.
	seenPods   map[types.UID]bool
	redirected []string

	current
}

// current is the stage under way.
type current struct {
	stage   *Stage
	release *plan.Release
	// judged has the record so far, and result is what that shows.
	judged check.Case
	result check.Result
	// waited is how long the last wait lasted.
	waited time.Duration
	// knowsKinds is set if the cluster has had the release's CRDs since before the stage.
	knowsKinds bool
	// before is the state that an upgrade began with.
	before *record.State
	// oldSelves are the objects of each assertion at that time, by where the assertion is written.
	oldSelves map[finding.Position][]unstructured.Unstructured
}

// Start begins to record a cluster, until ctx ends. died is told if that fails later.
func Start(ctx context.Context, o Options, lane int, c *cluster.Cluster, installer install.Installer, died func(error)) (s *Session, err error) {
	s = &Session{
		Options: o, lane: lane, cluster: c, installer: installer, settings: o.Plan.Settings, lifetime: ctx,
		seenPods: map[types.UID]bool{}, shipped: install.Shipped{},
	}
	for _, r := range o.Plan.Releases {
		s.shipped.Add(r.Objects)
	}
	if s.client, err = c.NewClient(); err != nil {
		return nil, err
	}
	var scope record.Scope
	if !c.Sandbox {
		scope = record.Scope{Namespaces: s.settings.Namespaces(), Groups: o.Plan.Groups()}
	}
	if s.recorder, err = record.Start(ctx, c.Config, scope, installer.OperatorOf); err != nil {
		return nil, err
	}
	if c.Requests != nil {
		go func() {
			if err := c.Requests.Audit(ctx, s.recorder.Audit); err != nil {
				died(err)
			}
		}()
	}
	return s, nil
}

// Secrets returns every value that a Secret in the cluster has had, so that it can be kept out of reports.
func (s *Session) Secrets() []string { return s.recorder.Secrets() }

// Run runs the stages of a trial, as far as each lets it. It reports whether other trials may still be worth running.
func (s *Session) Run(ctx context.Context, t Trial) bool {
	defer t.skipRest()
	for i, stage := range t {
		s.runStage(ctx, stage, i == 0)
		if s.result.Next != check.NextStage {
			return s.result.Next == check.NextTrial
		}
	}
	return true
}

// errRecorded ends a stage whose record says why.
var errRecorded = errors.New("the stage has stopped")

func (s *Session) runStage(ctx context.Context, stage *Stage, isFirst bool) {
	release := s.Plan.Release(stage.Version)
	rec := &record.Stage{
		StageID: stage.StageID, Lane: s.lane, Began: time.Now(),
		Operator: s.installer.Name(release), NoManager: s.noManager, NoImage: release.NoImage,
		RealOperands: slices.ContainsFunc(release.Images, func(i build.Image) bool { return i.Operand }),
	}
	s.current = current{stage: stage, release: release, judged: check.Case{Plan: s.Plan, Cluster: s.cluster.Cluster, Stage: rec}}
	close(stage.Began)

	var err error
	if !isFirst { // which may be held to a stage in another lane, and waits for that only when it has to
		err = s.awaitPast(ctx)
	}
	for _, step := range stage.steps {
		if err == nil {
			err = step(s, ctx)
		}
	}
	if err != nil {
		s.recordFailure(ctx, err)
	}
	rec.Ended = time.Now()
	_ = s.awaitPast(ctx) // a stage that has stopped early has not asked yet

	stage.Record, stage.history, stage.source = rec, s.result.History, stage.StageID
	close(stage.Done)
}

// awaitPast waits until the stage that this one is held to has ended, in whichever lane, and judges the record by it.
func (s *Session) awaitPast(ctx context.Context) (err error) {
	if after := s.stage.after; after != nil {
		select {
		case <-after.Done:
			s.judged.Past, s.judged.Stage.After = after.history, after.source
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	s.result = s.judged.Judge()
	return err
}

// recordFailure sees that the record says why a step has failed.
func (s *Session) recordFailure(ctx context.Context, err error) {
	rec := s.judged.Stage
	if obstacle := check.ObstacleIn(err); obstacle != nil {
		err = s.stop(ctx, record.Stop{Reason: record.ClusterRefused, Obstacle: obstacle.Finding})
	} else if !errors.Is(err, errRecorded) {
		proc.Sleep(ctx, time.Second) // a request fails an instant before the sandbox says which part of it died
		rec.Windows = append(rec.Windows, s.window(record.Aborted))
	}
	cause := context.Cause(ctx)
	switch {
	case errors.Is(cause, ErrTimeout) && errors.Is(err, errRecorded):
	case cause != nil: // whatever was seen then says nothing about the operator
		rec.Aborted = cause.Error()
	case !errors.Is(err, errRecorded):
		rec.Aborted = err.Error()
	}
}

// window returns the state of things now. The caller adds what its step has found out.
func (s *Session) window(step record.Step) record.Window {
	return record.Window{Step: step, At: time.Now(), Since: s.since, Waited: s.waited, Activity: s.recorder.Snapshot()}
}

// input is a window as a check would get it, if it were added to the record now.
func (s *Session) input(w record.Window) check.Input {
	c := s.judged
	c.Past = s.result.History
	in := c.At(w)
	in.Round = s.result.Round
	return in
}

// now is the state of things, to be looked at and not recorded.
func (s *Session) now() check.Input { return s.input(s.window("")) }

// add puts a window into the record. It returns an error if the stage cannot go on past that.
func (s *Session) add(w record.Window) error {
	s.judged.Stage.Windows = append(s.judged.Stage.Windows, w)
	if s.result = s.judged.Judge(); s.result.Stopped {
		return errRecorded
	}
	return nil
}

// stop gives up on the stage.
func (s *Session) stop(ctx context.Context, why record.Stop) error {
	return s.stopAt(ctx, s.withServed(s.window(record.Stopped)), why)
}

func (s *Session) stopAt(ctx context.Context, w record.Window, why record.Stop) error {
	if s.applied == s.release && s.judged.IsEarlier() {
		status, err := s.installer.Poll(ctx)
		why.Installed = err == nil && status.Phase == record.Ready
	}
	w.Step, w.Stop = record.Stopped, &why
	return s.add(w)
}

// hasShownTooLittle reports whether no sample has been reconciled in the stage, so that nothing can be asked of the operands.
func (s *Session) hasShownTooLittle() bool { return s.result.Err != nil }

// observe records what the manager's present pods have done, for the checks of what went wrong without stopping them.
func (s *Session) observe(context.Context) error {
	w := s.window(record.Ran)
	w.Redirected = slices.Clone(s.redirected)
	return s.add(w)
}
