package rehearse

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/bundle/static"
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
	// unserved is set when what would serve the sample does not run here, as with a kind that is an operand's.
	unserved bool
	// deniable is set when a denied request would explain the block.
	deniable bool
	// fault is the error to report if this is still the state when patience runs out.
	fault *finding.Finding
}

// blocked is the verdict on a sample that waits for something. What it waited for in the last stage too is not waited for again.
func (s *sample) blocked(open bool, detail string) verdict {
	return verdict{sample: s, outcome: report.Blocked, detail: detail, open: open && detail != s.blockedOn, deniable: strings.Contains(detail, "forbidden")}
}

func (s *sample) unserved(open bool, detail string) verdict {
	v := s.blocked(open, detail)
	v.unserved = true
	return v
}

// examine decides what has become of a sample.
func (d *driver) examine(ctx context.Context, now moment, s *sample, e evidence) (verdict, error) {
	// Reading it in every version tries the conversions too.
	versions := d.versions(s)
	for i, version := range versions {
		switch err := d.client.Get(ctx, client.ObjectKeyFromObject(version), version); {
		case apierrors.IsNotFound(err) && i == 0:
			return verdict{sample: s, outcome: report.Reconciled, detail: "the operator deleted it", acted: true}, nil
		case deploy.IsWebhookFailure(err) && d.hasSimulatedConversion(s.Object):
			return s.unserved(false, conversionSimulated), nil
		case deploy.IsWebhookFailure(err):
			_, stalled := d.awaitWebhook(now, s.Object, err)
			return s.blocked(true, err.Error()), stalled
		case err != nil:
			return verdict{}, fmt.Errorf("reading sample %s: %w", s, err)
		}
	}

	live, key := versions[0], d.keyOf(s)
	if !d.shared() && !check.Watches(now.op.Operator, key.GroupResource, key.Namespace) {
		cause := "no controller watches its kind"
		if key.Namespace != "" {
			cause += " in namespace " + key.Namespace
		}
		return s.unserved(now.waited < steadyAfter, cause), nil
	}
	related := append([]record.Key{key}, now.Owned(s.GetUID())...)
	if v, found := d.trouble(now, s, live, related); found {
		return v, nil
	}
	if d.shared() {
		return d.weighObjects(ctx, now, s, live.GetResourceVersion(), related, e)
	}
	return d.weigh(ctx, now, s, related, e)
}

// trouble looks for what blocks a sample that the operator watches. related are the sample and what it owns.
func (d *driver) trouble(now moment, s *sample, live *unstructured.Unstructured, related []record.Key) (v verdict, found bool) {
	var changed time.Time
	for _, key := range related {
		if at := now.Objects[key].Changed; at.After(changed) {
			changed = at
		}
	}
	if text, since := check.SteadyError(now.op.Operator, s.GetKind(), s.GetName(), changed); text != "" {
		v = s.blocked(time.Since(since) < steadyAfter, "its reconciler keeps failing: "+text)
		if d.step.name == stageUpgrade && s.worked {
			v.fault = new(d.regression(now, s, text))
		}
		return v, true
	}
	for _, key := range related {
		if pod, isPod := now.Pods[now.Objects[key].UID]; isPod && !pod.Ready() {
			if cause := now.Trouble(pod); cause != "" {
				return s.blocked(true, "its pod is not Ready: "+cause), true
			}
		}
	}
	if refusal := refusedPod(now.Record, related); refusal != "" {
		v = s.blocked(true, "its pods are refused")
		v.fault = new(finding.New(finding.Error, finding.PodSecurity, "the cluster refuses the pods of %s", s).At(d.inSource("corev1.PodSpec{")).WithEvidence(refusal).WithFix(podSecurityFix))
		return v, true
	}
	if unmet := d.unmetCondition(s, live); unmet != "" {
		return s.blocked(true, unmet+soughtObject(now, related)), true
	}
	return v, false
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

// refusedPod returns why a workload among some objects has no pod, if pod security is the cause.
func refusedPod(all *record.Record, related []record.Key) string {
	for _, event := range slices.Backward(all.Events) {
		if uid := event.InvolvedObject.UID; event.Reason == "FailedCreate" && isPodSecurity(event.Message) &&
			slices.ContainsFunc(related, func(k record.Key) bool { return all.Objects[k].UID == uid }) &&
			!slices.ContainsFunc(all.Owned(uid), func(k record.Key) bool { return k.Resource == "pods" }) {
			return event.Message
		}
	}
	return ""
}

const podSecurityFix = "set no fixed user, and " + static.SecurityFix

func isPodSecurity(refusal string) bool {
	return strings.Contains(refusal, "violates PodSecurity") || strings.Contains(refusal, "security context constraint")
}
