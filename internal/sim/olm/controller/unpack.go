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
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/resolve"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/olm"
)

// unpackReuse is how long upstream keeps a finished Job, and so overlooks a bundle pushed again under its tag.
const unpackReuse = 5 * time.Minute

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

// unpack returns the steps that install a bundle. They hold its manifests only if it has no image.
func (c *controllers) unpack(ctx context.Context, namespace string, source *v1alpha1.CatalogSource, choice resolve.Choice) (steps []*v1alpha1.Step, err error) {
	properties, err := json.Marshal(propertyList{slices.DeleteFunc(slices.Clone(choice.Properties), catalog.Property.IsBulky)})
	if err != nil {
		return nil, err
	}
	pointer := unpacked{
		Kind: "ConfigMap", Namespace: source.Namespace, CatalogSourceName: source.Name, CatalogSourceNamespace: source.Namespace,
		Replaces: choice.Replaces, Properties: string(properties),
	}
	files, _ := choice.Manifests()
	if choice.Image != "" {
		if pointer.Name, err = c.storeBundle(ctx, source, choice.Image); err == nil {
			files, err = c.readUnpacked(ctx, pointer)
		}
		if err != nil {
			return nil, err
		}
	}
	csv, others, err := parseBundle(files, namespace)
	if err != nil {
		return nil, err
	}
	pointer.stamp(csv)
	objects, err := c.plannedObjects(csv, others)
	for _, o := range objects {
		text, _ := json.Marshal(pointer) // it holds only strings
		if choice.Image == "" {
			text, _ = o.MarshalJSON() // it was read from JSON
		}
		steps = append(steps, newStep(choice, o.GroupVersionKind(), o.GetName(), string(text)))
	}
	return steps, err
}

// stamp gives a CSV what its catalog says of it.
func (u unpacked) stamp(csv *v1alpha1.ClusterServiceVersion) {
	csv.Spec.Replaces, csv.Annotations = u.Replaces, labels.Merge(csv.Annotations, map[string]string{olm.PropertiesAnnotation: u.Properties})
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
func (c *controllers) storeBundle(ctx context.Context, source *v1alpha1.CatalogSource, ref string) (name string, err error) {
	name = fmt.Sprintf("%x", sha256.Sum256([]byte(ref)))[:63]
	wanted := catalogMeta(source, name)
	configMap := &corev1.ConfigMap{ObjectMeta: *wanted.DeepCopy()}
	if err = c.Get(ctx, client.ObjectKeyFromObject(configMap), configMap); apierrors.IsNotFound(err) {
		err = c.createUnpackObjects(ctx, configMap)
	}
	if err != nil || len(configMap.BinaryData) > 0 && time.Since(configMap.CreationTimestamp.Time) < unpackReuse && sameOwners(configMap, &wanted) {
		return name, err
	}
	img, err := c.sandbox.Pull(ctx, ref)
	if err != nil {
		return "", fmt.Errorf("%w: %w", errPull, err)
	}
	files, err := image.ReadFiles(img, "/manifests")
	if err != nil {
		return "", err
	}
	configMap.OwnerReferences, configMap.BinaryData = wanted.OwnerReferences, map[string][]byte{}
	configMap.Annotations = map[string]string{"olm.contentEncoding": "gzip+base64", "olm.sourceImage": ref}
	for file, data := range files {
		configMap.BinaryData[file] = pack(data)
	}
	return name, c.putAll(ctx, configMap)
}

func pack(data []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(data) // to memory
	_ = w.Close()
	return base64.StdEncoding.AppendEncode(nil, packed.Bytes())
}

// createUnpackObjects creates an empty ConfigMap, and the account that upstream's Job fills it with.
func (c *controllers) createUnpackObjects(ctx context.Context, configMap *corev1.ConfigMap) error {
	if err := c.Create(ctx, configMap); err != nil {
		return err
	}
	name := configMap.Name
	meta := metav1.ObjectMeta{Namespace: configMap.Namespace, Name: name, Labels: configMap.Labels, OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: name, UID: configMap.UID}}}
	rule := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, ResourceNames: []string{name}, Verbs: []string{"create", "get", "update"}}
	return c.createAll(ctx, append(grant(*meta.DeepCopy(), []rbacv1.PolicyRule{rule}, meta.Namespace, name), &corev1.ServiceAccount{ObjectMeta: meta})...)
}

func (c *controllers) readUnpacked(ctx context.Context, pointer unpacked) (files [][]byte, err error) {
	var configMap corev1.ConfigMap
	if err := c.Get(ctx, client.ObjectKey{Namespace: pointer.Namespace, Name: pointer.Name}, &configMap); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(configMap.BinaryData)) {
		r, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(configMap.BinaryData[name])))
		if err != nil {
			return nil, err
		}
		text, err := io.ReadAll(io.LimitReader(r, manifest.MaxFileSize))
		if err != nil {
			return nil, err
		}
		files = append(files, text)
	}
	return files, nil
}

// parseBundle reads the first document of each file, as upstream does.
func parseBundle(files [][]byte, namespace string) (csv *v1alpha1.ClusterServiceVersion, others []manifest.Object, err error) {
	for _, text := range files {
		documents, err := manifest.Parse("a manifest", manifest.Normalize(text))
		if err != nil || len(documents) == 0 {
			return nil, nil, cmp.Or(err, errors.New("a manifest is empty"))
		}
		o, err := documents[0].Object()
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
