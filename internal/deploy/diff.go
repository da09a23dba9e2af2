package deploy

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/bootstrap"
	"github.com/slipway-dev/slipway/internal/manifest/textdiff"
)

// diff compares two states of an object, either of which may be nil. It shows no Secret's data.
func diff(title string, before, after *unstructured.Unstructured) string {
	before, after = before.DeepCopy(), after.DeepCopy()
	for _, field := range []string{"data", "stringData"} {
		was, is := secretData(before, field), secretData(after, field)
		for key, value := range is {
			if old, had := was[key]; had && old != value {
				is[key] = "*** (changed)"
			} else {
				is[key] = "***"
			}
		}
		for key := range was {
			was[key] = "***"
		}
	}
	return textdiff.Unified("live/"+title, "new/"+title, shown(before), shown(after))
}

func secretData(o *unstructured.Unstructured, field string) (data map[string]any) {
	if o != nil && o.GetKind() == "Secret" {
		data, _ = o.Object[field].(map[string]any)
	}
	return data
}

// shown leaves out what the cluster keeps for itself.
func shown(o *unstructured.Unstructured) string {
	if o == nil {
		return ""
	}
	for _, field := range []string{"managedFields", "resourceVersion", "uid", "generation", "creationTimestamp"} {
		unstructured.RemoveNestedField(o.Object, "metadata", field)
	}
	unstructured.RemoveNestedField(o.Object, "metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
	unstructured.RemoveNestedField(o.Object, "metadata", "annotations", bootstrap.HashAnnotation)
	if len(o.GetAnnotations()) == 0 {
		o.SetAnnotations(nil)
	}
	delete(o.Object, "status")
	text, _ := yaml.Marshal(o.Object) // it came from JSON
	return string(text)
}
