package deep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/kubeapi/crdschema"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// This file has the trials of one sample.

// The ranks of the trials that are no variation. Those of a variation's faults come after its own.
const (
	// rankOfKnownFailure is for a job that had shown a fault before the campaign was interrupted.
	rankOfKnownFailure = -2
	rankOfDrift        = 1
	rankOfCollision    = 1
	rankOfStaleRead    = 1
	rankOfCrash        = 2
	rankOfUpgrade      = 3
	rankOfDoubt        = 3
	rankOfRetry        = 4
)

// subject is a sample, and what is known of it undisturbed.
type subject struct {
	campaign *Campaign
	resource Resource
	// create is the step that creates it as it is written.
	create Step
	schema *crdschema.Schema

	// These are set before any further job runs.
	base  Outcome
	masks masks
	pace  Pace
	// varyingStatus has the fields of its status that vary by themselves.
	varyingStatus []string
	// updated has the objects that any change has reached. It is guarded by the campaign's mutex.
	updated map[ID]bool
	// from is set if it is a sample of that earlier release.
	from string
}

// subjectsOf returns the samples of a release's first round, as far as the new release has their kinds.
func subjectsOf(c *Campaign, r *plan.Release) (all []*subject) {
	for _, i := range r.Rounds()[0] {
		if s, isOwn := newSubject(c, r.Samples[i]); isOwn {
			all = append(all, s)
		}
	}
	return all
}

// key is the same for it in every run.
func (s *subject) key() string { return s.resource.Namespace + "/" + s.String() }

func newSubject(c *Campaign, sample manifest.Object) (s *subject, isOwn bool) {
	crd, isOwn := c.release.CRDOf(sample.GroupVersionKind().GroupKind())
	if !isOwn {
		return nil, false
	}
	spec, _ := sample.Object["spec"].(map[string]any)
	s = &subject{
		campaign: c, create: Step{Do: Create, Name: cmp.Or(sample.GetName(), "sample"), Spec: spec}, masks: masks{}, updated: map[ID]bool{},
		resource: Resource{
			APIVersion: sample.GetAPIVersion(), Kind: sample.GetKind(), Namespace: sample.GetNamespace(),
			Labels: sample.GetLabels(), Annotations: sample.GetAnnotations(),
		},
	}
	if root := crdschema.Root(crd.CustomResourceDefinition, sample.GroupVersionKind().Version).Schema; root != nil {
		s.schema = new(root.Properties["spec"])
	}
	return s, true
}

// errCutShort ends a job whose steps could not all be taken.
var errCutShort = errors.New("a step was refused, or the operator panicked")

// run takes some steps, and reports a panic.
func (s *subject) run(ctx context.Context, w work, steps ...Step) ([]Outcome, error) {
	all, err := w.Run(ctx, s.resource, steps, s.pace)
	if err != nil {
		return nil, err
	}
	last := all[len(all)-1]
	if last.Panic != nil {
		err = s.campaign.alarm(ctx, w, Trial{Rule: finding.Panic, Resource: s.resource, From: s.from, Steps: steps[:len(all)]}, panicCause(last), nil)
	}
	if last.Panic != nil || last.Refused != "" {
		return all, cmp.Or(err, errCutShort)
	}
	return all, nil
}

func (s *subject) String() string { return s.resource.Kind + " " + s.create.Name }

// life is the steps that create the sample, delete it, and create it again.
func (s *subject) life() []Step {
	return []Step{s.create, {Do: Delete, Name: s.create.Name}, s.create}
}

// learn runs the sample undisturbed, to see what varies by itself and how long the operator takes. It returns what came of its life, as far as that got.
func (s *subject) learn(ctx context.Context, w work) ([]Outcome, error) {
	s.pace = Patient
	patient, err := s.run(ctx, w, s.create)
	if err != nil || len(patient[0].Operands) == 0 {
		return patient, cmp.Or(err, errCutShort)
	}
	s.base, s.pace = patient[0], Quick
	life, err := s.run(ctx, w, s.life()...)
	if err == nil {
		var again []Outcome
		if again, err = s.run(ctx, w, s.create); err != nil {
			return again, err
		}
		s.masks.learn(life[0], again[0])
		if len(s.masks.apply(differences(s.base, life[0]))) == 0 && len(byID(life[0])) == len(byID(s.base)) {
			return life, nil
		}
	} else if !errors.Is(err, errCutShort) {
		return nil, err
	}

	// The operator takes longer than it is busy.
	s.pace, s.masks = Patient, masks{}
	if life, err = s.run(ctx, w, s.life()...); err == nil {
		s.masks.learn(s.base, life[0])
	}
	return life, err
}

