package deploy

import (
	"context"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/manifest"
)

const (
	mutatingKind   = "MutatingWebhookConfiguration"
	validatingKind = "ValidatingWebhookConfiguration"
)

// clientConfigs returns, for editing, how an object reaches those of its webhooks that are behind a Service.
func clientConfigs(o manifest.Object) []manifest.ClientConfig {
	return slices.DeleteFunc(manifest.ClientConfigs(o.Unstructured), func(config manifest.ClientConfig) bool {
		return config["service"] == nil
	})
}

// keepTrust carries a conversion webhook's CA over, so that applying the bare CRD does not break it.
func keepTrust(next, live manifest.Object) {
	for _, config := range clientConfigs(next) {
		for _, old := range clientConfigs(live) {
			if config["caBundle"] == nil && old["caBundle"] != nil && old.Service() == config.Service() {
				config["caBundle"] = old["caBundle"]
			}
		}
	}
}

func isAdmission(o manifest.Object) bool {
	return o.GetKind() == mutatingKind || o.GetKind() == validatingKind
}

// admitsPods reports whether a webhook has a say in the creation of pods, and so perhaps of the manager's own.
func admitsPods(o manifest.Object) bool {
	for _, webhook := range items(o.Object["webhooks"]) {
		for _, rule := range items(webhook["rules"]) {
			resources, _, _ := unstructured.NestedStringSlice(rule, "resources")
			if slices.ContainsFunc(resources, func(r string) bool { return r == "pods" || r == "replicasets" || r == "*" }) {
				return true
			}
		}
	}
	return false
}

func callsWebhook(o manifest.Object) bool { return len(clientConfigs(o)) > 0 }

// HasWebhooks reports whether the manifests send any request to a webhook.
func (m *Manifests) HasWebhooks() bool {
	return slices.ContainsFunc(m.Objects, callsWebhook)
}

// HasConversion reports whether a CRD has a conversion webhook.
func (m *Manifests) HasConversion() bool {
	return slices.ContainsFunc(m.CRDs(), callsWebhook)
}

// webhookDelay is how long after its pod is Ready a webhook may begin to answer.
const webhookDelay = 10 * time.Second

// awaitWebhooks gives the webhooks a moment, so that the next command finds them working.
func (c *Client) awaitWebhooks(ctx context.Context, objects []manifest.Object) {
	if !slices.ContainsFunc(objects, callsWebhook) {
		return
	}
	time.Sleep(2 * pollInterval)                         // for the API server to see the configurations
	_ = Poll(ctx, webhookDelay, func() (string, error) { // one that never answers fails the request that needs it
		for _, crd := range manifest.OfKind(objects, crdKind) {
			mapping, err := c.Objects.RESTMapper().RESTMapping(kindOf(crd))
			if err != nil {
				continue
			}
			trial := manifest.Object{Unstructured: &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{}}}}
			trial.SetGroupVersionKind(mapping.GroupVersionKind)
			trial.SetName("slipway-trial")
			trial.SetNamespace(metav1.NamespaceDefault)
			if IsWebhookFailure(c.Objects.Create(ctx, trial.Unstructured, client.DryRunAll)) {
				return "the webhooks", nil
			}
		}
		return "", nil
	})
}

// IsWebhookFailure reports whether a request failed because a webhook could not be reached.
func IsWebhookFailure(err error) bool {
	return err != nil && (strings.Contains(err.Error(), "failed calling webhook") || strings.Contains(err.Error(), "conversion webhook for"))
}
