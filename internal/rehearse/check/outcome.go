package check

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/internal/bundle/static"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/rehearse/words"
)

// SteadyAfter is how long a sample must stay in trouble before it counts as blocked.
const SteadyAfter = 4 * time.Second

const (
	podSecurityFix = "set no fixed user, and " + static.SecurityFix
	unwatchedFix   = "register its controller with the manager; if another program serves the kind, list it under samples.exclude in slipway.yaml"
	waitingFix     = "supply what it waits for (--suggest proposes how): objects under prerequisites in slipway.yaml, or an operand that really runs with --online or --pull-image"
)

// Outcome is what has become of one sample so far.
type Outcome struct {
	// Index is that of its reading in the window.
	Index  int
	Sample manifest.Object
	Is     report.Outcome
	Detail string

	// Open is set while more waiting may change it, and Patient if that is worth more than the usual wait.
	Open, Patient bool
	// Failing is set while its reconciler fails, and Hung if that does not return.
	Failing, Hung bool

	// These ask the trial for more evidence. WantsNudge is for another reconcile, WantsRestart for
	// counters that begin at zero, and WantsDeleted for an operand to be deleted, which the operator should restore.
	WantsNudge, WantsRestart bool
	WantsDeleted             *record.Key

	reading record.Reading
	// fix is what would take a blocked sample further.
	fix string
	// log is that of an operand which blocks it.
	log   string
	cause finding.Cause
	// acted is set when the operator wrote the sample or something that it owns, and substantial if that was more than its metadata.
	acted, substantial bool
	// mayBeAnothers is set when the reconcile that fails may be that of another sample of its kind.
	mayBeAnothers bool
	// unserved is set when what would serve the sample does not run here, as with a kind that is an operand's.
	unserved bool
	// deniable is set when a denied request would explain the block.
	deniable bool
	// fault is the error to report if this is still the state when the wait ends.
	fault *finding.Finding
}

// sample is one reading, with what is known of it.
type sample struct {
	record.Reading
	Input
	object manifest.Object
	key    record.Key
	before LastOutcome
}

// Outcomes judges each sample of a window that has Settling, but for those that are there only for the others' sake.
func (in Input) Outcomes() (all []Outcome) {
	for i, reading := range in.Window.Settling.Samples {
		o := in.Written(reading.Sample)
		crd, isOwn := in.Release.CRDOf(o.GroupVersionKind().GroupKind())
		if !isOwn || in.is(report.StageInstallMode) && !in.Past.Fresh[plan.VersionedID(o)] {
			continue
		}
		s := sample{Reading: reading, Input: in, object: o, before: in.Past.Last[reading.UID]}
		s.key = record.Key{GroupResource: crd.Resource(), Namespace: reading.Namespace, Name: reading.Name}
		outcome := s.outcome()
		outcome.Index, outcome.Sample, outcome.reading = i, o, reading
		all = append(all, outcome)
	}
	if in.needsControl(all) {
		for i, o := range all {
			all[i].WantsRestart = o.WantsRestart || o.Is == report.Reconciled && o.reading.Last.Result == record.Succeeded
		}
	}
	return all
}

// needsControl reports whether the oldest release has to show that it also gets through its samples after a restart.
// Of samples of several kinds, one may have been reconciled before another had given it any work to do. The next
// release starts with all of them in place, and only what the oldest can do from there may be held against it.
func (in Input) needsControl(outcomes []Outcome) bool {
	kinds := map[string]bool{}
	for _, o := range outcomes {
		if !o.unserved {
			kinds[o.Sample.GetKind()] = true
		}
	}
	return in.is(report.StageSamples) && len(kinds) > 1
}

func reconciled(detail string) Outcome { return Outcome{Is: report.Reconciled, Detail: detail} }

// blocked is the outcome of a sample that waits for something. What it waited for in the last stage too is not waited for again.
func (s sample) blocked(open bool, detail, fix string) Outcome {
	return Outcome{Is: report.Blocked, Detail: detail, fix: fix, Open: open && detail != s.before.BlockedOn}
}

// quoting returns the outcome with what the operator or the cluster said of it.
func (o Outcome) quoting(said string) Outcome {
	o.cause.Quote = said
	o.deniable = words.Forbidden(said)
	return o
}

func (s sample) outcome() Outcome {
	switch {
	case s.Gone:
		o := reconciled("the operator deleted it")
		o.acted, o.substantial = true, true
		return o
	case s.Unreadable != "":
		return s.unreadable()
	}

	isCounted := s.Last.Result != record.Unmetered && s.Last.Result != record.Uncounted && !s.Last.Guessed
	if operand, serves := s.servingOperand(); serves && !isCounted {
		if o, found := s.trouble(); found {
			return o
		}
		return reconciled("pod " + operand + ", an operand, serves its kind and has written to it")
	}
	if s.isAudited() && !Watches(s.Operator, s.key.GroupResource, s.key.Namespace) {
		cause := "no controller watches its kind"
		if s.key.Namespace != "" {
			cause += " in namespace " + s.key.Namespace
		}
		o := s.blocked(s.Window.Waited < SteadyAfter, cause, unwatchedFix)
		o.unserved = true
		o.cause.Kind = finding.Unwatched
		return o
	}
	if o, found := s.unfinished(); found {
		return o
	}
	if o, found := s.trouble(); found {
		return o
	}
	return s.byEvidence()
}

