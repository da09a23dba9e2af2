package controller

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/auth/rbac/validation"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
)

// verbsOf are what each of Kubernetes' user-facing roles may do with an operator's API.
var verbsOf = map[string][]string{"admin": {"*"}, "edit": {"create", "update", "patch", "delete"}, "view": {"get", "list", "watch"}}

// grant returns a role and its binding to accounts of a namespace. It is cluster-wide if meta has no namespace.
func grant(meta metav1.ObjectMeta, rules []rbacv1.PolicyRule, namespace string, accounts ...string) []client.Object {
	ref, subjects := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: meta.Name}, subjectsOf(namespace, accounts...)
	if meta.Namespace != "" {
		return []client.Object{&rbacv1.Role{ObjectMeta: *meta.DeepCopy(), Rules: rules}, &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: subjects}}
	}
	ref.Kind = "ClusterRole"
	return []client.Object{&rbacv1.ClusterRole{ObjectMeta: *meta.DeepCopy(), Rules: rules}, &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: subjects}}
}

func subjectsOf(namespace string, accounts ...string) (subjects []rbacv1.Subject) {
	for _, account := range accounts {
		subjects = append(subjects, rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: account})
	}
	return subjects
}

// accountsAndRoles returns what an InstallPlan generates from a CSV's permissions.
func accountsAndRoles(csv *v1alpha1.ClusterServiceVersion) (objects []client.Object) {
	for _, account := range accountsOf(csv) {
		if account != "default" {
			objects = append(objects, &corev1.ServiceAccount{ObjectMeta: ownedMeta(csv, account)})
		}
	}
	strategy := csv.Spec.InstallStrategy.StrategySpec
	for _, p := range strategy.Permissions {
		objects = append(objects, grant(labelledMeta(csv, csv.Namespace, roleName(csv, p)), p.Rules, csv.Namespace, p.ServiceAccountName)...)
	}
	for _, p := range strategy.ClusterPermissions {
		objects = append(objects, grant(labelledMeta(csv, "", hashedName(csv.Name, csv.Namespace, p)), p.Rules, csv.Namespace, p.ServiceAccountName)...)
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

// extendPermissions gives the CSV's namespaced permissions in the group's other namespaces, or in
// all, unless its accounts hold them everywhere already.
func (l *lifecycle) extendPermissions(ctx context.Context) error {
	csv := l.csv
	permissions := csv.Spec.InstallStrategy.StrategySpec.Permissions
	targets := slices.DeleteFunc(slices.Clone(l.group.Status.Namespaces), func(namespace string) bool { return namespace == csv.Namespace })
	if len(targets) == 0 {
		return nil
	}
	if held, err := l.holdsEverywhere(ctx, permissions); held || err != nil {
		return err
	}
	for _, namespace := range targets {
		meta, extra := labelledMeta(csv, "", ""), []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"namespaces"}, Verbs: verbsOf["view"]}}
		if namespace != metav1.NamespaceAll {
			copied, err := l.copyTo(ctx, csv, namespace)
			if err != nil {
				return err
			} else if copied == nil {
				continue
			}
			meta, extra = labelledMeta(copied, namespace, ""), nil
			meta.Labels[v1alpha1.CopiedLabelKey] = csv.Namespace
		}
		for _, p := range permissions {
			meta.Name = roleName(csv, p)
			if err := l.ensure(ctx, grant(*meta.DeepCopy(), slices.Concat(p.Rules, extra), csv.Namespace, p.ServiceAccountName)...); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *lifecycle) holdsEverywhere(ctx context.Context, permissions []v1alpha1.StrategyDeploymentPermissions) (bool, error) {
	for _, p := range permissions {
		_, global, err := l.rulesOf(ctx, l.csv, p.ServiceAccountName)
		if covered, _ := validation.Covers(global, p.Rules); err != nil || !covered {
			return false, err
		}
	}
	return true, nil
}

func aggregationLabel(api, level string) string {
	return fmt.Sprintf("olm.opgroup.permissions/aggregate-to-%s-%s", apiHash(api), level)
}

// openAPIs lets the holders of admin, edit and view use the CSV's APIs. The roles belong to the API, and outlive the CSV.
func (l *lifecycle) openAPIs(ctx context.Context) error {
	var roles []client.Object
	add := func(definition string, owner metav1.OwnerReference, api catalog.GVK, prefix, resource string) error {
		known := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: owner.APIVersion, Kind: owner.Kind}}
		if err := l.Get(ctx, client.ObjectKey{Name: definition}, known); err != nil {
			return err
		}
		isCRD := owner.Kind == bundle.CRDKind
		owner.Name, owner.UID = known.Name, known.UID
		if isCRD {
			owner.Kind = strings.ToLower(owner.Kind) // as upstream writes it
		}
		role := func(suffix, level string, rule rbacv1.PolicyRule) {
			roles = append(roles, &rbacv1.ClusterRole{Rules: []rbacv1.PolicyRule{rule}, ObjectMeta: metav1.ObjectMeta{
				Name: prefix + "-" + api.Version + "-" + suffix, OwnerReferences: []metav1.OwnerReference{owner},
				Labels: map[string]string{managedLabel: "true", "rbac.authorization.k8s.io/aggregate-to-" + level: "true", aggregationLabel(apiName(api), level): "true"},
			}})
		}
		for level, verbs := range verbsOf {
			role(level, level, rbacv1.PolicyRule{APIGroups: []string{api.Group}, Resources: []string{resource}, Verbs: verbs})
		}
		if isCRD {
			role("crdview", "view", rbacv1.PolicyRule{APIGroups: []string{apiextensionsv1.GroupName}, Resources: []string{"customresourcedefinitions"}, ResourceNames: []string{prefix}, Verbs: []string{"get"}})
		}
		return nil
	}
	for _, d := range l.csv.Spec.CustomResourceDefinitions.Owned {
		plural, _, _ := strings.Cut(d.Name, ".")
		if err := add(d.Name, metav1.OwnerReference{APIVersion: apiextensionsv1.SchemeGroupVersion.String(), Kind: bundle.CRDKind}, catalog.CRDAPI(d), d.Name, plural); err != nil {
			return err
		}
	}
	for _, d := range l.csv.Spec.APIServiceDefinitions.Owned {
		if err := add(d.GetName(), metav1.OwnerReference{APIVersion: apiregistrationv1.SchemeGroupVersion.String(), Kind: "APIService"}, catalog.ServiceAPI(d), d.Name, d.Name); err != nil {
			return err
		}
	}
	return l.ensure(ctx, roles...)
}
