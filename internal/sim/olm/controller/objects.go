package controller

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-dev/slipway/internal/olm"
)

const managedLabel = "olm.managed"

// ownedMeta is the metadata of an object that belongs to a CSV, in its namespace.
func ownedMeta(csv *v1alpha1.ClusterServiceVersion, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: csv.Namespace, Name: name, Labels: labels.Merge(componentLabels(csv), map[string]string{managedLabel: "true"}),
		OwnerReferences: []metav1.OwnerReference{ownerReference(csv, v1alpha1.ClusterServiceVersionKind)},
	}
}

// labelledMeta is ownedMeta with the owner labels too. Outside the CSV's namespace they alone say whose it is.
func labelledMeta(csv *v1alpha1.ClusterServiceVersion, namespace, name string) metav1.ObjectMeta {
	meta := ownedMeta(csv, name)
	meta.Labels = labels.Merge(meta.Labels, olm.OwnerLabels(csv.Namespace, csv.Name))
	if namespace != csv.Namespace {
		meta.Namespace, meta.OwnerReferences = namespace, nil
	}
	return meta
}

func ownerReference(owner metav1.Object, kind string) metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: kind, Name: owner.GetName(), UID: owner.GetUID(),
		Controller: new(false), BlockOwnerDeletion: new(false),
	}
}

func reference(o metav1.Object, kind string) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: kind, Namespace: o.GetNamespace(), Name: o.GetName(), UID: o.GetUID()}
}

func sameOwners(a, b metav1.Object) bool {
	return slices.EqualFunc(a.GetOwnerReferences(), b.GetOwnerReferences(), func(a, b metav1.OwnerReference) bool { return a.UID == b.UID })
}

func byName(a, b metav1.Object) int {
	return cmp.Or(strings.Compare(a.GetNamespace(), b.GetNamespace()), strings.Compare(a.GetName(), b.GetName()))
}

// first returns the first item that matches, or nil.
func first[T any](items []T, match func(*T) bool) *T {
	for i := range items {
		if match(&items[i]) {
			return &items[i]
		}
	}
	return nil
}

// longHash has the length of those in upstream's names.
func longHash(values ...any) string {
	data, _ := json.Marshal(values) // API types always marshal
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:19])
}

func hash(values ...any) string { return longHash(values...)[:16] }

// hashedName is a name of at most 63 characters that changes with its content.
func hashedName(prefix string, content ...any) string {
	return prefix[:min(len(prefix), 24)] + "-" + longHash(prefix, content)
}
