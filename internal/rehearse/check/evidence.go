package check

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

const (
	noSignFix = "see that its controller is registered with the manager, and that no predicate filters the sample out; " +
		"or give one that it acts on under samples.files in slipway.yaml"
	metricsFix = "have the manager serve controller-runtime's metrics, as with install.args: [--metrics-bind-address=:8080] in slipway.yaml"
)

// WritesFor returns the operator's successful writes to a sample and to what that owns, since the window's evidence began.
func (in Input) WritesFor(s record.Sample, key record.Key) (writes []record.Request) {
	since := in.Window.Settling.Since
	if s.Existed {
		since = time.Time{}
	}
	related := append(in.All.Owned(s.UID), key)
	for _, r := range in.Requests {
		if r.IsWrite() && r.Succeeded() && !r.At.Before(since) && slices.Contains(related, r.Key) {
			writes = append(writes, r)
		}
	}
	return writes
}

// signOfWork says what shows that the operator has worked on the sample, or returns "". Adding a finalizer is work, but not substantial.
func (s sample) signOfWork() (sign string, substantial bool) {
	if s.isAudited() {
		writes := s.WritesFor(s.Sample, s.key)
		if len(writes) == 0 {
			return "", false
		}
		substantial = slices.ContainsFunc(writes, func(r record.Request) bool { return r.Key != s.key || r.Subresource != "" })
		return fmt.Sprintf("the operator sent %s for %s", writes[0].Verb, writes[0].Key), substantial
	}
	// With no audit log, there is only what has become of the sample. After an upgrade, that may be the old release's work.
	isNew := !s.is(report.StageUpgrade)
	if owned := s.All.Owned(s.UID); isNew && len(owned) > 0 {
		return "it now owns " + owned[0].String(), true
	}
	if isNew && s.Rewritten {
		return "it was written to after its creation", s.HasStatus
	}
	if s.Deleted != nil {
		if now, exists := s.All.Objects[s.Deleted.Key]; exists && now.UID != s.Deleted.UID {
			return s.Deleted.Key.String() + " was restored when deleted", true
		}
	}
	return "", false
}

// byEvidence decides whether the operator has reconciled a sample that shows no trouble.
func (s sample) byEvidence() Outcome {
	last, settling := s.Last, s.Window.Settling
	isCounted := last.Result == record.Succeeded || last.Result == record.Mixed
	done := Outcome{Is: report.Reconciled, WantsRestart: last.Result == record.Mixed, Open: last.Unsettled}
	done.Detail, done.substantial = s.signOfWork()
	if done.Detail != "" {
		done.acted = true
		if isCounted {
			done.Detail += ", and its last reconcile succeeded"
		}
		return done
	}

	// An operator may make objects that no sample owns.
	unowned := slices.IndexFunc(s.Requests, func(r record.Request) bool { return r.IsWrite() && r.Succeeded() && !r.At.Before(settling.Since) })
	wasActedOn := s.is(report.StageFreshInstall) && s.Past.ActedOn[plan.SampleID(s.object)]
	if wasActedOn && !settling.Restarted && (unowned < 0 || last.Result == record.Uncounted) {
		return s.ignored()
	}
	// A guess at its controller holds if the operator has done this sample's work before, or has only this kind to work on.
	isUpgraded := s.is(report.StageUpgrade) && s.before.Reconciled
	wroteForIt := unowned >= 0 && s.isOnlyKind()
	switch {
	case isCounted && (!last.Guessed || isUpgraded || wroteForIt || settling.Restarted):
		done.Detail = fmt.Sprintf("controller %s has reconciled it with success, and wrote nothing for it", s.controllers())
		return done
	case last.Result == record.Unmetered && wroteForIt && !s.is(report.StageUpgrade):
		done.Detail = fmt.Sprintf("the operator then sent %s for %s", s.Requests[unowned].Verb, s.Requests[unowned].Key)
		return done
	}

	var o Outcome
	isEarly := s.Window.Waited < SteadyAfter
	switch operand, found := s.operandToDelete(); {
	case found: // a repair would have shown as a sign of work
		o = s.blocked(true, fmt.Sprintf("there is no sign of a reconcile, and %s was not restored when deleted", operand), noSignFix)
		if s.Deleted == nil {
			o.WantsDeleted = &operand
		}
	case last.Result != record.Unmetered:
		o = s.blocked(isEarly, "no controller has counted a reconcile of it", noSignFix)
	case isUpgraded && s.isAudited():
		done.Detail = "the operator watches it; it has nothing more to write and serves no counters, so there is no more to see"
		return done
	default:
		o = s.blocked(isEarly, "the operator writes nothing for it and serves no counters, so there is no sign of a reconcile", metricsFix)
	}
	o.deniable = !s.isAudited()
	return o
}

func (s sample) controllers() string { return strings.Join(s.Last.Controllers, ", ") }

// Restorable are the kinds of operand that hold no data, by resource.
var Restorable = map[string]string{"deployments.apps": "Deployment", "daemonsets.apps": "DaemonSet", "services": "Service"}

// operandToDelete returns the operand that has been deleted as a probe, or else one that could be.
func (s sample) operandToDelete() (record.Key, bool) {
	if s.Deleted != nil {
		return s.Deleted.Key, true
	}
	for _, key := range s.All.Owned(s.UID) {
		if Restorable[key.GroupResource.String()] != "" {
			return key, true
		}
	}
	return record.Key{}, false
}

// isOnlyKind reports whether every sample of the operator's own kinds is of this one's kind.
func (s sample) isOnlyKind() bool {
	return !slices.ContainsFunc(s.Window.Settling.Samples, func(other record.Reading) bool {
		kind := s.Written(other.Sample).GroupVersionKind().GroupKind()
		_, isOwn := s.Release.CRDOf(kind)
		return isOwn && kind.Kind != s.object.GetKind()
	})
}

// ignored is the outcome of a new sample that the operator leaves alone, though an earlier release did not.
func (s sample) ignored() Outcome {
	f := finding.New(finding.Error, finding.NotReconciled, "%s does nothing with a new %s, which an earlier release acted on", s.Release, s.object).
		About(objectOf(s.object)).At(s.object.Source.At()).WithEvidence("it watches the kind, but has written nothing for it").
		WithFix("see why its reconciler returns early, or never runs")
	o := Outcome{Is: report.Blocked, Open: true, Detail: "the operator has done nothing with it", fix: f.Fix}
	if s.isAsBefore(s.object) {
		o.fault = &f
	}
	return o
}