// begin learns how the sample goes, and plans its trials from that.
func (s *subject) begin(ctx context.Context, w work) error {
	life := s.life()
	first, err := s.learn(ctx, w)
	if errors.Is(err, errCutShort) {
		last, why := first[len(first)-1], "the operator makes no object for it alone"
		if last.Panic != nil {
			why = "the operator panics"
		}
		s.campaign.passOver(s.String(), cmp.Or(last.Refused, last.Failure, why))
	}
	if err != nil {
		return err
	}

	s.varyingStatus = statusDifferences(s.base, first[0])
	s.campaign.update(func() { s.campaign.tried++ })
	jobs := slices.Concat(s.faultJobs(0, life[:1], first[0]), s.faultJobs(0, life[:2], first[1]), s.driftJobs(), s.rewindJobs(life, first[2]))
	jobs = append(jobs, s.mergeJob(life, first[2]), newJob(rankOfCollision, []any{finding.Collision, s.key()}, s.tryCollision))
	if s.schema != nil {
		for _, v := range variationsOf(s.schema, s.create.Spec) {
			j := newJob(v.rank, []any{s.key(), v.says}, func(ctx context.Context, w work) error { return s.vary(ctx, w, v) })
			j.group = s.key() + v.field // it takes all of a field's values to tell that it is ignored
			jobs = append(jobs, j)
		}
	}
	s.campaign.share(jobs...)
	for _, d := range s.campaign.derivedFor(s) {
		s.campaign.add(s.trialJob(d.Rank, d.Trial, nil))
	}
	return nil
}

// compare raises an alarm if a trial has not ended as its reference.
func (s *subject) compare(ctx context.Context, w work, t Trial, want, got Outcome) error {
	t.Resource, t.From = s.resource, s.from
	found := s.masks.apply(t.differences(want, got))
	if got.Missed {
		s.campaign.update(func() { s.campaign.Missed++ })
	}
	if len(found) == 0 || got.Missed {
		return nil
	}
	found, isInDoubt := t.weigh(found, want, got)
	cause := t.cause(found)
	if isInDoubt && t.Rule == finding.PathDependent && !s.everUpdates(found) {
		// If it gets to none of these objects for any change, one finding says all there is to say. Later trials may yet show that it does.
		if cause = "waiting " + s.key(); w.trial == nil {
			s.campaign.derive(s, s.trialJob(rankOfDoubt, t, &want))
			return nil
		}
	}
	return s.campaign.alarm(ctx, w, t, cause, s.masks)
}

func (s *subject) everUpdates(found []Difference) (isSo bool) {
	s.campaign.update(func() { isSo = slices.ContainsFunc(found, func(d Difference) bool { return s.updated[d.Object] }) })
	return isSo
}

// Tampering returns a JSON patch that breaks an operand, or "" for a kind of which none is known.
func Tampering(item record.Item) string {
	const replace = `[{"op": "replace", "path": %q, "value": %s}]`
	data, _ := item.Content["data"].(map[string]any)
	switch {
	case item.Is("deployments.apps", "statefulsets.apps", "daemonsets.apps"):
		return fmt.Sprintf(replace, "/spec/template/spec/containers/0/image", `"example.invalid/edited:1"`)
	case item.Is("services") && len(record.As[corev1.Service](item).Spec.Selector) > 0:
		return fmt.Sprintf(replace, "/spec/selector", `{"edited": "true"}`)
	case item.Is("configmaps") && len(data) > 0:
		return fmt.Sprintf(replace, "/data/"+slices.Min(slices.Collect(maps.Keys(data))), `"edited"`)
	}
	return ""
}

// pauses matches a variation that tells the operator to leave things as they are.
var pauses = regexp.MustCompile(`(?i)pause|suspend|unmanaged|hibernat|dry-?run`)

