package deep

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/sandbox/apiproxy"
)

// This file words a confirmed alarm.

// shownDifferences is how many a finding lists.
const shownDifferences = 5

func (t Trial) describe(found []Difference, want, got Outcome) finding.Finding {
	if len(found) == 0 {
		return finding.Finding{}
	}
	found, isInDoubt := t.weigh(found, want, got)
	first := found[0].Object
	f := finding.New(finding.Error, t.Rule, "").About(finding.Object{Kind: first.Kind, Namespace: first.Namespace, Name: first.Name})
	f.Message, f.Fix = t.words(first)
	if t.Rule == finding.Collision {
		return f
	}

	var evidence []string
	for _, d := range found[:min(len(found), shownDifferences)] {
		evidence = append(evidence, "then "+d.String())
	}
	if got.Failure != "" && got.Failure != want.Failure {
		evidence = append(evidence, "and its reconciler keeps failing: "+got.Failure)
	}
	switch {
	case t.last().Do == Tamper:
		f.Severity = finding.Warning
	case t.Rule == finding.PathDependent && got.declines() && !want.declines(), t.mergesEvents() && want.declines() && !got.declines():
		f.Severity = finding.Warning
		evidence = append(evidence, "the resource's status says that the operator declines the change")
	case isInDoubt:
		f.Severity = finding.Warning
		evidence = append(evidence, "the operator has not finished, and may be waiting for an operand that is simulated; with --online, that really runs")
	}
	return f.WithEvidence(evidence...)
}

func (t Trial) mergesEvents() bool {
	return slices.ContainsFunc(t.Steps, func(s Step) bool { return s.Unseen })
}

// proven returns those of some differences that show a fault whatever the operator would do later. No later step undoes a deletion,
// and an operator that sets a field when it is changed one way has got as far as that field. To remove a pod, it may well ask that first.
func (t Trial) proven(found []Difference) []Difference {
	return slices.DeleteFunc(slices.Clone(found), func(d Difference) bool {
		isReached := slices.Contains(t.Reached, d.Object) && d.Field != missing && d.Field != surplus && !strings.HasSuffix(d.Field, "replicas")
		return d.Field != deletions && !isReached
	})
}

// weigh returns the differences that count, and whether they may all be due to an operand that is simulated.
func (t Trial) weigh(found []Difference, want, got Outcome) (counted []Difference, isInDoubt bool) {
	if !mayWaitForOperand(want, got) {
		return found, false
	}
	if proven := t.proven(found); len(proven) > 0 {
		return proven, false
	}
	return found, true
}

// words says what has become of an object, and how to mend that.
func (t Trial) words(object ID) (message, fix string) {
	const ensure = "ensure each object on every reconcile, whatever exists already, and record that work is done only after it is"
	kind, last := t.Resource.Kind, t.last()
	switch {
	case t.Rule == finding.PathDependent:
		return fmt.Sprintf("changing %s of a %s does not give the %s that creating it so does", t.Field, kind, object),
			"have the operator update what exists, and delete what it no longer makes; or make the field immutable, with the rule self == oldSelf"
	case t.Rule == finding.Recovery:
		return fmt.Sprintf("after a bad value of %s, correcting the %s does not mend %s", t.Field, kind, object),
			"have each reconcile bring every object to what the spec says now"
	case t.Rule == finding.Collision:
		return fmt.Sprintf("any two resources of kind %s in a namespace fight over %s", kind, object), "make its name of the resource's name"
	case last.Do == Tamper:
		return fmt.Sprintf("an edit of %s is not undone", object), "watch it with Owns, and set its fields on every reconcile"
	case last.Do == Remove:
		return fmt.Sprintf("%s does not come back when it is deleted", object), "watch it with Owns, and ensure it on every reconcile"
	case last.Do == Rewind:
		return fmt.Sprintf("an operator that restarts with a stale cache harms %s", object),
			"delete an object only with its UID as a precondition, and only if it belongs to the UID that is being reconciled"
	case t.mergesEvents():
		return fmt.Sprintf("an operator that hears of two steps as one leaves %s wrong", object),
			"decide from the present state alone, and filter no event in which the resource's UID has changed"
	case last.Fault.Kind == apiproxy.Delay:
		return fmt.Sprintf("an operator whose cache lags behind its own writes leaves %s wrong", object),
			"give each object a fixed name, so that a second creation fails, or read it past the cache"
	case last.Do == Upgrade:
		return fmt.Sprintf("an upgrade that is cut short at a %s of %s leaves %s wrong", last.Fault.Write.Verb, last.Fault.Write.Resource, object), ensure
	}
	return fmt.Sprintf("a reconcile that is cut short at a %s of %s leaves %s wrong", last.Fault.Write.Verb, last.Fault.Write.Resource, object), ensure
}

// report adds a finding, with its trial's steps and a file that runs them again.
func (c *Campaign) report(of *job, j *judge, f finding.Finding) error {
	t := j.Trial
	failure := record.FailedTrial{Rule: f.Rule, Message: f.Message, Cause: fmt.Sprintf("%016x", hashOf(j.cause)), Order: of.order(), Trial: t.text()}
	var err error
	if failure.Replay, err = Keep(failure.Trial); err != nil {
		return err
	}
	var evidence []string
	for i, step := range t.Steps {
		evidence = append(evidence, fmt.Sprintf("%d. %s", i+1, step.describe(t.Resource.Kind)))
	}
	for i, outcome := range j.seen {
		failure.Steps = append(failure.Steps, timelineOf(t.Steps[i], t.Resource.Kind, outcome))
	}
	if t.Field != "" {
		_, version, _ := strings.Cut(t.Resource.APIVersion, "/")
		f.Position = cmp.Or(f.Position, c.release.FieldInSource(t.Resource.Kind, version, t.Field))
	}
	f = f.WithEvidence(append(evidence, f.Evidence, "to see it again: slipway rehearse --replay "+failure.Replay)...)
	c.update(func() {
		c.findings, c.failures = append(c.findings, f), append(c.failures, failure)
		c.Failing[of.key] = true
	})
	return nil
}

// shownWrites is how many of a step a timeline has. An operator that loops makes thousands.
const shownWrites = 40

func timelineOf(step Step, kind string, o Outcome) record.TrialStep {
	timeline := record.TrialStep{Step: step.describe(kind), Writes: []record.TrialWrite{}, Omitted: max(0, len(o.Writes)-shownWrites)}
	for i, point := range o.numberedWrites()[:len(o.Writes)-timeline.Omitted] {
		r := o.Writes[i]
		timeline.Writes = append(timeline.Writes, record.TrialWrite{
			Milliseconds: r.At.Sub(o.Began).Milliseconds(), Verb: point.Verb, Resource: point.Resource, Name: r.Name, Code: r.Code,
			// A write that the proxy refuses never reaches the API server, which keeps the record.
			Struck: point == step.Fault.Write && (step.Fault.Kind == apiproxy.Crash || step.Fault.Kind == apiproxy.Timeout),
		})
	}
	return timeline
}
