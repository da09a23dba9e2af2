package bootstrap

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// stripped returns a copy of a manifest without what the cluster keeps for itself.
func stripped(o Object) *unstructured.Unstructured {
	u := o.DeepCopy()
	delete(u.Object, "status")
	for _, field := range []string{"resourceVersion", "uid", "generation", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(u.Object, "metadata", field)
	}
	if u.GetKind() == "ClusterRole" && u.Object["aggregationRule"] != nil {
		delete(u.Object, "rules")
	}
	return u
}

// prepared returns a manifest as it is sent.
func (r *run) prepared(o Object) (*unstructured.Unstructured, error) {
	u := stripped(o)
	unstructured.RemoveNestedField(u.Object, "metadata", "annotations", HashAnnotation)
	if r.Version != "" {
		annotate(u, VersionAnnotation, r.Version)
	}
	if r.Inventory != "" {
		annotate(u, InventoryAnnotation, r.inventoryName())
	}
	hashed := u
	if o.kind() == secretKind {
		foldStringData(u)
		hashed = u.DeepCopy()
		data, _ := hashed.Object["data"].(map[string]any)
		for key := range data {
			data[key] = ""
		}
	}
	text, err := json.Marshal(hashed.Object)
	annotate(u, HashAnnotation, strconv.FormatUint(xxhash.Sum64(text), 16))
	return u, err
}

func annotate(u *unstructured.Unstructured, key, value string) {
	all := u.GetAnnotations()
	if all == nil {
		all = map[string]string{}
	}
	all[key] = value
	u.SetAnnotations(all)
}

// foldStringData does what the API server would. Applied as stringData, a key could be neither compared nor removed.
func foldStringData(secret *unstructured.Unstructured) {
	plain, _, err := unstructured.NestedStringMap(secret.Object, "stringData")
	data, isMap := secret.Object["data"].(map[string]any)
	if err != nil || len(plain) == 0 || !isMap && secret.Object["data"] != nil {
		return // if it is malformed, the server says how
	}
	if data == nil {
		data = map[string]any{}
	}
	for key, value := range plain {
		data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	secret.Object["data"] = data
	delete(secret.Object, "stringData")
}

// upToDate reports whether applying would change nothing. The hash shows that the manifest is the same,
// the values that no one has edited them, and ownership that no one has added to a field which is replaced whole.
func upToDate(live, wanted *unstructured.Unstructured, manager string) bool {
	return live != nil && contains(live.Object, wanted.Object) && slices.ContainsFunc(live.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		var fields map[string]any
		return e.Manager == manager && e.Subresource == "" && e.FieldsV1 != nil && json.Unmarshal(e.FieldsV1.GetRawBytes(), &fields) == nil &&
			(e.Operation == metav1.ManagedFieldsOperationUpdate || ownsContent(fields, wanted.Object))
	})
}

// contains allows for defaults, and for the empty values that the API server drops.
func contains(live, wanted any) bool {
	switch wanted := wanted.(type) {
	case map[string]any:
		fields, _ := live.(map[string]any)
		for key, value := range wanted {
			if !contains(fields[key], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := live.([]any)
		return slices.EqualFunc(items, wanted, contains)
	}
	return wanted == nil || live == wanted || live == nil && (wanted == "" || wanted == false || wanted == int64(0))
}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	}
	return value == nil
}

func ownsContent(owned, object map[string]any) bool {
	for key, value := range object {
		if key != "apiVersion" && key != "kind" && key != "metadata" && !owns(owned, key, value) {
			return false
		}
	}
	return true
}

// owns follows maps through a manager's fields, down to a list or to a value that is owned whole.
func owns(owned map[string]any, key string, value any) bool {
	below, ok := owned["f:"+key].(map[string]any)
	if fields, _ := value.(map[string]any); len(below) > 0 {
		for key, value := range fields {
			ok = ok && owns(below, key, value)
		}
	}
	return ok || isEmpty(value)
}
