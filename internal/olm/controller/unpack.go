package controller

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/manifest"
)

const propertiesAnnotation = "operatorframework.io/properties"

// unpacked is a step's manifest: it points to the ConfigMap that holds the bundle.
type unpacked struct {
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	Namespace  string `json:"namespace"`
	Replaces   string `json:"replaces"`
	Properties string `json:"properties"`
}

type propertyList struct {
	Properties []bundle.Property `json:"properties"`
}

func propertiesOf(csv *v1alpha1.ClusterServiceVersion) []bundle.Property {
	var list propertyList
	_ = json.Unmarshal([]byte(csv.Annotations[propertiesAnnotation]), &list) // a CSV applied by hand has none
	return list.Properties
}

// unpack copies a bundle's manifests to a ConfigMap, in upstream's encoding and so with
// upstream's limit of size, and returns the steps that install them.
func (c *controllers) unpack(ctx context.Context, namespace string, source *v1alpha1.CatalogSource, next *hop) (steps []*v1alpha1.Step, err error) {
	img, err := c.pull(ctx, next.bundle.Image)
	if err != nil {
		return nil, err
	}
	files, err := image.ReadFiles(img, "/manifests")
	if err != nil {
		return nil, err
	}
	configMap := &corev1.ConfigMap{BinaryData: map[string][]byte{}, ObjectMeta: metav1.ObjectMeta{
		Namespace: source.Namespace, Name: fmt.Sprintf("%x", sha256.Sum256([]byte(next.bundle.Image)))[:63],
		Annotations:     map[string]string{"olm.contentEncoding": "gzip+base64", "olm.sourceImage": next.bundle.Image},
		OwnerReferences: []metav1.OwnerReference{ownerReference(source, v1alpha1.CatalogSourceKind)},
	}}
	for name, data := range files {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		if _, err := w.Write(data); errors.Join(err, w.Close()) != nil {
			return nil, fmt.Errorf("compressing %s", name)
		}
		configMap.BinaryData[name] = base64.StdEncoding.AppendEncode(nil, packed.Bytes())
	}
	if _, err := c.put(ctx, configMap); err != nil {
		return nil, err
	}

	properties, err := json.Marshal(propertyList{slices.DeleteFunc(slices.Clone(next.bundle.Properties), catalog.Property.IsBulky)})
	if err != nil {
		return nil, err
	}
	pointer, err := json.Marshal(unpacked{"ConfigMap", configMap.Name, configMap.Namespace, next.replaces, string(properties)})
	if err != nil {
		return nil, err
	}
	csv, others, err := readUnpacked(configMap, namespace)
	if err != nil {
		return nil, err
	}
	objects, err := c.plannedObjects(csv, others)
	for _, o := range objects {
		gvk := o.GroupVersionKind()
		steps = append(steps, &v1alpha1.Step{Resolving: csv.Name, Status: v1alpha1.StepStatusUnknown, Resource: v1alpha1.StepResource{
			CatalogSource: source.Name, CatalogSourceNamespace: source.Namespace,
			Group: gvk.Group, Version: gvk.Version, Kind: gvk.Kind, Name: o.GetName(), Manifest: string(pointer),
		}})
	}
	return steps, err
}

func readUnpacked(configMap *corev1.ConfigMap, namespace string) (csv *v1alpha1.ClusterServiceVersion, others []manifest.Object, err error) {
	for _, name := range slices.Sorted(maps.Keys(configMap.BinaryData)) {
		o, err := decodeUnpacked(name, configMap.BinaryData[name])
		if err != nil {
			return nil, nil, err
		}
		if o.GetKind() != v1alpha1.ClusterServiceVersionKind {
			others = append(others, o)
		} else if err := o.Decode(&csv); err != nil {
			return nil, nil, err
		}
	}
	if csv == nil {
		return nil, nil, errors.New("the bundle has no ClusterServiceVersion")
	}
	csv.Namespace = namespace
	return csv, others, nil
}

func decodeUnpacked(name string, packed []byte) (manifest.Object, error) {
	r, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(packed)))
	if err != nil {
		return manifest.Object{}, err
	}
	text, err := io.ReadAll(io.LimitReader(r, manifest.MaxFileSize))
	if err != nil {
		return manifest.Object{}, err
	}
	documents, err := manifest.Parse(name, manifest.Normalize(text))
	if err != nil {
		return manifest.Object{}, err
	}
	if len(documents) == 0 {
		return manifest.Object{}, fmt.Errorf("%s is empty", name)
	}
	return documents[0].Object()
}

// plannedObjects returns a plan's objects in the order of its steps: the CSV, whose UID the
// others need, then CRDs, the bundle's other objects, and generated accounts and roles.
func (c *controllers) plannedObjects(csv *v1alpha1.ClusterServiceVersion, others []manifest.Object) ([]*unstructured.Unstructured, error) {
	first, err := c.toUnstructured(csv)
	if err != nil {
		return nil, err
	}
	objects := []*unstructured.Unstructured{first}
	for _, o := range manifest.OfKind(others, bundle.CRDKind) {
		objects = append(objects, o.Unstructured)
	}
	for _, o := range others {
		switch o.GetKind() {
		case bundle.CRDKind:
			continue
		case "ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding", "PriorityClass": // these outlive the CSV
		default:
			o.SetOwnerReferences([]metav1.OwnerReference{ownerReference(csv, v1alpha1.ClusterServiceVersionKind)})
		}
		o.SetNamespace(csv.Namespace)
		objects = append(objects, o.Unstructured)
	}
	for _, generated := range accountsAndRoles(csv) {
		o, err := c.toUnstructured(generated)
		if err != nil {
			return nil, err
		}
		objects = append(objects, o)
	}
	return objects, nil
}

func (c *controllers) toUnstructured(o client.Object) (*unstructured.Unstructured, error) {
	gvk, err := c.GroupVersionKindFor(o)
	if err != nil {
		return nil, err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o)
	u := &unstructured.Unstructured{Object: content}
	u.SetGroupVersionKind(gvk)
	return u, err
}
