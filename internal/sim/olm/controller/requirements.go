package controller

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/auth/rbac/validation"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/olm"
)

const (
	present      = v1alpha1.RequirementStatusReasonPresent
	notPresent   = v1alpha1.RequirementStatusReasonNotPresent
	notSatisfied = v1alpha1.RequirementStatusReasonPresentNotSatisfied
)

// checkRequirements records what the CSV needs in its status, and reports whether all of it is there.
func (c *controllers) checkRequirements(ctx context.Context, csv *v1alpha1.ClusterServiceVersion) (met bool, err error) {
	var all []v1alpha1.RequirementStatus
	if minimum := csv.Spec.MinKubeVersion; minimum != "" {
		r := v1alpha1.RequirementStatus{Group: v1alpha1.GroupName, Version: v1alpha1.GroupVersion, Kind: v1alpha1.ClusterServiceVersionKind, Name: csv.Name, Status: present}
		r.Message = fmt.Sprintf("CSV minKubeVersion (%s) less than server version (%s)", minimum, c.kubeVersion)
		if version, err := semver.ParseTolerant(minimum); err != nil || version.GT(c.kubeVersion) {
			r.Status, r.Message = notSatisfied, fmt.Sprintf("CSV version requirement not met: minKubeVersion (%s) > server version (%s)", minimum, c.kubeVersion)
		}
		all = append(all, r)
	}
	for _, description := range csv.GetAllCRDDescriptions() {
		r, err := c.crdRequirement(ctx, csv, description)
		if err != nil {
			return false, err
		}
		all = append(all, r)
	}
	services, err := c.apiServiceRequirements(ctx, csv)
	if err != nil {
		return false, err
	}
	all = append(all, services...)
	for _, api := range csv.Spec.NativeAPIs {
		r := v1alpha1.RequirementStatus{Group: api.Group, Version: api.Version, Kind: api.Kind, Name: api.Version + "." + api.Group, Status: present, Message: "Native API exists"}
		if !c.discovers(api.Group, api.Version, api.Kind) {
			r.Status, r.Message = notPresent, "Native API does not exist"
		}
		all = append(all, r)
	}
	for _, account := range accountsOf(csv) {
		r, err := c.accountRequirement(ctx, csv, account)
		if err != nil {
			return false, err
		}
		all = append(all, r)
	}
	csv.SetRequirementStatus(all)
	return len(olm.Unmet(all)) == 0, nil
}

func (c *controllers) apiServiceRequirements(ctx context.Context, csv *v1alpha1.ClusterServiceVersion) (all []v1alpha1.RequirementStatus, err error) {
	add := func(d v1alpha1.APIServiceDescription, status v1alpha1.StatusReason) {
		all = append(all, v1alpha1.RequirementStatus{Group: apiregistrationv1.GroupName, Version: "v1", Kind: "APIService", Name: d.GetName(), Status: status})
	}
	for _, d := range csv.GetRequiredAPIServiceDescriptions() {
		if api, err := c.usableAPIService(ctx, d); err != nil {
			return nil, err
		} else if api == nil {
			add(d, notPresent)
		} else {
			add(d, present)
		}
	}
	for _, d := range csv.GetOwnedAPIServiceDescriptions() {
		if slices.ContainsFunc(csv.Spec.InstallStrategy.StrategySpec.DeploymentSpecs, func(s v1alpha1.StrategyDeploymentSpec) bool { return s.Name == d.DeploymentName }) {
			add(d, olm.DeploymentFound)
		} else {
			add(d, "DeploymentNotFound")
		}
	}
	return all, nil
}

func (c *controllers) crdRequirement(ctx context.Context, csv *v1alpha1.ClusterServiceVersion, d v1alpha1.CRDDescription) (v1alpha1.RequirementStatus, error) {
	r := v1alpha1.RequirementStatus{Group: apiextensionsv1.GroupName, Version: "v1", Kind: bundle.CRDKind, Name: d.Name}
	var crd apiextensionsv1.CustomResourceDefinition
	err := c.Get(ctx, client.ObjectKey{Name: d.Name}, &crd)
	switch {
	case err != nil:
		r.Status, r.Message = notPresent, "CRD is not present"
	case csv.OwnsCRD(d.Name) && cameOnlyWith(&crd, csv):
		r.Status, r.Message = notSatisfied, "CRD installed alongside other CSV(s): "+csv.Spec.Replaces
	case !apihelpers.HasServedCRDVersion(&crd, d.Version):
		r.Status, r.Message = notPresent, "CRD version not served"
	case !apihelpers.IsCRDConditionTrue(&crd, apiextensionsv1.Established):
		r.Status, r.Message = v1alpha1.RequirementStatusReasonNotAvailable, "CRD is present but the Established condition is False (not available)"
	default:
		r.Status, r.Message, r.UUID = present, "CRD is present and Established condition is true", string(crd.UID)
	}
	return r, client.IgnoreNotFound(err)
}

