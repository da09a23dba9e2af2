package trial

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/rehearse/supply"
	"github.com/slipway-dev/slipway/internal/rehearse/words"
)

// recheckInterval paces the reading of metrics and samples once the cluster is quiet.
const recheckInterval = 300 * time.Millisecond

// evidence is what one wait has gathered to show that the samples were reconciled.
type evidence struct {
	// What the operator did before since, or had counted in baseline, is no evidence.
	since    time.Time
	baseline record.Counters
	// restarted is set when the manager was restarted to count afresh.
	restarted bool

	// readings has each sample's last, and kinds the last count of each kind's reconciles.
	readings map[*sample]record.Reading
	kinds    map[string]kindCount
	// nudged is when a sample was last nudged, and answer has the counters that were last read after a nudge.
	nudged time.Time
	answer record.Counters
	idle   idleWatch

	// settled and outcomes are the result of the wait, if that has ended already.
	settled  record.Window
	outcomes []check.Outcome
}

func newEvidence(since time.Time, baseline record.Counters) *evidence {
	return &evidence{
		since: since, baseline: baseline, idle: idleWatch{baseline: baseline.All()},
		readings: map[*sample]record.Reading{}, kinds: map[string]kindCount{},
	}
}

// settle waits until the operator has had its chance at the samples and nothing changes any more.
func (s *Session) settle(ctx context.Context, e *evidence) (err error) {
	if s.noManager {
		w := s.window(record.Concluded)
		w.Settling = &record.Settling{}
		for _, x := range s.samples {
			w.Settling.Samples = append(w.Settling.Samples, record.Reading{Sample: x.Sample})
		}
		return s.add(w)
	}

	w, outcomes := e.settled, e.outcomes
	if w.Settling == nil {
		if w, outcomes, err = s.awaitOutcomes(ctx, e); err != nil {
			return err
		}
	}
	w.Step = record.Settled
	// OpenShift would have refused the request itself, and a survey lists what is lacking in its own way.
	if !s.judged.IsEarlier() && s.cluster.Sandbox && !s.cluster.Supplied.Has(supply.OpenShift) && !s.Survey {
		needs := check.OwnerNeeds(w.Activity, s.input(w).Operator)
		if w.OwnerLacks, err = s.lacking(ctx, needs, "system:serviceaccounts:"+s.settings.Namespace); err != nil {
			return err
		}
	}
	if err := s.add(w); err != nil {
		return err
	}
	if err := s.survey(ctx); err != nil {
		return err
	}

	if slices.ContainsFunc(outcomes, func(o check.Outcome) bool { return o.WantsRestart }) {
		if outcomes, err = s.recount(ctx); err != nil {
			return err
		}
	}
	// Only a sandbox's node can have a manager print its stacks.
	if slices.ContainsFunc(outcomes, func(o check.Outcome) bool { return o.Hung }) && s.cluster.Sandbox && !s.judged.IsEarlier() {
		if err := s.dumpStacks(ctx); err != nil {
			return err
		}
	}

	hasWaited, err := s.compare(ctx, w.At.Add(-w.Waited))
	if err != nil {
		return err
	}
	// A sample that was blocked may have recovered meanwhile.
	isBlocked := slices.ContainsFunc(outcomes, func(o check.Outcome) bool { return o.Is == report.Blocked })
	if hasWaited && isBlocked && len(s.result.Regressed) == 0 {
		if w, _, err = s.awaitOutcomes(ctx, newEvidence(e.since, nil)); err != nil {
			return err
		}
		w.Step = record.Settled
		if err := s.add(w); err != nil {
			return err
		}
	}
	return s.add(s.withServed(s.window(record.Concluded)))
}

// rollout follows the number of Ready pods. Hundreds of samples take longer to come up than any one may.
type rollout struct {
	most  int
	since time.Time
}

// advanced returns when more pods were last Ready than ever before. Pods that come and go, or run to an end, are no advance.
func (r *rollout) advanced(pods []record.Pod) time.Time {
	ready := 0
	for _, pod := range pods {
		if !pod.Gone && pod.Status.Phase == corev1.PodRunning && pod.Ready() {
			ready++
		}
	}
	if ready > r.most {
		r.most, r.since = ready, time.Now()
	}
	return r.since
}

