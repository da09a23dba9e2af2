package rehearse

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/report"
)

// evidence is what may show that a sample was reconciled.
type evidence struct {
	since    time.Time
	counters *record.Counters
	probes   map[*sample]*repairProbe
}

// weigh looks for a sign that the operator has reconciled a sample which shows no trouble.
func (d *driver) weigh(ctx context.Context, now moment, s *sample, related []record.Key, e evidence) (verdict, error) {
	v := verdict{sample: s, outcome: report.Reconciled}
	var other *record.Request
	for _, r := range now.op.Requests {
		if !r.IsWrite() || !r.Succeeded() || r.At.Before(e.since) {
			continue
		}
		if other = &r; slices.Contains(related, r.Key) {
			v.detail, v.acted = fmt.Sprintf("the operator sent %s for %s", r.Verb, r.Key), true
			return v, nil
		}
	}
	if d.step.name == stageFreshInstall && d.actedOn[id(s.Object)] && other == nil {
		return d.ignored(s, "it watches the kind, but has written nothing"), nil
	}
	if controller, n := reconciles(e.counters, s.GetKind()); n > 0 {
		v.detail = fmt.Sprintf("controller %s has counted %d reconciles", controller, n)
		return v, nil
	}
	if other != nil && d.step.name != stageUpgrade {
		v.detail = fmt.Sprintf("the operator then sent %s for %s", other.Verb, other.Key)
		return v, nil
	}

	probe := e.probes[s]
	if probe == nil {
		var err error
		if probe, err = d.breakOperand(ctx, now, s, related[1:]); err != nil {
			return v, err
		}
		e.probes[s] = probe
	}
	switch {
	case probe != nil: // a repair would have shown as a write above
		v.outcome, v.open, v.detail = report.Blocked, true, fmt.Sprintf("there is no sign of a reconcile, and %s was not restored when deleted", probe.operand)
	case e.counters != nil:
		v.outcome, v.open, v.detail = report.Blocked, now.waited < steadyAfter, "its controller has counted no reconcile"
	default:
		v.detail = "the operator watches it; it writes nothing and serves no counters, so there is no more to see"
	}
	return v, nil
}

// ignored is the verdict on a new sample that the operator leaves alone, though an earlier release did not.
func (d *driver) ignored(s *sample, evidence string) verdict {
	f := finding.New(finding.Error, finding.NotReconciled, "%s does nothing with a new %s, which an earlier release acted on", d.step.release, s).
		At(s.Source.At()).WithEvidence(evidence).WithFix("see why its reconciler returns early, or never runs")
	return verdict{sample: s, outcome: report.Blocked, open: true, detail: "the operator has done nothing with it", fault: &f}
}

// reconciles returns the count of the controller that is named after a kind, or else of the busiest.
func reconciles(counters *record.Counters, kind string) (controller string, n int) {
	if counters == nil {
		return "", 0
	}
	names := slices.Sorted(maps.Keys(counters.Reconciles))
	named := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !strings.Contains(strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(name)), strings.ToLower(kind))
	})
	if len(named) > 0 {
		names = named
	}
	controller = slices.MaxFunc(names, func(a, b string) int { return counters.Reconciles[a] - counters.Reconciles[b] })
	return controller, counters.Reconciles[controller]
}

// repairProbe is an operand that was deleted to see whether the operator restores it.
type repairProbe struct {
	operand record.Key
	uid     types.UID
}

// breakOperand deletes something of a sample's that holds no data, and nudges the sample.
// It returns nil if the sample has nothing of the kind.
func (d *driver) breakOperand(ctx context.Context, now moment, s *sample, owned []record.Key) (*repairProbe, error) {
	for _, key := range owned {
		kind := map[string]string{"deployments.apps": "Deployment", "daemonsets.apps": "DaemonSet", "services": "Service"}[key.GroupResource.String()]
		if kind == "" {
			continue
		}
		operand := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
		operand.SetGroupVersionKind(key.WithVersion(now.Objects[key].Version).GroupVersion().WithKind(kind))
		if err := d.client.Delete(ctx, operand); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		// For a controller that does not watch what it owns. A webhook may refuse it, which does no harm.
		_ = d.client.Patch(ctx, d.versions(s)[0], client.RawPatch(types.MergePatchType,
			fmt.Appendf(nil, `{"metadata":{"annotations":{"slipway.dev/nudged-in":%q}}}`, d.step.release)))
		return &repairProbe{key, now.Objects[key].UID}, nil
	}
	return nil, nil
}
