package controller

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/slipway-dev/slipway/internal/olm"
)

func (c *controllers) groupsIn(ctx context.Context, namespace string) ([]operatorsv1.OperatorGroup, error) {
	var groups operatorsv1.OperatorGroupList
	err := c.List(ctx, &groups, client.InNamespace(namespace))
	return groups.Items, err
}

func (c *controllers) syncGroups(ctx context.Context, namespace string) (again time.Duration, err error) {
	groups, err := c.groupsIn(ctx, namespace)
	if err != nil {
		return 0, err
	}
	namespaces, err := c.metadata(ctx, c.Client, &corev1.Namespace{})
	if err != nil {
		return 0, err
	}
	if err := c.unlabelOrphans(ctx, namespaces); err != nil {
		return 0, err
	}
	csvs, err := c.csvsIn(ctx, namespace) // after the groups, or a new CSV's claim would be pruned
	if err != nil {
		return 0, err
	}
	provided := providedBy(csvs...)
	for _, group := range groups {
		targets, err := targetsOf(&group, namespaces)
		if err != nil {
			return 0, err
		}
		if err := c.labelTargets(ctx, &group, namespaces, targets); err != nil {
			return 0, err
		}
		before := group.Status.DeepCopy()
		flag(&group, len(groups) > 1, operatorsv1.MutlipleOperatorGroupCondition, operatorsv1.MultipleOperatorGroupsReason, "Multiple OperatorGroup found in the same namespace")
		if err := c.findAccount(ctx, &group); err != nil {
			return 0, err
		} else if group.IsServiceAccountSpecified() && !group.HasServiceAccountSynced() {
			again = retryInterval
		} else {
			group.Status.Namespaces = targets
		}
		if group.Status.LastUpdated == nil || !equality.Semantic.DeepEqual(before, &group.Status) {
			group.Status.LastUpdated = now()
			if err := c.Status().Update(ctx, &group); err != nil {
				return 0, err
			}
		}
		if claimed := claimedBy(&group); !group.Spec.StaticProvidedAPIs && !provided.IsSuperset(claimed) {
			return 0, c.setClaims(ctx, &group, claimed.Intersection(provided)) // which brings us back
		}
	}
	return again, c.syncGroupRoles(ctx, namespace, groups, provided)
}

// flag keeps a condition that exists only while it is true.
func flag(group *operatorsv1.OperatorGroup, raised bool, kind, reason, message string) {
	if raised {
		meta.SetStatusCondition(&group.Status.Conditions, metav1.Condition{Type: kind, Status: metav1.ConditionTrue, Reason: reason, Message: message})
	} else {
		meta.RemoveStatusCondition(&group.Status.Conditions, kind)
	}
}

// findAccount records the account whose rights limit what is installed in the group.
func (c *controllers) findAccount(ctx context.Context, group *operatorsv1.OperatorGroup) (err error) {
	name := group.Spec.ServiceAccountName
	group.Status.ServiceAccountRef = nil
	if name != "" {
		var account corev1.ServiceAccount
		if err = c.Get(ctx, client.ObjectKey{Namespace: group.Namespace, Name: name}, &account); err == nil {
			group.Status.ServiceAccountRef = &corev1.ObjectReference{APIVersion: "v1", Kind: rbacv1.ServiceAccountKind, Namespace: group.Namespace, Name: name, UID: account.UID}
			if err := c.label(ctx, &account, map[string]string{managedLabel: "true"}); err != nil {
				return err
			}
		}
	}
	flag(group, err != nil, operatorsv1.OperatorGroupServiceAccountCondition, operatorsv1.OperatorGroupServiceAccountReason, "ServiceAccount "+name+" not found")
	return client.IgnoreNotFound(err)
}

// syncGroupRoles keeps three roles for each group, which gather those of its APIs.
func (c *controllers) syncGroupRoles(ctx context.Context, namespace string, groups []operatorsv1.OperatorGroup, provided sets.Set[string]) error {
	owned := map[string]string{olm.OwnerKindLabel: operatorsv1.OperatorGroupKind, olm.OwnerNamespaceLabel: namespace}
	wanted := map[string]bool{}
	for _, group := range groups {
		for level := range verbsOf {
			role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("olm.og.%s.%s-%s", group.Name, level, longHash(namespace, group.Name, level))}}
			wanted[role.Name] = true
			if _, err := controllerutil.CreateOrUpdate(ctx, c.Client, role, func() error {
				role.Labels, role.AggregationRule = labels.Merge(owned, map[string]string{olm.OwnerLabel: group.Name, managedLabel: "true"}), nil
				for _, api := range sets.List(claimedBy(&group).Union(provided)) {
					role.AggregationRule = cmp.Or(role.AggregationRule, &rbacv1.AggregationRule{})
					role.AggregationRule.ClusterRoleSelectors = append(role.AggregationRule.ClusterRoleSelectors, metav1.LabelSelector{MatchLabels: map[string]string{aggregationLabel(api, level): "true"}})
				}
				return nil
			}); err != nil {
				return err
			}
		}
	}
	return c.removeAll(ctx, &rbacv1.ClusterRole{}, func(o client.Object) bool { return wanted[o.GetName()] }, client.MatchingLabels(owned))
}

// targetsOf returns the group's namespaces. The one name "" stands for all.
func targetsOf(group *operatorsv1.OperatorGroup, namespaces []metav1.PartialObjectMetadata) (targets []string, err error) {
	if len(group.Spec.TargetNamespaces) > 0 {
		return slices.Compact(slices.Sorted(slices.Values(group.Spec.TargetNamespaces))), nil
	}
	selector, err := metav1.LabelSelectorAsSelector(group.Spec.Selector)
	if err != nil {
		return nil, err
	}
	if group.Spec.Selector == nil || selector.Empty() {
		return []string{metav1.NamespaceAll}, nil
	}
	for _, ns := range namespaces {
		if selector.Matches(labels.Set(ns.Labels)) {
			targets = append(targets, ns.Name)
		}
	}
	return targets, nil
}

// labelTargets keeps the label by which webhooks select the group's namespaces.
func (c *controllers) labelTargets(ctx context.Context, group *operatorsv1.OperatorGroup, namespaces []metav1.PartialObjectMetadata, targets []string) error {
	key, value, err := group.OGLabelKeyAndValue()
	if err != nil {
		return err
	}
	for _, ns := range namespaces {
		if _, labelled := ns.Labels[key]; labelled != slices.Contains(targets, ns.Name) {
			patch := client.MergeFrom(ns.DeepCopy())
			ns.Labels = labels.Merge(ns.Labels, map[string]string{key: value})
			if labelled {
				delete(ns.Labels, key)
			}
			if err := c.Patch(ctx, &ns, patch); err != nil {
				return err
			}
		}
	}
	return nil
}

// unlabelOrphans removes the labels of groups that have been deleted.
func (c *controllers) unlabelOrphans(ctx context.Context, namespaces []metav1.PartialObjectMetadata) error {
	groups, err := c.metadata(ctx, c.Client, &operatorsv1.OperatorGroup{})
	if err != nil {
		return err
	}
	orphaned := func(key, _ string) bool {
		uid, ok := strings.CutPrefix(key, operatorsv1.OperatorGroupLabelPrefix)
		return ok && !slices.ContainsFunc(groups, func(g metav1.PartialObjectMetadata) bool { return string(g.UID) == uid })
	}
	for _, ns := range namespaces {
		next := ns.DeepCopy()
		maps.DeleteFunc(next.Labels, orphaned)
		if len(next.Labels) < len(ns.Labels) {
			if err := c.Patch(ctx, next, client.MergeFrom(&ns)); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}