// vary goes from a variation to the sample and back, and holds each end to the creation of the same spec.
func (s *subject) vary(ctx context.Context, w work, v variation) error {
	create := Step{Do: Create, Name: s.create.Name, Spec: v.spec, Says: v.says}
	change, back := create, s.create
	change.Do, back.Do = Change, Change

	from, err := s.run(ctx, w, create, back)
	if err != nil {
		return err
	}
	fresh := from[0]
	toSample := Trial{Rule: finding.PathDependent, Field: v.field, Steps: []Step{create, back}, Reference: []Step{s.create}}
	failsAnew := fresh.Failure != "" && gist(fresh.Failure) != gist(s.base.Failure)
	if len(fresh.Operands) == 0 || fresh.Loops || failsAnew || fresh.isHeldUp(s.base) || pauses.MatchString(v.says) {
		toSample.Rule = finding.Recovery
		return s.compare(ctx, w, toSample, s.base, from[1])
	}
	changesNothing := len(s.masks.apply(differences(s.base, fresh))) == 0
	s.campaign.update(func() {
		field := s.resource.Kind + " " + v.field
		if !changesNothing || s.showsElsewhere(v, fresh) {
			s.campaign.Used[field] = true
			delete(s.campaign.Ignored, field)
		} else if v.isSet && s.base.Failure == "" && !s.campaign.Used[field] {
			s.campaign.Ignored[field] = true
		}
	})
	if changesNothing {
		return nil
	}

	steps := []Step{s.create, change}
	if v.between != nil { // up, and then part of the way down
		steps = append(steps, Step{Do: Change, Name: s.create.Name, Spec: v.between.spec, Says: v.between.says})
	}
	to, err := s.run(ctx, w, steps...)
	if len(to) < 2 || to[1].Refused != "" || to[1].Panic != nil {
		if errors.Is(err, errCutShort) {
			err = s.compare(ctx, w, toSample, s.base, from[1])
		}
		return err
	}
	if s.hasNewWrites(to[1]) {
		s.campaign.derive(s, s.faultJobs(v.rank, steps[:2], to[1])...)
	}
	if to[1].deletes() {
		s.campaign.derive(s, s.rewindJobs(steps[:2], to[1])...)
	}
	if len(steps) > 2 && err == nil {
		s.campaign.derive(s, s.mergeJob(steps, to[2]))
	}

	toVariation := Trial{Rule: finding.PathDependent, Field: v.field, Steps: steps[:2], Reference: []Step{create}}
	toSample.Reached, toVariation.Reached = s.reached(s.base, fresh, to[1]), s.reached(fresh, s.base, from[1])
	return cmp.Or(s.compare(ctx, w, toSample, s.base, from[1]), s.compare(ctx, w, toVariation, fresh, to[1]))
}

// reached returns the objects that a change has brought from one state to another, as it should.
func (s *subject) reached(from, want, got Outcome) (all []ID) {
	wrong := s.masks.apply(differences(want, got))
	for _, d := range s.masks.apply(differences(from, want)) {
		if !slices.Contains(all, d.Object) && !slices.ContainsFunc(wrong, func(w Difference) bool { return w.Object == d.Object }) {
			all = append(all, d.Object)
			s.campaign.update(func() { s.updated[d.Object] = true })
		}
	}
	return all
}

// showsElsewhere reports whether a variation shows where trials do not look: in the status, in a claim, or in a pull policy.
func (s *subject) showsElsewhere(v variation, varied Outcome) bool {
	inStatus := slices.ContainsFunc(statusDifferences(s.base, varied), func(field string) bool { return !slices.Contains(s.varyingStatus, field) })
	return inStatus || len(varied.Operands) != len(s.base.Operands) || strings.HasSuffix(v.field, "ullPolicy")
}

var numbers = regexp.MustCompile(`\d+`)

// gist is an error without the addresses and counts that differ each time.
func gist(failure string) string { return numbers.ReplaceAllString(failure, "") }

// tryCollision creates the sample twice, under two names.
func (s *subject) tryCollision(ctx context.Context, w work) error {
	other := s.create
	other.Name = "other"
	alone, err := s.run(ctx, w, other)
	if err != nil {
		return err
	}
	t := Trial{Rule: finding.Collision, Resource: s.resource, Steps: []Step{s.create, other}, Reference: []Step{other}}
	shared := t.sharedOperands(s.base, alone[0])
	if len(shared) == 0 {
		return nil
	}
	return s.campaign.alarm(ctx, w, t, t.cause(shared), s.masks)
}
