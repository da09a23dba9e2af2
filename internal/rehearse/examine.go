package rehearse

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/bundle/static"
	"github.com/slipway-dev/slipway/internal/deploy"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// verdict is the state of one sample.
type verdict struct {
	sample  *sample
	outcome report.Outcome
	detail  string
	// fix is what would take a blocked sample further.
	fix string
	// open is set while more waiting may change the outcome, and patient if that is worth more than the usual wait.
	open, patient bool
	// acted is set when the operator wrote the sample or something that it owns, and substantial if that was more than its metadata.
	acted, substantial bool
	// undecided is set when it takes a restart to tell whether its last reconcile succeeded.
	undecided bool
	// hung is set when its reconcile does not return, and partly when that of another of its kind may be the one that fails.
	hung, partly bool
	// unserved is set when what would serve the sample does not run here, as with a kind that is an operand's.
	unserved bool
	// deniable is set when a denied request would explain the block.
	deniable bool
	// fault is the error to report if this is still the state when patience runs out.
	fault *finding.Finding
}

// blocked is the verdict on a sample that waits for something. What it waited for in the last stage too is not waited for again.
func (s *sample) blocked(open bool, detail, fix string) verdict {
	return verdict{sample: s, outcome: report.Blocked, detail: detail, fix: fix, open: open && detail != s.blockedOn, deniable: strings.Contains(detail, "forbidden")}
}

func (s *sample) unserved(open bool, detail, fix string) verdict {
	v := s.blocked(open, detail, fix)
	v.unserved = true
	return v
}

const (
	archiveFix   = "hand in the image that serves it, with --image-archive or --pull-image"
	unwatchedFix = "register its controller with the manager; if another program serves the kind, list it under samples.exclude in slipway.yaml"
	waitingFix   = "supply what it waits for (--suggest proposes how): objects under prerequisites in slipway.yaml, or an operand that really runs with --pull-image"
)

// examine decides what has become of a sample.
func (d *driver) examine(ctx context.Context, now moment, s *sample, last lastReconcile, e *evidence) (verdict, error) {
	// Reading it in every version tries the conversions too.
	versions := d.versions(s)
	for i, version := range versions {
		switch err := d.client.Get(ctx, client.ObjectKeyFromObject(version), version); {
		case apierrors.IsNotFound(err) && i == 0:
			return verdict{sample: s, outcome: report.Reconciled, detail: "the operator deleted it", acted: true, substantial: true}, nil
		case deploy.IsWebhookFailure(err) && d.hasSimulatedConversion(s.Object):
			return s.unserved(false, conversionSimulated, archiveFix), nil
		case deploy.IsWebhookFailure(err):
			_, stalled := d.awaitWebhook(now, s.Object, err)
			return s.blocked(true, err.Error(), waitingFix), stalled
		case err != nil:
			return verdict{}, fmt.Errorf("reading sample %s: %w", s, err)
		}
	}

	live, key := versions[0], d.keyOf(s)
	if operand, serves := d.servingOperand(now, s); serves && (last.result == unmetered || last.result == uncounted || last.guessed) {
		if v, found := d.trouble(now, s, live); found {
			return v, nil
		}
		return verdict{sample: s, outcome: report.Reconciled, detail: "pod " + operand + ", an operand, serves its kind and has written to it"}, nil
	}
	if !d.shared() && !check.Watches(now.op.Operator, key.GroupResource, key.Namespace) {
		cause := "no controller watches its kind"
		if key.Namespace != "" {
			cause += " in namespace " + key.Namespace
		}
		return s.unserved(now.waited < steadyAfter, cause, unwatchedFix), nil
	}
	if v, found := d.unfinished(ctx, now, s, last, e); found {
		return v, nil
	}
	if v, found := d.trouble(now, s, live); found {
		return v, nil
	}
	return d.weigh(ctx, now, s, live, last, e)
}

// servingOperand names a running pod of an operand that watches a sample's kind, if only operands have written to the sample.
func (d *driver) servingOperand(now moment, s *sample) (pod string, found bool) {
	key, written := d.keyOf(s), false
	for _, r := range now.Requests {
		by, known := now.Pods[r.Pod]
		if !known || r.GroupResource != key.GroupResource || !r.Succeeded() || r.At.Before(s.GetCreationTimestamp().Time) && r.Verb != "watch" {
			continue
		}
		switch {
		case r.Key == key && r.IsWrite() && by.IsManager():
			return "", false
		case r.Key == key && r.IsWrite():
			written = true
		case r.Verb == "watch" && !by.IsManager() && by.Ending.IsZero():
			pod = by.Name
		}
	}
	return pod, written && pod != ""
}

// trouble looks for what blocks a sample, in its state and in that of what it owns.
func (d *driver) trouble(now moment, s *sample, live *unstructured.Unstructured) (v verdict, found bool) {
	related := append([]record.Key{d.keyOf(s)}, now.Owned(s.GetUID())...)
	for _, key := range related {
		if pod, isPod := now.Pods[now.Objects[key].UID]; isPod && !pod.Ready() {
			if cause := now.Trouble(pod); cause != "" {
				return s.blocked(true, "its pod is not Ready: "+cause, waitingFix), true
			}
		}
	}
	if refusal := refusedPod(now.Record, related); refusal != "" {
		v = s.blocked(true, "its pods are refused", podSecurityFix)
		v.fault = new(finding.New(finding.Error, finding.PodSecurity, "the cluster refuses the pods of %s", s).At(d.inSourceOf(s.GetKind(), "corev1.PodSpec{")).WithEvidence(refusal).WithFix(podSecurityFix))
		return v, true
	}
	if unmet := d.unmetCondition(s, live); unmet != "" {
		return s.blocked(true, unmet+soughtObject(now, related), waitingFix), true
	}
	return v, false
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
