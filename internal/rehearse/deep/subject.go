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
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/sandbox/apiproxy"
)

// This file has the trials of one sample.

// The ranks of the trials that are no variation. Those of a variation's faults come after its own.
const (
	rankOfDrift     = 1
	rankOfCollision = 1
	rankOfStaleRead = 1
	rankOfCrash     = 2
	rankOfRetry     = 4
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

	// faulted has the lists of writes that faults have been planned for. It is guarded by the campaign's mutex.
	faulted map[string]bool
}

func newSubject(c *Campaign, sample manifest.Object) (s *subject, isOwn bool) {
	crd, isOwn := c.release.CRDOf(sample.GroupVersionKind().GroupKind())
	if !isOwn {
		return nil, false
	}
	spec, _ := sample.Object["spec"].(map[string]any)
	s = &subject{
		campaign: c, create: Step{Do: Create, Name: cmp.Or(sample.GetName(), "sample"), Spec: spec}, masks: masks{}, faulted: map[string]bool{},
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
func (s *subject) run(ctx context.Context, b Bench, steps ...Step) ([]Outcome, error) {
	all, err := b.Run(ctx, s.resource, steps, s.pace)
	if err != nil {
		return nil, err
	}
	last := all[len(all)-1]
	if last.Panic != nil {
		err = s.campaign.alarm(ctx, b, Trial{Rule: finding.Panic, Resource: s.resource, Steps: steps[:len(all)]}, panicCause(last), nil)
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
func (s *subject) learn(ctx context.Context, b Bench) ([]Outcome, error) {
	s.pace = Patient
	patient, err := s.run(ctx, b, s.create)
	if err != nil || len(patient[0].Operands) == 0 {
		return patient, cmp.Or(err, errCutShort)
	}
	s.base, s.pace = patient[0], Quick
	life, err := s.run(ctx, b, s.life()...)
	if err == nil {
		var again []Outcome
		if again, err = s.run(ctx, b, s.create); err != nil {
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
	if life, err = s.run(ctx, b, s.life()...); err == nil {
		s.masks.learn(s.base, life[0])
	}
	return life, err
}

// begin learns how the sample goes, and plans its trials from that.
func (s *subject) begin(ctx context.Context, b Bench) error {
	life := s.life()
	first, err := s.learn(ctx, b)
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
	s.planFaults(0, life[:1], first[0])
	s.planFaults(0, life[:2], first[1])
	s.planStaleRead(life, 1, first[2])
	s.planDrift()
	s.campaign.add(rankOfCollision, s.tryCollision)
	if s.schema != nil {
		for _, v := range variationsOf(s.schema, s.create.Spec) {
			s.campaign.add(v.rank, func(ctx context.Context, b Bench) error { return s.vary(ctx, b, v) })
		}
	}
	return nil
}

// compare raises an alarm if a trial has not ended as its reference.
func (s *subject) compare(ctx context.Context, b Bench, t Trial, want, got Outcome) error {
	t.Resource = s.resource
	found := s.masks.apply(t.differences(want, got))
	if got.Missed {
		s.campaign.update(func() { s.campaign.missed++ })
	}
	if len(found) == 0 || got.Missed {
		return nil
	}
	return s.campaign.alarm(ctx, b, t, t.cause(found), s.masks)
}

// plan adds a trial whose reference has ended as want.
func (s *subject) plan(rank int, t Trial, want Outcome) {
	s.campaign.add(rank, func(ctx context.Context, b Bench) error {
		got, err := s.run(ctx, b, t.Steps...)
		if err != nil {
			return err
		}
		return s.compare(ctx, b, t, want, got[len(got)-1])
	})
}

// planFaults adds a trial for each fault at each write of the last of some steps, unless another workload had the same writes.
func (s *subject) planFaults(rank int, steps []Step, want Outcome) {
	points := want.points()
	isNew := false
	s.campaign.update(func() {
		key := string(steps[len(steps)-1].Do) + asJSON(points)
		isNew, s.faulted[key] = !s.faulted[key], true
	})
	if !isNew {
		return
	}
	for _, point := range points {
		for _, kind := range []apiproxy.FaultKind{apiproxy.Crash, apiproxy.ServerError, apiproxy.Timeout, apiproxy.Conflict} {
			if kind == apiproxy.Conflict && point.Verb != "update" && point.Verb != "patch" {
				continue
			}
			t, ownRank := Trial{Rule: finding.Retry, Steps: slices.Clone(steps), Reference: steps}, rankOfRetry
			if kind == apiproxy.Crash {
				t.Rule, ownRank = finding.CrashSafety, rankOfCrash
			}
			t.Steps[len(steps)-1].Fault = apiproxy.Fault{Kind: kind, Write: point}
			if want.deletes() { // a crash between a deletion and what follows is the likeliest to do harm
				ownRank--
			}
			s.plan(rank+ownRank, t, want)
		}
	}
}

// planStaleRead adds a trial in which the operator is shown one of some steps again. Only a deletion can do harm that it does not mend by itself.
func (s *subject) planStaleRead(steps []Step, to int, want Outcome) {
	again := append(slices.Clone(steps), Step{Do: Rewind, Name: s.create.Name, To: to})
	s.plan(rankOfStaleRead, Trial{Rule: finding.StaleRead, Steps: again, Reference: steps}, want)
}

// planDrift adds trials in which an operand is deleted or edited. What holds data or credentials could not be made again as it was.
func (s *subject) planDrift() {
	operands := byID(s.base)
	for _, id := range slices.SortedFunc(maps.Keys(operands), ID.compare) {
		o := operands[id][0]
		if !o.Made || o.isMeantToStay() || o.Is(record.Secrets, "namespaces", record.CRDs) || len(operands[id]) > 1 {
			continue
		}
		for _, action := range []Action{Remove, Tamper} {
			if action == Remove || Tampering(o.Item) != "" {
				steps := []Step{s.create, {Do: action, Name: s.create.Name, Operand: id}}
				s.plan(rankOfDrift, Trial{Rule: finding.Drift, Steps: steps, Reference: steps[:1]}, s.base)
			}
		}
	}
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
func (s *subject) vary(ctx context.Context, b Bench, v variation) error {
	create := Step{Do: Create, Name: s.create.Name, Spec: v.spec, Says: v.says}
	change, back := create, s.create
	change.Do, back.Do = Change, Change

	from, err := s.run(ctx, b, create, back)
	if err != nil {
		return err
	}
	fresh := from[0]
	toSample := Trial{Rule: finding.PathDependent, Field: v.field, Steps: []Step{create, back}, Reference: []Step{s.create}}
	failsAnew := fresh.Failure != "" && gist(fresh.Failure) != gist(s.base.Failure)
	if len(fresh.Operands) == 0 || fresh.Loops || failsAnew || fresh.isHeldUp(s.base) || pauses.MatchString(v.says) {
		toSample.Rule = finding.Recovery
		return s.compare(ctx, b, toSample, s.base, from[1])
	}
	if len(s.masks.apply(differences(s.base, fresh))) == 0 {
		if v.isSet && s.base.Failure == "" && !s.showsElsewhere(v, fresh) {
			s.campaign.update(func() { s.campaign.ignored = append(s.campaign.ignored, s.resource.Kind+" "+v.field) })
		}
		return nil
	}
	if err := s.compare(ctx, b, toSample, s.base, from[1]); err != nil {
		return err
	}

	steps := []Step{s.create, change}
	to, err := s.run(ctx, b, steps...)
	if err != nil {
		return err
	}
	s.planFaults(v.rank, steps, to[1])
	if to[1].deletes() {
		s.planStaleRead(steps, 1, to[1])
	}
	return s.compare(ctx, b, Trial{Rule: finding.PathDependent, Field: v.field, Steps: steps, Reference: []Step{create}}, fresh, to[1])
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
func (s *subject) tryCollision(ctx context.Context, b Bench) error {
	other := s.create
	other.Name = "other"
	alone, err := s.run(ctx, b, other)
	if err != nil {
		return err
	}
	t := Trial{Rule: finding.Collision, Resource: s.resource, Steps: []Step{s.create, other}, Reference: []Step{other}}
	shared := t.sharedOperands(s.base, alone[0])
	if len(shared) == 0 {
		return nil
	}
	return s.campaign.alarm(ctx, b, t, t.cause(shared), s.masks)
}
