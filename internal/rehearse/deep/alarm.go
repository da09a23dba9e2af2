package deep

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
)

// This file decides what an outcome shows, and confirms that by running it again.

// claimed is the difference for an object that two resources both control.
const claimed = "(claimed)"

// differences returns those that count under the trial's rule.
func (t Trial) differences(want, got Outcome) []Difference {
	switch t.Rule {
	case finding.CrashSafety, finding.Retry, finding.StaleRead:
		// A claim that the operator resizes undisturbed counts, though it has not touched that now.
		whole := got
		whole.Operands = slices.Concat(got.Operands, got.Claims)
		return append(differences(want, whole), surplusDeletions(want, got)...)
	case finding.Drift:
		// What else changes with it, such as a Secret that a certificate is in, is the operator's way of mending it.
		operand := t.last().Operand
		return slices.DeleteFunc(differences(want, got), func(d Difference) bool {
			return d.Object != operand || t.last().Do == Remove && d.Field != missing
		})
	}
	return differences(want, got)
}

// sharedOperands finds the objects that are controlled by whichever resource there is, under one name. A name that the spec gives is the user's choice.
func (t Trial) sharedOperands(ofOne, ofOther Outcome) (all []Difference) {
	spec, others := asJSON(t.Steps[0].Spec), byID(ofOther)
	for _, o := range ofOne.Operands {
		id := o.ID()
		isChosen := slices.ContainsFunc(strings.Split(spec, `"`), func(word string) bool {
			return len(word) > 2 && strings.HasPrefix(id.Name, word) && !strings.Contains(spec, `"`+word+`":`)
		})
		if o.Made && o.controller() != "" && len(others[id]) > 0 && !strings.Contains(id.Name, "*") && !isChosen {
			all = append(all, Difference{Object: id, Field: claimed})
		}
	}
	return all
}

var listIndex = regexp.MustCompile(`\[\d+\]`)

// cause is the same for alarms that one mistake is likely to explain.
func (t Trial) cause(found []Difference) string {
	rule := t.Rule
	if rule == finding.Retry { // whatever cuts a reconcile short shows the same mistake
		rule = finding.CrashSafety
	}
	// A digest of the rest differs whenever that does.
	first := found[max(0, slices.IndexFunc(found, func(d Difference) bool { return !strings.Contains(d.Field, "annotations.") }))]
	var occasion Action
	switch last := t.last(); last.Do {
	case Tamper, Upgrade:
		occasion = last.Do
	case Rewind:
		occasion = t.Steps[last.To].Do
	default:
	}
	return fmt.Sprint(rule, " ", first.Object, " ", listIndex.ReplaceAllString(first.Field, ""), " ", occasion)
}

func panicCause(o Outcome) string {
	if o.Panic.Position.File == "" {
		return o.Panic.Message
	}
	return o.Panic.Position.String()
}

// alarm confirms a trial, unless its cause is known.
func (c *Campaign) alarm(ctx context.Context, w work, t Trial, cause string, known masks) error {
	var isKnown bool
	c.update(func() { isKnown, c.causes[cause] = c.causes[cause], true })
	if isKnown {
		return nil
	}
	j := &judge{Trial: t, bench: w, cause: cause}
	if f, isTrue := j.confirm(ctx, maps.Clone(known)); isTrue && j.err == nil {
		return c.report(w.job, j, f)
	}
	c.update(func() { delete(c.causes, cause) })
	return j.err
}

// replay runs a trial that a file has named.
func (c *Campaign) replay(ctx context.Context, w work, t Trial) error {
	j := &judge{Trial: t, bench: w}
	f, isTrue := j.confirm(ctx, masks{})
	switch {
	case j.err != nil:
		return j.err
	case j.obstacle != "":
		c.passOver("the trial", j.obstacle)
		return nil
	}
	c.update(func() { c.tried++ })
	if isTrue {
		return c.report(w.job, j, f)
	}
	return nil
}

// judge runs one trial patiently.
type judge struct {
	Trial
	bench Bench
	cause string
	// seen is what came of each step, the first time.
	seen []Outcome
	// err is the bench's first, and obstacle says why the trial has shown nothing either way.
	err      error
	obstacle string
}

// end returns what comes of the last of some steps that can be taken.
func (j *judge) end(ctx context.Context, steps []Step) Outcome {
	var all []Outcome
	if j.err == nil {
		all, j.err = j.bench.Run(ctx, j.Resource, steps, Patient)
	}
	if j.err != nil {
		return Outcome{Missed: true}
	}
	if j.seen == nil {
		j.seen = all
	}
	return all[len(all)-1]
}

// confirm runs the trial and its reference twice each. Only what differs both times, and not between the references, is a fault.
func (j *judge) confirm(ctx context.Context, known masks) (f finding.Finding, isTrue bool) {
	got := j.end(ctx, j.Steps)
	switch {
	case got.Panic != nil:
		return *got.Panic, true
	case got.Missed:
		j.obstacle = "the moment to strike at does not come"
		return f, false
	case got.Refused != "" && slices.Contains([]finding.Rule{finding.Panic, finding.PathDependent, finding.Recovery, finding.Collision}, j.Rule):
		return f, false // to refuse the step is a cure
	case j.Rule == finding.Panic:
		return f, false
	}
	want := j.end(ctx, j.Reference)
	if j.obstacle = cmp.Or(got.Refused, want.Refused); j.obstacle != "" {
		return f, false
	}
	if j.Rule == finding.Collision {
		fought := j.foughtOver(j.end(ctx, j.Steps[:1]), want, got)
		return j.describe(fought, want, got), len(fought) > 0
	}
	found := known.apply(j.differences(want, got))
	if len(found) == 0 {
		return f, false
	}

	again := j.end(ctx, j.Steps)
	known.learn(want, j.end(ctx, j.Reference))
	repeated := j.differences(want, again)
	found = slices.DeleteFunc(known.apply(found), func(d Difference) bool {
		return !slices.ContainsFunc(repeated, func(other Difference) bool { return other.place() == d.place() })
	})
	return j.describe(found, want, got), len(found) > 0 && !again.Missed
}

// foughtOver returns the objects that each of two resources has on its own, if side by side they keep failing or never rest.
// Otherwise it returns those that pass to the second, or that cannot suit both. An operator that serves only one resource says so, and does not fight.
func (t Trial) foughtOver(first, second, both Outcome) []Difference {
	shared := t.sharedOperands(first, second)
	if both.Loops || both.Failure != "" && gist(both.Failure) != gist(second.Failure) {
		return shared
	}
	if !slices.Equal(both.conditions(), second.conditions()) {
		return nil
	}
	alone, together, unlike := byID(first), byID(both), differences(first, second)
	return slices.DeleteFunc(shared, func(s Difference) bool {
		isTaken := len(together[s.Object]) > 0 && together[s.Object][0].controller() != alone[s.Object][0].controller()
		suitsOnlyOne := slices.ContainsFunc(unlike, func(d Difference) bool { return d.Object == s.Object && !strings.HasPrefix(d.Field, "metadata.") })
		return !isTaken && !suitsOnlyOne
	})
}
