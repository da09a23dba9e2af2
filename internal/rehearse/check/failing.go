package check

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

const (
	failingFix = "correct the reconciler; or if its error names something that users have and the sandbox lacks, supply that (--suggest proposes how)"
	hungFix    = "have the reconciler return, with RequeueAfter, in place of waiting; if it only needs longer, raise timing.patience in slipway.yaml"
	// simulatedOperandFix is for a reconcile that does not return, beside a pod that can never answer it.
	simulatedOperandFix = "pass --online, so that the sample's pods really run: they are simulated, and the reconciler may be waiting for their answer"
	// NudgeAttempts is how often a sample is nudged for an answer.
	NudgeAttempts = 3
)

// unfinished returns the outcome of a sample whose last reconcile has failed or does not return. The log gives only the wording.
func (s sample) unfinished() (o Outcome, found bool) {
	detail, kind, name := "its reconciler keeps failing", s.object.GetKind(), s.Name
	switch {
	case s.Last.Result == record.Hung:
		return s.hanging(), true
	case s.Last.Result == record.Partly:
		detail, name = "controller "+s.controllers()+" keeps failing on some of its objects", ""
	case s.Last.Result == record.Failed && s.Last.OwnedKind != "":
		detail, kind, name = "controller "+s.controllers()+" keeps failing on its "+s.Last.OwnedKind, s.Last.OwnedKind, ""
	case s.Last.Result == record.Unmetered:
		// The log is then the only witness. It tells of no success, so an error counts once it has been repeated.
		standing, steady := StandingError(s.Operator, kind, name, s.lastChange())
		if standing && !steady && s.Nudges < NudgeAttempts {
			failure := LastError(s.Operator, kind, name)
			o = Outcome{Is: report.Blocked, Open: true, WantsNudge: true, Detail: "its reconciler has failed: " + failure, fix: failingFix}
			return o.quoting(failure), true
		}
		if !steady {
			return o, false
		}
	case s.Last.Result != record.Failed:
		return o, false
	}

	failure, fix := LastError(s.Operator, kind, name), failingFix
	if failure != "" {
		detail += ": " + failure
	}
	if callsWhatIsNotHere(failure) {
		fix = serviceFix
	}
	lasted := s.Window.At.Sub(cmp.Or(s.FailingSince, s.Window.At))
	o = s.blocked(lasted < SteadyAfter, detail, fix).quoting(failure)
	o.Failing = true
	o.deniable = o.deniable || failure == ""
	o.mayBeAnothers = s.Last.Result == record.Partly
	if s.hasRegressed() {
		o.fault = new(s.regression(failure))
		o.Open = lasted < max(SteadyAfter, s.Settings.Patience/2) // an error takes more proof
	}
	return o, true
}

// lastChange is when the sample, or anything that it owns, last changed.
func (s sample) lastChange() (last time.Time) {
	for _, key := range s.related() {
		last = later(last, s.All.Objects[key].Changed)
	}
	return last
}

func (s sample) hanging() Outcome {
	fix := hungFix
	if s.hasSimulatedPod() {
		fix = simulatedOperandFix
	}
	o := s.blocked(false, "a reconcile of controller "+s.controllers()+" does not return", fix)
	o.Hung = true
	o.cause.Kind = finding.Slow
	if s.hasRegressed() {
		f := finding.New(finding.Error, finding.NotReconciled, "%s never finishes a reconcile of %s, which an earlier release reconciled", s.Release, s.object)
		o.fault = new(f.About(objectOf(s.object)).Because(finding.Slow).
			WithEvidence("controller " + s.controllers() + " is still in it " + after(s.Window.Waited)).WithFix(hungFix))
		o.Open = s.Window.Waited < 2*s.Settings.Patience // an error takes more proof
		o.Patient = true
	}
	return o
}

func (s sample) hasSimulatedPod() bool {
	return slices.ContainsFunc(s.related(), func(key record.Key) bool {
		pod, isPod := s.All.Pods[s.All.Objects[key].UID]
		return isPod && pod.IsSimulated()
	})
}

// hasRegressed reports whether a failure is known to be of an object that an earlier release reconciled.
func (s sample) hasRegressed() bool {
	if s.Last.Guessed && len(s.Last.Controllers) > 1 {
		return false // it may be of a controller that has nothing to do with it
	}
	mayBeAnothers := s.Last.Result == record.Partly || s.Last.Result == record.Hung
	for _, other := range s.Window.Settling.Samples {
		o := s.Written(other.Sample)
		if other.UID != s.UID && (!mayBeAnothers || o.GetKind() != s.object.GetKind()) {
			continue
		}
		workedBefore := s.is(report.StageUpgrade) && s.Past.Last[other.UID].Reconciled ||
			s.is(report.StageFreshInstall) && !s.Plan.SameSource && s.isAsBefore(o)
		if !workedBefore {
			return false
		}
	}
	return true
}

// isAsBefore reports whether an earlier release has reconciled a sample with this one's name and spec.
func (c Case) isAsBefore(o manifest.Object) bool {
	before, wasReconciled := c.Past.Proven[plan.VersionedID(o)]
	return wasReconciled && reflect.DeepEqual(before, o.Object["spec"])
}

// regression is the finding for a sample that worked under an earlier release, and now keeps failing.
func (s sample) regression(failure string) finding.Finding {
	shown := cmp.Or(failure, "its log does not say why, but its metrics count the errors")
	if refused := s.refusedChanges(); len(refused) > 0 && s.is(report.StageUpgrade) {
		return refused[0].finding(s.Release).About(objectOf(s.object)).Quoting(failure).
			WithEvidence(fmt.Sprintf("the reconciler of %s keeps failing: %s", s.object, shown))
	}
	f := finding.New(finding.Error, finding.NotReconciled, "%s keeps failing on %s, which an earlier release reconciled", s.Release, s.object).
		About(objectOf(s.object)).Quoting(failure).WithEvidence(shown)
	if s.is(report.StageUpgrade) {
		return f.WithFix("handle objects as earlier releases left them")
	}
	return f.WithFix("correct the reconciler, which fails on a new object")
}

// recounted settles the outcomes that the counters left undecided, by those under a new manager.
func recounted(first, second []Outcome) []Outcome {
	for i := range second {
		if first[i].WantsRestart && second[i].Is != report.Reconciled {
			first[i] = second[i]
		}
	}
	return first
}

// locateHangs adds where a reconcile waits, from the stacks that the stopped manager has printed.
func (j *judgement) locateHangs(in Input) {
	stopped := in.Subject
	stopped.Operator = in.All.Operator(in.Stage.Operator, in.Window.DumpedSince)
	for i, o := range j.Round {
		if !o.Hung {
			continue
		}
		switch at, stack := WhereItWaits(stopped, cmp.Or(o.reading.Last.OwnedKind, o.Sample.GetKind())); {
		case o.fault != nil:
			j.Round[i].fault = new(o.fault.At(at).WithEvidence(append([]string{o.fault.Evidence}, stack...)...))
		case at.File != "":
			at.File = in.Plan.Describe(at.File)
			j.Round[i].Detail += ": it waits at " + at.String()
		}
	}
}
