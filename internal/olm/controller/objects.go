package controller

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/olm"
)

const managedLabel = "olm.managed"

// ownedMeta is the metadata of an object that belongs to a CSV. Only in the CSV's own
// namespace can an owner reference say so; elsewhere the labels must do.
func ownedMeta(csv *v1alpha1.ClusterServiceVersion, namespace, name string) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: merged(olm.OwnerLabels(csv.Namespace, csv.Name), map[string]string{managedLabel: "true"})}
	if namespace == csv.Namespace {
		meta.OwnerReferences = []metav1.OwnerReference{ownerReference(csv, v1alpha1.ClusterServiceVersionKind)}
	}
	return meta
}

func ownerReference(owner metav1.Object, kind string) metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: kind, Name: owner.GetName(), UID: owner.GetUID(),
		Controller: new(false), BlockOwnerDeletion: new(false),
	}
}

func merged(all ...map[string]string) map[string]string {
	result := map[string]string{}
	for _, m := range all {
		maps.Copy(result, m)
	}
	return result
}

func hash(values ...any) string {
	data, _ := json.Marshal(values) // API types always marshal
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}

// hashedName is a name of at most 63 characters that changes with its content.
func hashedName(prefix string, content ...any) string {
	return prefix[:min(len(prefix), 46)] + "-" + hash(prefix, content)
}

// put creates an object or overwrites the one that exists, and reports whether it is new.
func (c *controllers) put(ctx context.Context, o client.Object) (created bool, err error) {
	gvk, err := c.GroupVersionKindFor(o)
	if err != nil {
		return false, err
	}
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current := &unstructured.Unstructured{}
		current.SetGroupVersionKind(gvk)
		if err := c.Get(ctx, client.ObjectKeyFromObject(o), current); apierrors.IsNotFound(err) {
			created = true
			return c.Create(ctx, o)
		} else if err != nil {
			return err
		}
		o.SetResourceVersion(current.GetResourceVersion())
		if gvk.Kind == rbacv1.ServiceAccountKind {
			// The previous release's pods still run under it.
			o.SetAnnotations(merged(current.GetAnnotations(), o.GetAnnotations()))
			for _, owner := range current.GetOwnerReferences() {
				if !slices.ContainsFunc(o.GetOwnerReferences(), func(r metav1.OwnerReference) bool { return r.UID == owner.UID }) {
					o.SetOwnerReferences(append(o.GetOwnerReferences(), owner))
				}
			}
		}
		return c.Update(ctx, o)
	})
	return created, err
}

func (c *controllers) putAll(ctx context.Context, objects ...client.Object) error {
	for _, o := range objects {
		if _, err := c.put(ctx, o); err != nil {
			return err
		}
	}
	return nil
}

// grant returns a role and its binding to one of the CSV's accounts: cluster-wide if namespace is empty.
func grant(csv *v1alpha1.ClusterServiceVersion, namespace, name string, rules []rbacv1.PolicyRule, accounts ...string) []client.Object {
	var subjects []rbacv1.Subject
	for _, account := range accounts {
		subjects = append(subjects, rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: csv.Namespace, Name: account})
	}
	ref := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name}
	if namespace != "" {
		return []client.Object{
			&rbacv1.Role{ObjectMeta: ownedMeta(csv, namespace, name), Rules: rules},
			&rbacv1.RoleBinding{ObjectMeta: ownedMeta(csv, namespace, name), RoleRef: ref, Subjects: subjects},
		}
	}
	ref.Kind = "ClusterRole"
	return []client.Object{
		&rbacv1.ClusterRole{ObjectMeta: ownedMeta(csv, "", name), Rules: rules},
		&rbacv1.ClusterRoleBinding{ObjectMeta: ownedMeta(csv, "", name), RoleRef: ref, Subjects: subjects},
	}
}

// accountsAndRoles returns what an InstallPlan generates from a CSV's permissions.
func accountsAndRoles(csv *v1alpha1.ClusterServiceVersion) (objects []client.Object) {
	for _, account := range accountsOf(csv) {
		if account != "default" {
			objects = append(objects, &corev1.ServiceAccount{ObjectMeta: ownedMeta(csv, csv.Namespace, account)})
		}
	}
	strategy := csv.Spec.InstallStrategy.StrategySpec
	for _, p := range strategy.Permissions {
		objects = append(objects, grant(csv, csv.Namespace, roleName(csv, p), p.Rules, p.ServiceAccountName)...)
	}
	for _, p := range strategy.ClusterPermissions {
		objects = append(objects, grant(csv, "", hashedName(csv.Name, csv.Namespace, p), p.Rules, p.ServiceAccountName)...)
	}
	return objects
}

func roleName(csv *v1alpha1.ClusterServiceVersion, p v1alpha1.StrategyDeploymentPermissions) string {
	return hashedName(csv.Name+"-"+p.ServiceAccountName, csv.Namespace, p)
}

func accountsOf(csv *v1alpha1.ClusterServiceVersion) (accounts []string) {
	strategy := csv.Spec.InstallStrategy.StrategySpec
	for _, p := range slices.Concat(strategy.Permissions, strategy.ClusterPermissions) {
		accounts = append(accounts, p.ServiceAccountName)
	}
	slices.Sort(accounts)
	return slices.Compact(accounts)
}
