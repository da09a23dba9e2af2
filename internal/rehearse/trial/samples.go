package trial

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/cluster"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/rehearse/words"
)

// sample is an object that the trial has created.
type sample struct {
	record.Sample
	key record.Key
	// object is as the API server returned it. Its resourceVersion follows the trial's own writes.
	object manifest.Object
}

// crdOf returns the CRD of an object's kind, if the stage's release has it.
func (s *Session) crdOf(o manifest.Object) (plan.CRD, bool) {
	crd, isOwn := s.release.CRDOf(o.GroupVersionKind().GroupKind())
	if isOwn && s.unupgraded[crd.Name].CustomResourceDefinition != nil {
		crd.CustomResourceDefinition = s.unupgraded[crd.Name].CustomResourceDefinition
	}
	return crd, isOwn
}

// versions returns empty objects by which to reach a sample: one for each version that the
// stage's release serves, the stored one first.
func (s *Session) versions(x *sample) (all []*unstructured.Unstructured) {
	kind := x.object.GroupVersionKind()
	in := func(version string) *unstructured.Unstructured {
		u := &unstructured.Unstructured{}
		u.SetGroupVersionKind(kind.GroupKind().WithVersion(version))
		u.SetNamespace(x.Namespace)
		u.SetName(x.Name)
		return u
	}
	if crd, isOwn := s.crdOf(x.object); isOwn {
		for _, v := range crd.Spec.Versions {
			if v.Served && v.Storage {
				all = slices.Insert(all, 0, in(v.Name))
			} else if v.Served {
				all = append(all, in(v.Name))
			}
		}
	}
	if len(all) == 0 {
		all = append(all, in(kind.Version))
	}
	return all
}

// tryFirstRound leaves the samples in place, for an upgrade to find.
func (s *Session) tryFirstRound(ctx context.Context) error {
	return s.tryRound(ctx, s.release.Rounds()[0])
}

