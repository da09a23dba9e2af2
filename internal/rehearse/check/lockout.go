package check

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/words"
)

// This file finds a webhook that has to admit the very pods which serve it.

// MayLockItselfOut reports whether a release has a webhook that fails closed, and that is asked about new pods in its own namespace.
func MayLockItselfOut(r *plan.Release, namespace string) bool {
	for _, o := range r.Objects {
		var config admissionv1.ValidatingWebhookConfiguration // a mutating one has these fields too
		if !strings.HasSuffix(o.GetKind(), "WebhookConfiguration") || o.Decode(&config) != nil {
			continue
		}
		for _, w := range config.Webhooks {
			failsClosed := ptr.Deref(w.FailurePolicy, admissionv1.Fail) == admissionv1.Fail
			if failsClosed && selects(w.NamespaceSelector, labels.Set{corev1.LabelMetadataName: namespace}) && slices.ContainsFunc(w.Rules, coversNewPods) &&
				slices.ContainsFunc(r.Bundle.Deployments(), func(d v1alpha1.StrategyDeploymentSpec) bool { return selects(w.ObjectSelector, d.Spec.Template.Labels) }) {
				return true
			}
		}
	}
	return false
}

func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || err == nil && parsed.Matches(set)
}

func coversNewPods(rule admissionv1.RuleWithOperations) bool {
	hasAny := func(list []string, wanted ...string) bool {
		return slices.ContainsFunc(list, func(item string) bool { return slices.Contains(wanted, item) })
	}
	creates := slices.Contains(rule.Operations, admissionv1.Create) || slices.Contains(rule.Operations, admissionv1.OperationAll)
	return creates && hasAny(rule.APIGroups, "", "*") && hasAny(rule.Resources, "pods", "*", "*/*")
}

// LockOut returns the API server's refusal of the operator's pods, if the operator has none and it is its own webhook that is not answering.
func (in Input) LockOut() string {
	if len(in.Pods) > 0 {
		return ""
	}
	for _, event := range slices.Backward(in.All.Events) {
		isOwn := slices.ContainsFunc(in.Release.Webhooks, func(w plan.Webhook) bool {
			return strings.Contains(event.Message, strconv.Quote(w.Name)) && strings.HasPrefix(event.InvolvedObject.Name, w.Deployment+"-")
		})
		// An event's time is in whole seconds.
		if event.Reason == "FailedCreate" && isOwn && words.WebhookUnreachable(event.Message) && event.LastTimestamp.After(in.Window.Since.Add(-time.Second)) {
			return event.Message
		}
	}
	return ""
}

func (in Input) lockedOut(refusal string) finding.Finding {
	f := finding.New(finding.Error, finding.Webhook, "once the pods of %s have gone, as when their node fails, none can start: its own webhook has to admit them", in.Release)
	return f.At(in.Release.WebhooksAt).WithEvidence(refusal).WithFix("have the webhook pass over the operator's namespace or its pods, with a namespaceSelector or an objectSelector")
}
