package controller

import (
	"bytes"
	"cmp"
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
	"time"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/resolve"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/manifest"
)

const (
	propertiesAnnotation = "operatorframework.io/properties"
	unpackLabel          = "operatorframework.io/bundle-unpack-ref"
	// unpackReuse is how long upstream keeps a finished Job, and so overlooks a bundle pushed again under its tag.
	unpackReuse = 5 * time.Minute
)

// errPull has upstream's words, which clients look for.
var errPull = errors.New("Bundle image pull failed") //nolint:staticcheck // so it has a capital

// unpacked is a step's manifest: it points to the ConfigMap that holds the bundle.
type unpacked struct {
	Kind                   string `json:"kind"`
	Name                   string `json:"name"`
	Namespace              string `json:"namespace"`
	CatalogSourceName      string `json:"catalogSourceName"`
	CatalogSourceNamespace string `json:"catalogSourceNamespace"`
	Replaces               string `json:"replaces"`
	Properties             string `json:"properties"`
}

// unpack returns the steps that install a bundle.
func (c *controllers) unpack(ctx context.Context, namespace string, source *v1alpha1.CatalogSource, choice resolve.Choice) (steps []*v1alpha1.Step, err error) {
	name, err := c.storeBundle(ctx, source, choice.Bundle)
	if err != nil {
		return nil, err
	}
	properties, err := json.Marshal(propertyList{slices.DeleteFunc(slices.Clone(choice.Properties), catalog.Property.IsBulky)})
	if err != nil {
		return nil, err
	}
	pointer := unpacked{"ConfigMap", name, source.Namespace, source.Name, source.Namespace, choice.Replaces, string(properties)}
	text, _ := json.Marshal(pointer) // it holds only strings
	csv, others, err := c.readUnpacked(ctx, pointer, namespace)
	if err != nil {
		return nil, err
	}
	objects, err := c.plannedObjects(csv, others)
	for _, o := range objects {
		steps = append(steps, newStep(choice, o.GroupVersionKind(), o.GetName(), string(text)))
	}
	return steps, err
}

func newStep(choice resolve.Choice, gvk schema.GroupVersionKind, name, manifest string) *v1alpha1.Step {
	if gvk.Kind == "Secret" {
		gvk.Kind = "BundleSecret"
	}
	return &v1alpha1.Step{Resolving: choice.Name, Status: v1alpha1.StepStatusUnknown, Resource: v1alpha1.StepResource{
		CatalogSource: choice.Source.Name, CatalogSourceNamespace: choice.Source.Namespace, Group: gvk.Group, Version: gvk.Version, Kind: gvk.Kind, Name: name, Manifest: manifest,
	}}
}

// storeBundle copies a bundle's manifests to a ConfigMap, in upstream's encoding and so with upstream's limit of size.
func (c *controllers) storeBundle(ctx context.Context, source *v1alpha1.CatalogSource, b catalog.Bundle) (name string, err error) {
	name = fmt.Sprintf("%x", sha256.Sum256([]byte(cmp.Or(b.Image, source.Name+"/"+b.Name))))[:63]
	configMap := &corev1.ConfigMap{ObjectMeta: catalogMeta(source, name), BinaryData: map[string][]byte{}}
	var current corev1.ConfigMap
	if b.Image != "" && c.Get(ctx, client.ObjectKeyFromObject(configMap), &current) == nil && time.Since(current.CreationTimestamp.Time) < unpackReuse && sameOwners(&current, configMap) {
		return name, nil
	}
	files, err := c.manifestsOf(ctx, b)
	if err != nil {
		return "", err
	}
	configMap.Annotations = map[string]string{"olm.contentEncoding": "gzip+base64", "olm.sourceImage": b.Image}
	for name, data := range files {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		if _, err := w.Write(data); errors.Join(err, w.Close()) != nil {
			return "", fmt.Errorf("compressing %s", name)
		}
		configMap.BinaryData[name] = base64.StdEncoding.AppendEncode(nil, packed.Bytes())
	}
	return name, c.putAll(ctx, configMap)
}

// manifestsOf takes the catalog's copies only where there is no image.
func (c *controllers) manifestsOf(ctx context.Context, b catalog.Bundle) (map[string][]byte, error) {
	if b.Image == "" {
		files := map[string][]byte{}
		objects, _ := b.Manifests()
		for i, o := range objects {
			files[fmt.Sprintf("%04d.json", i)] = o
		}
		return files, nil
	}
	img, err := c.sandbox.Pull(ctx, b.Image)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errPull, err)
	}
	return image.ReadFiles(img, "/manifests")
}

func (c *controllers) readUnpacked(ctx context.Context, pointer unpacked, namespace string) (csv *v1alpha1.ClusterServiceVersion, others []manifest.Object, err error) {
	var configMap corev1.ConfigMap
	if err := c.Get(ctx, client.ObjectKey{Namespace: pointer.Namespace, Name: pointer.Name}, &configMap); err != nil {
		return nil, nil, err
	}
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
		case "ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding": // these outlive the CSV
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