// tryEachRound tries all the release's samples, and the user's assertions on the first of them.
func (s *Session) tryEachRound(ctx context.Context) error {
	rounds := s.release.Rounds()
	for i, round := range rounds {
		err := s.tryRound(ctx, round)
		if err == nil && i == 0 {
			err = s.assert(ctx)
		}
		if err == nil && (i < len(rounds)-1 || !s.Keep) {
			err = s.deleteSamples(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// tryProvenRound tries the first round of which the fresh install reconciled any sample. What does not depend on the install mode has been seen there.
func (s *Session) tryProvenRound(ctx context.Context) error {
	isProven := func(i int) bool { return s.result.History.Fresh[plan.VersionedID(s.release.Samples[i])] }
	rounds := s.release.Rounds()
	round := slices.IndexFunc(rounds, func(samples []int) bool { return slices.ContainsFunc(samples, isProven) })
	if round < 0 && len(s.release.CRDs) > 0 {
		return nil // no sample could show anything
	}
	if err := s.tryRound(ctx, rounds[max(0, round)]); err != nil || s.hasShownTooLittle() {
		return err
	}
	return s.deleteSamples(ctx)
}

// tryRound creates some of the release's samples, by index, and waits until they settle.
func (s *Session) tryRound(ctx context.Context, round []int) error {
	if err := s.place(ctx); err != nil {
		return err
	}
	e := newEvidence(time.Now(), s.scrape(ctx, s.now()))
	s.sampled = cmp.Or(s.sampled, e.since)
	created, err := s.createRound(ctx, round)
	if err != nil {
		return err
	}
	if s.mayMoveHome() {
		if e.settled, e.outcomes, err = s.awaitOutcomes(ctx, e); err != nil {
			return err
		}
		if s.now().MayServeOnlyItsHome(e.outcomes) {
			s.moveHome(ctx)
			e = newEvidence(e.since, e.baseline)
			if created, err = s.createRound(ctx, round); err != nil {
				return err
			}
		}
	}
	if err := s.add(created); err != nil {
		return err
	}
	return s.settle(ctx, e)
}

// createRound creates those of some samples that do not exist yet, and returns the window that says which were refused.
func (s *Session) createRound(ctx context.Context, round []int) (record.Window, error) {
	round = slices.DeleteFunc(slices.Clone(round), func(i int) bool {
		return slices.ContainsFunc(s.samples, func(x *sample) bool { return x.Index == i })
	})
	// A webhook may refuse a sample until another exists, so the refused get a second turn.
	var refusals []record.Refusal
	for range 2 {
		due := round
		round, refusals = nil, nil
		for _, i := range due {
			refusal, err := s.createSample(ctx, i)
			if err != nil {
				return record.Window{}, err
			}
			if refusal != nil {
				round, refusals = append(round, i), append(refusals, *refusal)
			}
		}
	}
	w := s.window(record.Created)
	w.Refusals, w.AtHome = refusals, s.isAtHome
	return w, nil
}

// createSample returns a refusal if the cluster will not take the sample.
func (s *Session) createSample(ctx context.Context, index int) (refusal *record.Refusal, err error) {
	written := s.release.Samples[index]
	id := record.Sample{Version: s.stage.Version, Index: index, Namespace: written.GetNamespace(), Name: written.GetName()}
	if s.noManager && s.now().HasSimulatedConversion(written) { // stored, it would also stop OLM's check of the next CRD
		return &record.Refusal{Sample: id, Why: record.NoConversion}, nil
	}
	err = s.await(ctx, func(now check.Input) (string, error) {
		err := s.send(ctx, id, written.Copy())
		if err == nil {
			return "", nil
		}
		why := record.Invalid
		_, isAnswer := errors.AsType[*apierrors.StatusError](err)
		switch isUnreachable := words.WebhookUnreachable(err.Error()); {
		case isUnreachable && now.HasSimulatedConversion(written):
			why = record.NoWebhook
		case isUnreachable && s.waited < s.settings.Patience: // a pod is often Ready before it listens
			return "the webhook of " + written.String(), nil
		case isUnreachable:
			return "", s.stop(ctx, record.Stop{Reason: record.WebhookDown, Sample: id, Text: err.Error()})
		case meta.IsNoMatchError(err):
			why = record.NoSuchKind
		case !isAnswer && written.GetName() != "":
			return "", err
		}
		refusal = &record.Refusal{Sample: id, Why: why, Text: err.Error()}
		return "", nil
	})
	return refusal, err
}

// send makes one attempt to create a sample, and keeps it among the session's if it then exists.
func (s *Session) send(ctx context.Context, id record.Sample, o manifest.Object) error {
	targets := s.settings.Targets(s.stage.Mode)
	if (len(targets) > 0 || !s.cluster.Sandbox) && !slices.Contains(targets, o.GetNamespace()) {
		o.SetNamespace("") // the operator would not see it there, or it is someone else's
	}
	err := s.create(ctx, o, s.sampleNamespace())
	if apierrors.IsAlreadyExists(err) {
		if _, isOwn := s.crdOf(o); !isOwn && !s.cluster.Sandbox && o.GetNamespace() == "" {
			return nil // it is the cluster's own, and must stay
		}
		id.Existed = true
		err = s.client.Get(ctx, client.ObjectKeyFromObject(o), o.Unstructured)
	}
	if err != nil {
		return err
	}
	id.Namespace, id.Name, id.UID, id.Created = o.GetNamespace(), o.GetName(), o.GetUID(), o.GetCreationTimestamp().Time
	mapping, err := s.client.RESTMapper().RESTMapping(o.GroupVersionKind().GroupKind())
	if err != nil {
		return err
	}
	key := record.Key{GroupResource: mapping.Resource.GroupResource(), Namespace: id.Namespace, Name: id.Name}
	s.samples = append(s.samples, &sample{Sample: id, key: key, object: o})
	return nil
}

// deleteSamples deletes the samples while the operator can still finalize them.
func (s *Session) deleteSamples(ctx context.Context) error {
	if s.noManager {
		for _, x := range s.samples { // nothing would finalize them, and reset takes any that stay
			_ = s.client.Patch(ctx, s.versions(x)[0], cluster.NoFinalizers)
			_ = s.client.Delete(ctx, s.versions(x)[0])
		}
		s.samples = nil
	}
	deleted := map[*sample]bool{}
	err := s.await(ctx, func(now check.Input) (string, error) {
		var stays *record.Stop
		for i, x := range slices.Backward(s.samples) {
			stop, err := s.deleteSample(ctx, x, deleted)
			if err != nil {
				return "", err
			}
			if stop == nil {
				s.samples = slices.Delete(s.samples, i, i+1)
			}
			stays = cmp.Or(stays, stop)
		}
		if stays == nil {
			return "", nil
		}
		// A finalizer may take long while it gets somewhere, but not for ever.
		patience := s.settings.Patience
		_, changed := now.All.LastChange()
		if s.waited > patience && time.Since(changed) > patience/2 || s.waited > 3*patience {
			return "", s.stop(ctx, *stays)
		}
		return s.samples[0].object.String() + " to be deleted", nil
	})
	if err != nil {
		return err
	}
	if err := s.awaitCleanUp(ctx); err != nil {
		return err
	}
	return s.survey(ctx)
}

// awaitCleanUp gives an operator that serves no counters its time after a deletion. Such a one often has no finalizer, and deletes its operands itself.
func (s *Session) awaitCleanUp(ctx context.Context) error {
	if s.noManager || s.stage.Name != report.StageUninstall || s.scrape(ctx, s.now()) != nil {
		return nil
	}
	return s.await(ctx, func(now check.Input) (string, error) {
		_, changed := now.All.LastChange()
		if s.waited > s.settings.Patience || min(s.waited, time.Since(changed)) > 2*s.settings.Quiet {
			return "", nil
		}
		return "the operator to clean up", nil
	})
}

// deleteSample deletes a sample, unless it is among the deleted already. It returns why that is still there, or nil once it has gone.
func (s *Session) deleteSample(ctx context.Context, x *sample, deleted map[*sample]bool) (*record.Stop, error) {
	live := s.versions(x)[0]
	err := s.client.Get(ctx, client.ObjectKeyFromObject(live), live)
	// An operator may put a new one in its place at once.
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) || err == nil && live.GetUID() != x.UID {
		return nil, nil
	}
	if err == nil && !deleted[x] {
		// A reconcile that does not return cannot finalize it, nor can an operator that has left its namespace. Either is reported as that.
		op := s.now().Operator
		if s.result.History.Last[x.UID].Hung || check.Watches(op, x.key.GroupResource, "") && !check.Watches(op, x.key.GroupResource, x.Namespace) && x.Namespace != "" {
			_ = s.client.Patch(ctx, live, cluster.NoFinalizers)
		}
		err = client.IgnoreNotFound(s.client.Delete(ctx, live))
		deleted[x] = err == nil
	}
	stop := &record.Stop{Reason: record.Undeleted, Sample: x.Sample, Finalizers: live.GetFinalizers()}
	if _, isAnswer := errors.AsType[*apierrors.StatusError](err); isAnswer {
		stop.Text, err = err.Error(), nil
	}
	return stop, err
}
