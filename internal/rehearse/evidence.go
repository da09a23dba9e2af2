package rehearse

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/deploy"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/report"
)

// steadyAfter is how long a reconciler must keep failing before its sample counts as blocked.
const steadyAfter = 4 * time.Second

// verdict is the state of one sample.
type verdict struct {
	sample  *sample
	outcome report.Outcome
	detail  string
	// open is set while more waiting may change the outcome.
	open bool
	// acted is set when the operator wrote the sample or something that it owns.
	acted bool
	// deniable is set when a denied request would explain the block.
	deniable bool
	// fault is the error to report if this is still the state when patience runs out.
	fault *finding.Finding
}

// evidence is what may show that a sample was reconciled.
type evidence struct {
	since    time.Time
	counters *record.Counters
	probes   map[*sample]*repairProbe
}

// examine decides what has become of a sample.
func (d *driver) examine(ctx context.Context, now moment, s *sample, e evidence) (verdict, error) {
	blocked := func(open bool, format string, args ...any) verdict {
		detail := fmt.Sprintf(format, args...)
		return verdict{sample: s, outcome: report.Blocked, detail: detail, open: open && detail != s.blockedOn, deniable: strings.Contains(detail, "forbidden")}
	}
	// Reading it in every version tries the conversions too.
	handles := d.handles(s)
	for _, handle := range handles {
		switch err := d.client.Get(ctx, client.ObjectKeyFromObject(handle), handle); {
		case apierrors.IsNotFound(err) && handle == handles[0]:
			return verdict{sample: s, outcome: report.Reconciled, detail: "the operator deleted it", acted: true}, nil
		case deploy.IsWebhookFailure(err) && d.hasSimulatedConversion(s.Object):
			return blocked(false, "its conversion webhook is simulated"), nil
		case deploy.IsWebhookFailure(err):
			_, stalled := d.awaitWebhook(now, s.Object, err)
			return blocked(true, "%v", err), stalled
		case err != nil:
			return verdict{}, fmt.Errorf("reading sample %s: %w", s, err)
		}
	}

	key := d.keyOf(s)
	if !d.shared() && !check.Watches(now.op.Operator, key.GroupResource, key.Namespace) {
		cause := "no controller watches its kind"
		if key.Namespace != "" {
			cause += " in namespace " + key.Namespace
		}
		return blocked(now.waited < steadyAfter, "%s", cause), nil
	}
	related := append([]record.Key{key}, now.Owned(s.GetUID())...)
	var changed time.Time
	for _, k := range related {
		if at := now.Objects[k].Changed; at.After(changed) && k != key || changed.IsZero() && k == key {
			changed = at
		}
	}
	if text, since := check.SteadyError(now.op.Operator, s.GetKind(), s.GetName(), changed); text != "" {
		v := blocked(time.Since(since) < steadyAfter, "its reconciler keeps failing: %s", text)
		if d.step.name == stageUpgrade && s.worked {
			v.fault = new(d.regression(now, s, text))
		}
		return v, nil
	}
	for _, pod := range now.Pods {
		if trouble := now.Trouble(pod); trouble != "" && !pod.Ready() && slices.ContainsFunc(related, func(k record.Key) bool { return now.Objects[k].UID == pod.UID }) {
			return blocked(true, "its pod is not Ready: %s", trouble), nil
		}
	}
	if refusal := refusedPod(now.Record, related); refusal != "" {
		v := blocked(true, "its pods are refused")
		v.fault = new(finding.New(finding.Error, finding.PodSecurity, "the cluster refuses the pods of %s", s).At(d.inSource("corev1.PodSpec{")).WithEvidence(refusal).WithFix(podSecurityFix))
		return v, nil
	}
	if unmet := d.unmetCondition(s, handles[0]); unmet != "" {
		return blocked(true, "%s%s", unmet, soughtObject(now, related)), nil
	}
	if d.shared() {
		return d.weighObjects(ctx, now, s, handles[0].GetResourceVersion(), related, e)
	}
	return d.weigh(ctx, now, s, related, e)
}

// regression is the finding for a sample that worked until the upgrade, and now keeps failing.
func (d *driver) regression(now moment, s *sample, failure string) finding.Finding {
	for _, r := range slices.Backward(now.op.Requests) {
		if m := immutableField.FindStringSubmatch(r.Message); m != nil && r.Code == http.StatusUnprocessableEntity {
			return finding.New(finding.Error, finding.OperandImmutable, "%s cannot update %s, which an earlier release created: %s is immutable", d.step.release, r.Key, m[1]).
				WithEvidence("the reconciler of " + s.String() + " keeps failing: " + failure).WithFix("keep the field as it was, or have the operator delete the object and create it again")
		}
	}
	return finding.New(finding.Error, finding.NotReconciled, "%s keeps failing on %s, which an earlier release reconciled", d.step.release, s).
		WithEvidence(failure).WithFix("handle objects as earlier releases left them")
}

var immutableField = regexp.MustCompile(`is invalid: \[?([\w.]+)\S*: .*(?:immutable|are forbidden|cannot change)`)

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
		_ = d.client.Patch(ctx, d.handles(s)[0], client.RawPatch(types.MergePatchType,
			fmt.Appendf(nil, `{"metadata":{"annotations":{"slipway.dev/nudged-in":%q}}}`, d.step.release)))
		return &repairProbe{key, now.Objects[key].UID}, nil
	}
	return nil, nil
}

// unmetCondition describes the sample's condition of readiness if it is not True. That is the
// one named in slipway.yaml, or else Ready or Available where the sample has one.
func (d *driver) unmetCondition(s *sample, live *unstructured.Unstructured) string {
	var content struct {
		Status struct {
			Conditions []struct {
				Type    string `json:"type"`
				Status  string `json:"status"`
				Reason  string `json:"reason"`
				Message string `json:"message"`
			} `json:"conditions"`
		} `json:"status"`
	}
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &content) // a status of another shape has no conditions
	wanted := cmp.Or(d.setup.ready[s.GetKind()+"/"+s.GetName()], d.setup.ready[s.GetKind()])
	for _, kind := range []string{cmp.Or(wanted, "Ready"), cmp.Or(wanted, "Available")} {
		for _, c := range content.Status.Conditions {
			if c.Type == kind && c.Status == "True" {
				return ""
			} else if c.Type == kind {
				return fmt.Sprintf("condition %s is %s: %s", c.Type, c.Status, cmp.Or(c.Message, c.Reason))
			}
		}
	}
	if wanted != "" {
		return "it has no condition " + wanted
	}
	return ""
}

// soughtObject names an object that the operator keeps asking for in vain, as a clause.
func soughtObject(now moment, related []record.Key) string {
	misses := map[record.Key]int{}
	for _, r := range now.op.Requests {
		if _, exists := now.Objects[r.Key]; r.Verb == "get" && r.Code == http.StatusNotFound && r.Name != "" && r.Resource != "leases" && !exists && !slices.Contains(related, r.Key) {
			if misses[r.Key]++; misses[r.Key] > 1 {
				return " (the operator keeps looking for " + r.String() + ")"
			}
		}
	}
	return ""
}