func (c *controllers) accountRequirement(ctx context.Context, csv *v1alpha1.ClusterServiceVersion, name string) (v1alpha1.RequirementStatus, error) {
	r := v1alpha1.RequirementStatus{Version: "v1", Kind: rbacv1.ServiceAccountKind, Name: name, Status: present}
	var account corev1.ServiceAccount
	if err := c.Get(ctx, client.ObjectKey{Namespace: csv.Namespace, Name: name}, &account); err != nil {
		r.Status, r.Message = notPresent, "Service account does not exist"
		return r, client.IgnoreNotFound(err)
	}
	owners := slices.DeleteFunc(account.OwnerReferences, func(r metav1.OwnerReference) bool { return r.Kind != v1alpha1.ClusterServiceVersionKind })
	if len(owners) > 0 && !slices.ContainsFunc(owners, func(r metav1.OwnerReference) bool { return r.UID == csv.UID }) {
		r.Status, r.Message = notSatisfied, "Service account is owned by another ClusterServiceVersion"
		return r, nil
	}
	local, global, err := c.rulesOf(ctx, csv, name)
	check := func(scope string, have []rbacv1.PolicyRule, wanted []v1alpha1.StrategyDeploymentPermissions) {
		for _, p := range slices.DeleteFunc(slices.Clone(wanted), func(p v1alpha1.StrategyDeploymentPermissions) bool { return p.ServiceAccountName != name }) {
			for _, rule := range p.Rules {
				text, _ := json.Marshal(rule) // API types always marshal
				dependent := v1alpha1.DependentStatus{Group: rbacv1.GroupName, Version: "v1", Kind: "PolicyRule", Status: v1alpha1.DependentStatusReasonSatisfied, Message: scope + " rule:" + string(text)}
				if covered, _ := validation.Covers(have, []rbacv1.PolicyRule{rule}); !covered {
					dependent.Status, r.Status, r.Message = v1alpha1.DependentStatusReasonNotSatisfied, notSatisfied, "Policy rule not satisfied for service account"
				}
				r.Dependents = append(r.Dependents, dependent)
			}
		}
	}
	check("namespaced", append(local, global...), csv.Spec.InstallStrategy.StrategySpec.Permissions)
	check("cluster", global, csv.Spec.InstallStrategy.StrategySpec.ClusterPermissions)
	return r, err
}

// rulesOf returns what an account may do in the CSV's namespace alone, and everywhere. What
// another CSV owns does not count, since it goes with that one.
func (c *controllers) rulesOf(ctx context.Context, csv *v1alpha1.ClusterServiceVersion, name string) (local, global []rbacv1.PolicyRule, err error) {
	account := subjectsOf(csv.Namespace, name)[0]
	var bindings rbacv1.RoleBindingList
	var clusterBindings rbacv1.ClusterRoleBindingList
	if err := c.List(ctx, &bindings, client.InNamespace(account.Namespace)); err != nil {
		return nil, nil, err
	}
	if err := c.List(ctx, &clusterBindings); err != nil {
		return nil, nil, err
	}
	granted := func(labels map[string]string, subjects []rbacv1.Subject, ref rbacv1.RoleRef) []rbacv1.PolicyRule {
		if !slices.Contains(subjects, account) || cmp.Or(labels[olm.OwnerLabel], csv.Name) != csv.Name {
			return nil
		}
		if ref.Kind == "Role" {
			var role rbacv1.Role
			err = errors.Join(err, client.IgnoreNotFound(c.Get(ctx, client.ObjectKey{Namespace: account.Namespace, Name: ref.Name}, &role)))
			return role.Rules
		}
		var role rbacv1.ClusterRole
		err = errors.Join(err, client.IgnoreNotFound(c.Get(ctx, client.ObjectKey{Name: ref.Name}, &role)))
		return role.Rules
	}
	for _, b := range bindings.Items {
		local = append(local, granted(b.Labels, b.Subjects, b.RoleRef)...)
	}
	for _, b := range clusterBindings.Items {
		global = append(global, granted(b.Labels, b.Subjects, b.RoleRef)...)
	}
	return local, global, err
}
