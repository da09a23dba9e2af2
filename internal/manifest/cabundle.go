package manifest

import (
	"encoding/base64"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// ClientConfig says how the API server reaches a webhook. It is part of its object, so a change to it edits that.
type ClientConfig map[string]any

// ClientConfigs returns that of a CRD's conversion webhook, or those of a configuration's admission webhooks.
func ClientConfigs(o *unstructured.Unstructured) (configs []ClientConfig) {
	var webhooks []any
	switch o.GetKind() {
	case "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration":
		webhooks, _ = o.Object["webhooks"].([]any)
	case "CustomResourceDefinition":
		webhook, _, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", "conversion", "webhook")
		webhooks = []any{webhook}
	}
	for _, webhook := range webhooks {
		fields, _ := webhook.(map[string]any)
		if config, ok := fields["clientConfig"].(map[string]any); ok {
			configs = append(configs, config)
		}
	}
	return configs
}

// Service names the Service that is called. It is empty for a webhook that is called by its URL.
func (c ClientConfig) Service() (service types.NamespacedName) {
	service.Namespace, _, _ = unstructured.NestedString(c, "service", "namespace")
	service.Name, _, _ = unstructured.NestedString(c, "service", "name")
	return service
}

// Trust has the API server trust an authority, given in PEM.
func (c ClientConfig) Trust(authority []byte) {
	c["caBundle"] = base64.StdEncoding.EncodeToString(authority)
}

// ServiceHost is the name that the API server expects in the certificate of a Service.
func ServiceHost(service types.NamespacedName) string {
	return service.Name + "." + service.Namespace + ".svc"
}

// SetCABundle has an APIService, a CRD's conversion or each webhook of a configuration trust an authority, given in PEM.
func SetCABundle(o *unstructured.Unstructured, authority []byte) {
	if spec, ok := o.Object["spec"].(map[string]any); ok && o.GetKind() == "APIService" {
		ClientConfig(spec).Trust(authority) // its spec has the same fields
	}
	for _, config := range ClientConfigs(o) {
		config.Trust(authority)
	}
}
