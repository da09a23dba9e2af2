package rehearse

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// steadyAfter is how long a reconciler must keep failing before its sample counts as blocked.
const steadyAfter = 4 * time.Second

const (
	failingFix = "correct the reconciler; or if its error names something that users have and the sandbox lacks, supply that (--suggest proposes how)"
	hungFix    = "have the reconciler return, with RequeueAfter, in place of waiting; if it only needs longer, raise timing.patience in slipway.yaml"
)

// unfinished returns the verdict on a sample whose last reconcile has failed or does not return. The log gives only the wording.
func (d *driver) unfinished(ctx context.Context, now moment, s *sample, last lastReconcile, e *evidence) (v verdict, found bool) {
	if last.result == hung {
		return d.hanging(now, s, last), true
	}
	failure := check.LastError(now.op.Operator, s.GetKind(), s.GetName())
	if last.result == partly {
		failure = check.LastError(now.op.Operator, s.GetKind(), "")
	}
	isFailing := last.result == failed || last.result == partly
	if last.result == unmetered {
		var isOpen bool
		if isFailing, isOpen = d.logsFailure(ctx, now, s, e); isOpen {
			return verdict{sample: s, outcome: report.Blocked, open: true, detail: "its reconciler has failed: " + failure, fix: failingFix}, true
		}
	}
	if !isFailing {
		delete(e.failing, s)
		return v, false
	}
	if e.failing[s].IsZero() {
		e.failing[s] = time.Now()
	}

	detail := "its reconciler keeps failing"
	if last.result == partly {
		detail = "controller " + last.controller + " keeps failing on some of its objects"
	}
	if failure != "" {
		detail += ": " + failure
	}
	v = s.blocked(time.Since(e.failing[s]) < steadyAfter, detail, failingFix)
	v.deniable = failure == "" || strings.Contains(failure, "forbidden")
	v.partly = last.result == partly
	if d.hasRegressed(s, last) {
		v.fault = new(d.regression(now, s, failure))
		v.open = time.Since(e.failing[s]) < max(steadyAfter, d.setup.patience/2) // an error takes more proof
	}
	return v, true
}

// logsFailure stands in for the counters where there are none, and the log is the only witness of a failure.
// It logs no success, so an error counts once it has been repeated. Until then the sample is nudged, and open is set.
func (d *driver) logsFailure(ctx context.Context, now moment, s *sample, e *evidence) (isFailing, open bool) {
	var changed time.Time
	for _, key := range append(now.Owned(s.GetUID()), d.keyOf(s)) {
		if at := now.Objects[key].Changed; at.After(changed) {
			changed = at
		}
	}
	standing, steady := check.StandingError(now.op.Operator, s.GetKind(), s.GetName(), changed)
	if standing && !steady && e.nudges[s] < nudgeAttempts {
		e.nudges[s]++
		e.nudged = time.Now()
		d.nudge(ctx, s)
		return false, true
	}
	return steady, false
}

func (d *driver) hanging(now moment, s *sample, last lastReconcile) verdict {
	v := s.blocked(false, "a reconcile of controller "+last.controller+" does not return", hungFix)
	v.hung = true
	if d.hasRegressed(s, last) {
		v.fault = new(finding.New(finding.Error, finding.NotReconciled, "%s never finishes a reconcile of %s, which an earlier release reconciled", d.step.release, s).
			WithEvidence("controller " + last.controller + " is still in it " + after(now.waited)).WithFix(hungFix))
		v.open = now.waited < 2*d.setup.patience // an error takes more proof
		v.patient = true
	}
	return v
}

// hasRegressed reports whether a failure is known to be of an object that an earlier release reconciled.
func (d *driver) hasRegressed(s *sample, last lastReconcile) bool {
	if last.guessed && strings.Contains(last.controller, ",") {
		return false // it may be of a controller that has nothing to do with it
	}
	suspects := []*sample{s}
	if last.result == partly || last.result == hung { // it may be of any of the kind
		suspects = slices.DeleteFunc(slices.Clone(d.samples), func(other *sample) bool { return other.GetKind() != s.GetKind() })
	}
	return !slices.ContainsFunc(suspects, func(s *sample) bool {
		switch d.step.name {
		case stageUpgrade:
			return !s.worked
		case stageFreshInstall:
			return d.plan.SameSource || !d.isAsBefore(s)
		}
		return true
	})
}

// isAsBefore reports whether an earlier release has reconciled a sample with this one's name and spec.
func (d *driver) isAsBefore(s *sample) bool {
	before, reconciled := d.proven[versionedID(s.Object)]
	return reconciled && reflect.DeepEqual(before, s.written)
}

// regression is the finding for a sample that worked under an earlier release, and now keeps failing.
func (d *driver) regression(now moment, s *sample, failure string) finding.Finding {
	if failure == "" {
		failure = "its log does not say why, but its metrics count the errors"
	}
	if r, field, refused := immutableRefusal(now.op.Requests); refused && d.step.name == stageUpgrade {
		return finding.New(finding.Error, finding.OperandImmutable, "%s cannot update %s, which an earlier release created: %s is immutable", d.step.release, r.Key, field).
			WithEvidence(fmt.Sprintf("the reconciler of %s keeps failing: %s", s, failure)).WithFix("keep the field as it was, or have the operator delete the object and create it again")
	}
	f := finding.New(finding.Error, finding.NotReconciled, "%s keeps failing on %s, which an earlier release reconciled", d.step.release, s).WithEvidence(failure)
	if d.step.name == stageUpgrade {
		return f.WithFix("handle objects as earlier releases left them")
	}
	return f.WithFix("correct the reconciler, which fails on a new object")
}

var immutableField = regexp.MustCompile(`is invalid: \[?([\w.]+)\S*: .*(?:immutable|are forbidden|cannot change)`)

func immutableRefusal(requests []record.Request) (last record.Request, field string, found bool) {
	for _, r := range slices.Backward(requests) {
		if m := immutableField.FindStringSubmatch(r.Message); m != nil && r.Code == http.StatusUnprocessableEntity {
			return r, m[1], true
		}
	}
	return last, "", false
}
