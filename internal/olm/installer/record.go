package installer

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/manifest"
)

// The ConfigMap beside OLM that names what was applied, so that uninstalling needs no download.
const recordName, recordKey = "slipway-olm-install", "objects.json"

func reference(apiVersion, kind, namespace, name string) manifest.Object {
	o := manifest.Object{Unstructured: &unstructured.Unstructured{}}
	o.SetAPIVersion(apiVersion)
	o.SetKind(kind)
	o.SetNamespace(namespace)
	o.SetName(name)
	return o
}

// record lists the objects, but for a namespace that was there before slipway: others may use it.
func (i *Installer) record(ctx context.Context, objects []manifest.Object) (manifest.Object, error) {
	var home string
	for _, o := range objects {
		if o.String() == "Deployment olm-operator" {
			home = o.GetNamespace()
		}
	}
	earlier, err := i.recorded(ctx, home)
	if err != nil {
		return manifest.Object{}, err
	}
	items := []*unstructured.Unstructured{reference("v1", "ConfigMap", home, recordName).Unstructured}
	for _, o := range objects {
		if o.GetKind() == "Namespace" && !slices.ContainsFunc(earlier, func(e manifest.Object) bool { return e.String() == o.String() }) {
			if err := i.typed.Get(ctx, client.ObjectKey{Name: o.GetName()}, &corev1.Namespace{}); err == nil {
				continue
			} else if !apierrors.IsNotFound(err) {
				return manifest.Object{}, err
			}
		}
		items = append(items, reference(o.GetAPIVersion(), o.GetKind(), o.GetNamespace(), o.GetName()).Unstructured)
	}
	text, _ := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": items}) // of strings
	configMap := reference("v1", "ConfigMap", home, recordName)
	configMap.Object["data"] = map[string]any{recordKey: string(text)}
	return configMap, nil
}

// recorded returns nil for an OLM that slipway did not install.
func (i *Installer) recorded(ctx context.Context, namespace string) ([]manifest.Object, error) {
	var configMap corev1.ConfigMap
	if err := i.typed.Get(ctx, client.ObjectKey{Namespace: namespace, Name: recordName}, &configMap); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return manifest.ParseObjects("ConfigMap "+recordName, []byte(configMap.Data[recordKey]))
}