// unreadable gives a conversion webhook time to come up, since a pod is often Ready before it listens.
func (s sample) unreadable() Outcome {
	if s.HasSimulatedConversion(s.object) {
		o := s.blocked(false, conversionSimulated, archiveFix)
		o.unserved = true
		return o
	}
	isOverdue := s.Window.Waited >= s.Settings.Patience
	o := s.blocked(!isOverdue, s.Unreadable, waitingFix).quoting(s.Unreadable)
	if isOverdue {
		o.fault = new(s.webhookDown(s.object, s.Unreadable))
	}
	return o
}

// servingOperand names a running pod of an operand that watches the sample's kind, if only operands have written to the sample.
func (s sample) servingOperand() (pod string, found bool) {
	isWritten := false
	for _, r := range s.All.Requests {
		by, known := s.All.Pods[r.Pod]
		if !known || r.GroupResource != s.key.GroupResource || !r.Succeeded() || r.At.Before(s.Created) && r.Verb != "watch" {
			continue
		}
		isManager := by.Operator != ""
		switch {
		case r.Key == s.key && r.IsWrite() && isManager:
			return "", false
		case r.Key == s.key && r.IsWrite():
			isWritten = true
		case r.Verb == "watch" && !isManager && by.Ending.IsZero():
			pod = by.Name
		}
	}
	return pod, isWritten && pod != ""
}

// related returns the sample and all that it owns.
func (s sample) related() []record.Key { return append([]record.Key{s.key}, s.All.Owned(s.UID)...) }

// trouble looks for what blocks the sample, in its state and in that of what it owns.
func (s sample) trouble() (o Outcome, found bool) {
	related := s.related()
	for _, key := range related {
		if pod, isPod := s.All.Pods[s.All.Objects[key].UID]; isPod && !pod.Ready() {
			if cause := s.All.Trouble(pod).Cause; cause != "" {
				o = s.blocked(true, "its pod is not Ready: "+cause, waitingFix).quoting(cause)
				o.log = podLog(s.All, pod, s.All.Trouble(pod))
				return o, true
			}
		}
	}
	if refusal := refusedPod(s.All, related); refusal != "" {
		o = s.blocked(true, "its pods are refused", podSecurityFix)
		o.fault = new(finding.New(finding.Error, finding.PodSecurity, "the cluster refuses the pods of %s", s.object).About(objectOf(s.object)).
			At(s.Release.InSourceOf(s.object.GetKind(), "corev1.PodSpec{")).WithEvidence(refusal).WithFix(podSecurityFix))
		return o, true
	}
	unmet, said := s.unmetCondition()
	if unmet == "" {
		return o, false
	}
	sought, isSought := s.soughtObject(related)
	if isSought {
		unmet += " (the operator keeps looking for " + sought.String() + ")"
	}
	o = s.blocked(true, unmet, waitingFix).quoting(said)
	if kind := soughtKinds[sought.GroupResource.String()]; isSought && kind != "" {
		o.cause.Kind = finding.MissingObject
		o.cause.Needs = finding.Object{Version: "v1", Kind: kind, Namespace: sought.Namespace, Name: sought.Name}
	}
	return o, true
}

// soughtKinds are those of which a missing object can be proposed, by resource.
var soughtKinds = map[string]string{"secrets": "Secret", "configmaps": "ConfigMap", "nodes": "Node"}

// unmetCondition describes the sample's condition of readiness if it is not True, and returns the operator's own words
// for it. That condition is the one named in slipway.yaml, or else Ready or Available where the sample has one.
func (s sample) unmetCondition() (description, said string) {
	kind := s.object.GetKind()
	wanted := cmp.Or(s.Settings.Ready[kind+"/"+s.Name], s.Settings.Ready[kind])
	for _, name := range []string{cmp.Or(wanted, "Ready"), cmp.Or(wanted, "Available")} {
		for _, c := range s.Conditions {
			if c.Type == name && c.Status == "True" {
				return "", ""
			} else if c.Type == name {
				said = cmp.Or(c.Message, c.Reason)
				return fmt.Sprintf("condition %s is %s: %s", c.Type, c.Status, said), said
			}
		}
	}
	if wanted != "" {
		return "it has no condition " + wanted, ""
	}
	return "", ""
}

// soughtObject returns an object that the operator keeps asking for in vain.
func (s sample) soughtObject(related []record.Key) (record.Key, bool) {
	missed := map[record.Key]bool{}
	for _, r := range s.Requests {
		_, exists := s.All.Objects[r.Key]
		if r.Verb != "get" || r.Code != http.StatusNotFound || r.Name == "" || r.Resource == "leases" || exists || slices.Contains(related, r.Key) {
			continue
		}
		if missed[r.Key] {
			return r.Key, true
		}
		missed[r.Key] = true
	}
	return record.Key{}, false
}

// refusedPod returns why a workload among some objects has no pod, if pod security is the cause.
func refusedPod(all *record.Activity, related []record.Key) string {
	for _, event := range slices.Backward(all.Events) {
		uid := event.InvolvedObject.UID
		if event.Reason == "FailedCreate" && words.PodSecurity(event.Message) &&
			slices.ContainsFunc(related, func(k record.Key) bool { return all.Objects[k].UID == uid }) &&
			!slices.ContainsFunc(all.Owned(uid), func(k record.Key) bool { return k.Resource == "pods" }) {
			return event.Message
		}
	}
	return ""
}
