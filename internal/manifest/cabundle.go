package manifest

import (
	"encoding/base64"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// SetCABundle has an APIService, a CRD's conversion or each webhook of a configuration trust an authority, given in PEM.
func SetCABundle(o *unstructured.Unstructured, authority []byte) {
	trust := func(holder any, path ...string) {
		fields, _ := holder.(map[string]any)
		found, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
		if config, ok := found.(map[string]any); ok {
			config["caBundle"] = base64.StdEncoding.EncodeToString(authority)
		}
	}
	if o.GetKind() == "APIService" {
		trust(o.Object, "spec")
		return
	}
	trust(o.Object, "spec", "conversion", "webhook", "clientConfig")
	webhooks, _ := o.Object["webhooks"].([]any)
	for _, webhook := range webhooks {
		trust(webhook, "clientConfig")
	}
}
