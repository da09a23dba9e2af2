package rehearse

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// evidence is what one wait has gathered to show that the samples were reconciled.
type evidence struct {
	// What the operator did before since, or had counted in baseline, is no evidence.
	since    time.Time
	baseline record.Counters
	// restarted is set when the manager was restarted to count afresh.
	restarted bool

	readings map[string]kindReading
	// nudged is when a sample was last nudged, and nudges how often each was for want of counters.
	nudged time.Time
	nudges map[*sample]int
	// failing holds since when each sample has been seen to fail.
	failing map[*sample]time.Time
	probes  map[*sample]*repairProbe
}

func newEvidence(since time.Time, baseline record.Counters) *evidence {
	return &evidence{
		since: since, baseline: baseline,
		readings: map[string]kindReading{}, nudges: map[*sample]int{}, failing: map[*sample]time.Time{}, probes: map[*sample]*repairProbe{},
	}
}

// writesFor returns the operator's successful writes since a time, to a sample and to what it owns.
func (d *driver) writesFor(now moment, s *sample, since time.Time) (writes []record.Request) {
	if s.existed {
		since = time.Time{}
	}
	related := append(now.Owned(s.GetUID()), d.keyOf(s))
	for _, r := range now.op.Requests {
		if r.IsWrite() && r.Succeeded() && !r.At.Before(since) && slices.Contains(related, r.Key) {
			writes = append(writes, r)
		}
	}
	return writes
}

// signOfWork says what shows that the operator has worked on a sample, or returns "". Adding a finalizer is work, but not substantial.
func (d *driver) signOfWork(now moment, s *sample, live *unstructured.Unstructured, e *evidence) (sign string, substantial bool) {
	if !d.shared() {
		writes := d.writesFor(now, s, e.since)
		if len(writes) == 0 {
			return "", false
		}
		substantial = slices.ContainsFunc(writes, func(r record.Request) bool { return r.Key != d.keyOf(s) || r.Subresource != "" })
		return fmt.Sprintf("the operator sent %s for %s", writes[0].Verb, writes[0].Key), substantial
	}
	// With no audit log, there is only what has become of the sample. After an upgrade, that may be the old release's work.
	isNew, probe := d.step.name != stageUpgrade, e.probes[s]
	switch owned := now.Owned(s.GetUID()); {
	case isNew && len(owned) > 0:
		return "it now owns " + owned[0].String(), true
	case isNew && live.GetResourceVersion() != s.GetResourceVersion():
		return "it was written to after its creation", live.Object["status"] != nil
	case probe != nil && !slices.Contains([]string{"", string(probe.uid)}, string(now.Objects[probe.operand].UID)):
		return probe.operand.String() + " was restored when deleted", true
	}
	return "", false
}

// weigh looks for evidence that the operator has reconciled a sample which shows no trouble.
func (d *driver) weigh(ctx context.Context, now moment, s *sample, live *unstructured.Unstructured, last lastReconcile, e *evidence) (verdict, error) {
	v := verdict{sample: s, outcome: report.Reconciled, undecided: last.result == mixed, open: last.unsettled}
	counted := last.result == succeeded || last.result == mixed
	v.detail, v.substantial = d.signOfWork(now, s, live, e)
	if v.detail != "" {
		v.acted = true
		if counted {
			v.detail += ", and its last reconcile succeeded"
		}
		return v, nil
	}

	// An operator may make objects that no sample owns.
	unowned := slices.IndexFunc(now.op.Requests, func(r record.Request) bool { return r.IsWrite() && r.Succeeded() && !r.At.Before(e.since) })
	if d.step.name == stageFreshInstall && d.actedOn[id(s.Object)] && !e.restarted && (unowned < 0 || last.result == uncounted) {
		return d.ignored(s, "it watches the kind, but has written nothing for it"), nil
	}
	// A guess at its controller holds if the operator has only this kind to work on, or has done this sample's work before.
	isBorneOut := d.step.name == stageUpgrade && s.worked || unowned >= 0 && d.isOnlyKind(s)
	switch {
	case counted && (!last.guessed || isBorneOut || e.restarted):
		v.detail = fmt.Sprintf("controller %s has reconciled it with success, and wrote nothing for it", last.controller)
		return v, nil
	case last.result == unmetered && unowned >= 0 && d.isOnlyKind(s) && d.step.name != stageUpgrade:
		v.detail = fmt.Sprintf("the operator then sent %s for %s", now.op.Requests[unowned].Verb, now.op.Requests[unowned].Key)
		return v, nil
	}

	probe := e.probes[s]
	if probe == nil {
		var err error
		if probe, err = d.breakOperand(ctx, now, s); err != nil {
			return v, err
		}
		e.probes[s] = probe
	}
	switch {
	case probe != nil: // a repair would have shown as a sign of work
		v = s.blocked(true, fmt.Sprintf("there is no sign of a reconcile, and %s was not restored when deleted", probe.operand), noSignFix)
	case last.result != unmetered:
		v = s.blocked(now.waited < steadyAfter, "no controller has counted a reconcile of it", noSignFix)
	case d.step.name == stageUpgrade && s.worked && !d.shared():
		v.detail = "the operator watches it; it has nothing more to write and serves no counters, so there is no more to see"
		return v, nil
	default:
		v = s.blocked(now.waited < steadyAfter, "the operator writes nothing for it and serves no counters, so there is no sign of a reconcile", metricsFix)
	}
	v.deniable = d.shared()
	return v, nil
}

const (
	noSignFix  = "see that its controller is registered with the manager, and that no predicate filters the sample out; or give one that it acts on under samples.files in slipway.yaml"
	metricsFix = "have the manager serve controller-runtime's metrics, as with install.args: [--metrics-bind-address=:8080] in slipway.yaml"
)

// isOnlyKind reports whether every sample of the operator's own kinds is of this one's kind.
func (d *driver) isOnlyKind(s *sample) bool {
	return !slices.ContainsFunc(d.samples, func(other *sample) bool { return other.GetKind() != s.GetKind() && d.crdOf(other.Object) != nil })
}

// ignored is the verdict on a new sample that the operator leaves alone, though an earlier release did not.
func (d *driver) ignored(s *sample, evidence string) verdict {
	f := finding.New(finding.Error, finding.NotReconciled, "%s does nothing with a new %s, which an earlier release acted on", d.step.release, s).
		At(s.Source.At()).WithEvidence(evidence).WithFix("see why its reconciler returns early, or never runs")
	v := verdict{sample: s, outcome: report.Blocked, open: true, detail: "the operator has done nothing with it", fix: f.Fix}
	if d.isAsBefore(s) {
		v.fault = &f
	}
	return v
}
