package check

import (
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/slipway-dev/slipway/internal/bundle/static"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// This file looks at what stays in a cluster once the release that made it has gone.

const (
	mutatingWebhooks   = "mutatingwebhookconfigurations.admissionregistration.k8s.io"
	validatingWebhooks = "validatingwebhookconfigurations.admissionregistration.k8s.io"
	apiServices        = "apiservices.apiregistration.k8s.io"
)

// leftBehind reports what the operator has made, and what neither it nor the garbage collector removes.
func leftBehind(in Input) (found []finding.Finding) {
	var active, passive []string
	for _, item := range in.Window.State.Items {
		if item.Content == nil || item.Origin == record.Shipped || item.IsGoing() || in.isDoomed(item.Key, 0) || item.Is(record.EndpointSlices) {
			continue
		}
		_, isWorkload := item.Workload()
		if blocked := in.blockedBy(item); blocked != "" {
			f := finding.New(finding.Error, finding.Leftover, "after the uninstall, %s points at nothing, and blocks %s", item, blocked)
			found = append(found, f.About(itemObject(item)).At(in.InSource(item.Kind+"{")).WithEvidence("the operator created it, and no owner takes it away").
				WithFix("ship it with the release, so that the uninstall removes it; or give it a cluster-scoped owner that goes with the operator"))
		} else if isWorkload || item.Key.Namespace == "" && !item.Is(record.CRDs, "namespaces") {
			active = append(active, item.String())
		} else {
			passive = append(passive, item.String())
		}
	}
	const fix = "give each an owner reference, or delete it in a finalizer; if it is meant to stay, tell users"
	if len(active) > 0 {
		f := finding.New(finding.Warning, finding.Leftover, "after the uninstall, the cluster still has %s, which the operator made", active[0])
		found = append(found, static.WithMore(f, slices.Concat(active, passive)).WithFix(fix))
	} else if len(passive) > 0 {
		f := finding.New(finding.Info, finding.Leftover, "after the uninstall, the cluster still has %s, which the operator made", passive[0])
		found = append(found, static.WithMore(f, passive))
	}
	return found
}

// maxOwners bounds a chain of owners, which may be a cycle.
const maxOwners = 8

// isDoomed reports whether the garbage collector will take an object: each of its owners has gone, or will.
// The operator's namespace counts as gone, since a trial keeps it only for its own sake.
func (in Input) isDoomed(key record.Key, depth int) bool {
	owners := in.All.Objects[key].Owners
	return len(owners) > 0 && depth < maxOwners && !slices.ContainsFunc(owners, func(ref metav1.OwnerReference) bool {
		for ownerKey, owner := range in.All.Objects {
			if owner.UID == ref.UID {
				item := in.Window.State.Find(ownerKey)
				isGoing := item != nil && (item.IsGoing() || item.Origin == record.Shipped && !item.Is(record.CRDs))
				isOwnNamespace := ref.Kind == "Namespace" && ref.Name == in.Settings.Namespace
				return !isGoing && !isOwnNamespace && !in.isDoomed(ownerKey, depth+1)
			}
		}
		return false
	})
}

// blockedBy says whose requests fail for an item that calls a Service with no pod behind it, or returns "".
func (in Input) blockedBy(item record.Item) string {
	if item.Is(apiServices) {
		namespace, _, _ := unstructured.NestedString(item.Content, "spec", "service", "namespace")
		name, _, _ := unstructured.NestedString(item.Content, "spec", "service", "name")
		if name != "" && !in.isServed(namespace, name) {
			return "discovery, and the deletion of every namespace"
		}
	}
	if !item.Is(mutatingWebhooks, validatingWebhooks) {
		return ""
	}
	for _, w := range record.As[admissionv1.ValidatingWebhookConfiguration](item).Webhooks { // a mutating one has these fields too
		service := w.ClientConfig.Service
		if service == nil || ptr.Deref(w.FailurePolicy, admissionv1.Fail) != admissionv1.Fail || in.isServed(service.Namespace, service.Name) {
			continue
		}
		if optsIn(w.NamespaceSelector) || optsIn(w.ObjectSelector) || len(w.MatchConditions) > 0 {
			continue
		}
		for _, rule := range w.Rules {
			if slices.ContainsFunc(rule.APIGroups, func(group string) bool { return !slices.Contains(in.Plan.Groups(), group) }) {
				return "everyone's requests for " + strings.Join(rule.Resources, ", ")
			}
		}
	}
	return ""
}

// optsIn reports whether a selector passes over an object that has no labels.
func optsIn(selector *metav1.LabelSelector) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return selector != nil && err == nil && !parsed.Matches(labels.Set{})
}

// isServed reports whether a Service exists, will stay, and has a pod that will too.
func (in Input) isServed(namespace, name string) bool {
	key := record.Key{GroupResource: corev1.Resource(record.Services), Namespace: namespace, Name: name}
	if _, exists := in.All.Objects[key]; !exists || in.isDoomed(key, 0) {
		return false
	}
	service := in.Window.State.Find(key)
	if service == nil {
		return true // it is someone else's
	}
	selector := labels.SelectorFromSet(record.As[corev1.Service](*service).Spec.Selector)
	for _, pod := range in.All.Pods {
		podKey := record.Key{GroupResource: corev1.Resource(record.Pods), Namespace: pod.Namespace, Name: pod.Name}
		if pod.Namespace == namespace && pod.Ending.IsZero() && selector.Matches(labels.Set(pod.Labels)) && !in.isDoomed(podKey, 0) {
			return true
		}
	}
	return false
}

// unpruned reports what an earlier release shipped, this one does not, and the upgrade has left at work.
func unpruned(in Input) (found []finding.Finding) {
	var idle []string
	for _, c := range in.changes() {
		item := c.Item()
		if c.Before == nil || c.IsDeleted() || item.Origin != record.Shipped || item.Is(record.CRDs) || in.Release.Ships(item.Kind, item.Key.Name) {
			continue
		}
		earlier := in.Plan.Before(in.Release)
		w, isWorkload := item.Workload()
		if runs := isWorkload && w.Wanted > 0; !runs && !item.Is(mutatingWebhooks, validatingWebhooks, apiServices) {
			idle = append(idle, item.String())
			continue
		}
		f := finding.New(finding.Error, finding.Leftover, "after %s, %s of %s stays at work, since `kubectl apply` deletes nothing", in.upgrade(), item, earlier)
		found = append(found, f.About(itemObject(item)).At(earlier.PositionOf(item.Kind, item.Key.Name)).
			WithFix("keep its name, ship it once more with no replicas or no webhooks, or have the operator delete it"))
	}
	if len(idle) > 0 {
		f := finding.New(finding.Info, finding.Leftover, "after %s, the cluster still has %s, which the release no longer ships", in.upgrade(), idle[0])
		found = append(found, static.WithMore(f, idle))
	}
	return found
}
