package check

import (
	"slices"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/words"
)

// refusedChange is an update of an operand that failed because a field cannot change.
type refusedChange struct {
	record.Request
	field string
}

// refusedChanges returns those of the operator that it has not got past: by a later update, or by making the object anew.
func (in Input) refusedChanges() (all []refusedChange) {
	settled := map[record.Key]bool{}
	for _, r := range slices.Backward(in.Requests) {
		if !r.IsWrite() || r.Subresource != "" || settled[r.Key] {
			continue
		}
		if r.Succeeded() {
			settled[r.Key] = true
		} else if field, isImmutable := words.ImmutableField(r.Message); isImmutable && r.Verb != "create" {
			settled[r.Key] = true
			all = append(all, refusedChange{r, field})
		}
	}
	return all
}

func (c refusedChange) finding(r *plan.Release) finding.Finding {
	return finding.New(finding.Error, finding.OperandImmutable, "%s cannot update %s, which an earlier release created: %s is immutable", r, c.Key, c.field).
		WithFix("keep the field as it was, or have the operator delete the object and create it again")
}

// swallowedRefusals reports a refused change that no reconcile fails for. The operand then never gets that update, nor any later one.
func swallowedRefusals(in Input) (found []finding.Finding) {
	if in.Window.Before == nil || slices.ContainsFunc(in.Round, func(o Outcome) bool { return o.fault != nil }) {
		return nil
	}
	for _, c := range in.refusedChanges() {
		before := in.Window.Before.Find(c.Key)
		if before == nil || in.All.Objects[c.Key].UID != before.UID {
			continue
		}
		f := c.finding(in.Release).About(itemObject(*before)).WithEvidence(shorten(c.Message))
		// What the earlier release was refused as well has nothing to do with the upgrade.
		if slices.ContainsFunc(in.All.Requests, func(r record.Request) bool {
			return r.Key == c.Key && r.Code == c.Code && r.At.Before(in.Window.Before.At)
		}) {
			f.Severity = finding.Warning
		}
		found = append(found, f)
	}
	return found
}