// awaitOutcomes returns the first window in which no outcome is open, or the last that it had patience for.
func (s *Session) awaitOutcomes(ctx context.Context, e *evidence) (w record.Window, outcomes []check.Outcome, err error) {
	var checked time.Time
	var ready rollout
	err = s.await(ctx, func(now check.Input) (string, error) {
		working, waiting := check.AtWork(now.All, now.Operator)
		if waiting != "" {
			return waiting, nil
		}
		soak := s.soak(now)
		if min(time.Since(working), time.Since(s.leading)) < soak {
			return "the operator to stay up", nil
		}
		isAdvancing := time.Since(ready.advanced(now.All.SortedPods())) < s.settings.Patience/2
		isOverdue := s.waited > s.settings.Patience+soak && !isAdvancing || s.loopsAgain(now)
		stillGoing := s.stillGoing(ctx, now, e)
		if stillGoing != "" && !isOverdue {
			return stillGoing, nil
		}
		if time.Since(checked) < recheckInterval {
			return "the samples to be reconciled", nil
		}
		checked = time.Now()

		settling := &record.Settling{
			Since: e.since, Restarted: e.restarted, Counters: s.scrape(ctx, now),
			StillGoing: stillGoing, Provoked: time.Since(e.nudged) < 2*s.settings.Quiet,
		}
		if settling.Counters.All().Busy > 0 && !isOverdue {
			return "a reconcile to finish", nil
		}
		now.Window.Settling = settling
		if err := s.readSamples(ctx, now, e); err != nil {
			return "", err
		}
		w, outcomes = now.Window, now.Outcomes()
		if waiting, err := s.followUp(ctx, now, e, outcomes, isOverdue); waiting != "" || err != nil {
			return waiting, err
		}
		if stillGoing != "" {
			settling.Loop = s.watchLoop(ctx, now)
		}
		return "", nil
	})
	return w, outcomes, err
}

// followUp gets the evidence that the outcomes ask for, and says what is still to be waited for.
func (s *Session) followUp(ctx context.Context, now check.Input, e *evidence, outcomes []check.Outcome, isOverdue bool) (waitingFor string, err error) {
	for _, o := range outcomes {
		x := s.samples[o.Index]
		reading := e.readings[x]
		if !o.Failing {
			reading.FailingSince = time.Time{}
		} else if reading.FailingSince.IsZero() {
			reading.FailingSince = now.Window.At
		}
		// A sample is not disturbed while one before it is open, since it may be waiting for that one.
		switch {
		case waitingFor != "":
		case o.WantsNudge:
			reading.Nudges++
			e.nudged = time.Now()
			s.nudge(ctx, x)
		case o.WantsDeleted != nil:
			if reading.Deleted, err = s.deleteOperand(ctx, now.All, x, *o.WantsDeleted); err != nil {
				return "", err
			}
		}
		e.readings[x] = reading
		if waitingFor == "" && o.Open && (!isOverdue || o.Patient) {
			waitingFor = o.Sample.String() + ": " + o.Detail
		}
	}
	return waitingFor, nil
}

// readSamples fills in the Samples of a window's Settling, in the order of the session's.
func (s *Session) readSamples(ctx context.Context, now check.Input, e *evidence) error {
	reconciles := s.lastReconciles(ctx, now, e)
	for _, x := range s.samples {
		before := e.readings[x]
		reading := record.Reading{Sample: x.Sample, Last: reconciles[x], FailingSince: before.FailingSince, Nudges: before.Nudges, Deleted: before.Deleted}
		if _, isOwn := s.crdOf(x.object); isOwn {
			if err := s.readSample(ctx, x, &reading); err != nil {
				return fmt.Errorf("reading sample %s: %w", x.object, err)
			}
		}
		e.readings[x] = reading
		now.Window.Settling.Samples = append(now.Window.Settling.Samples, reading)
	}
	return nil
}

// readSample reads a sample in every version, which tries the conversions too.
func (s *Session) readSample(ctx context.Context, x *sample, into *record.Reading) error {
	versions := s.versions(x)
	for i, version := range versions {
		switch err := s.client.Get(ctx, client.ObjectKeyFromObject(version), version); {
		case err == nil:
		case apierrors.IsNotFound(err) && i == 0:
			into.Gone = true
			return nil
		case words.WebhookUnreachable(err.Error()):
			into.Unreadable = err.Error()
			return nil
		default:
			return err
		}
	}
	live := versions[0]
	into.Conditions = conditionsOf(live)
	into.HasStatus = live.Object["status"] != nil
	into.Rewritten = live.GetResourceVersion() != x.object.GetResourceVersion()
	return nil
}

func conditionsOf(o *unstructured.Unstructured) []record.Condition {
	var content struct {
		Status struct {
			Conditions []record.Condition `json:"conditions"`
		} `json:"status"`
	}
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &content) // a status of another shape has no conditions
	return content.Status.Conditions
}

// soak is how long the operator has to stay up. That includes outliving any run of its own that ended early.
func (s *Session) soak(now check.Input) time.Duration {
	soak := s.settings.Soak
	if s.stage.Name == report.StageSamples || s.isBrief(now) {
		soak = 0 // the same source is soaked in another stage, and an earlier release is not on trial
	}
	for _, run := range check.Exits(now.Operator) {
		soak = max(soak, run.Ended.Sub(run.Started)+s.settings.Soak)
	}
	return soak
}

// isBrief reports whether a short look will do. What differs between install modes is what the operator
// may do and what it watches, so a further mode gets the full waits only once a request is denied.
func (s *Session) isBrief(now check.Input) bool {
	return (s.stage.Name == report.StageInstallMode || s.judged.IsAdvisory()) && len(check.Warnings(now.Subject)) == 0
}
