package controller

import (
	"context"
	"maps"
	"slices"
	"strings"

	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func (c *controllers) groupsIn(ctx context.Context, namespace string) ([]operatorsv1.OperatorGroup, error) {
	var groups operatorsv1.OperatorGroupList
	err := c.List(ctx, &groups, client.InNamespace(namespace))
	return groups.Items, err
}

func (c *controllers) syncGroups(ctx context.Context, namespace string) (again bool, err error) {
	groups, err := c.groupsIn(ctx, namespace)
	if err != nil {
		return false, err
	}
	var namespaces corev1.NamespaceList
	if err := c.List(ctx, &namespaces); err != nil {
		return false, err
	}
	if err := c.unlabelOrphans(ctx, namespaces.Items); err != nil {
		return false, err
	}
	for _, group := range groups {
		targets, err := targetsOf(&group, namespaces.Items)
		if err != nil {
			return false, err
		}
		if err := c.labelTargets(ctx, &group, namespaces.Items, targets); err != nil {
			return false, err
		}
		var changed bool
		if len(groups) > 1 {
			changed = meta.SetStatusCondition(&group.Status.Conditions, metav1.Condition{
				Type: operatorsv1.MutlipleOperatorGroupCondition, Status: metav1.ConditionTrue,
				Reason: operatorsv1.MultipleOperatorGroupsReason, Message: "Multiple OperatorGroup found in the same namespace",
			})
		} else {
			changed = meta.RemoveStatusCondition(&group.Status.Conditions, operatorsv1.MutlipleOperatorGroupCondition)
		}
		if changed || group.Status.LastUpdated == nil || !slices.Equal(group.Status.Namespaces, targets) {
			group.Status.Namespaces, group.Status.LastUpdated = targets, now()
			if err := c.Status().Update(ctx, &group); err != nil {
				return false, err
			}
		}
	}
	return false, nil
}

// targetsOf returns the group's namespaces. The one name "" stands for all.
func targetsOf(group *operatorsv1.OperatorGroup, namespaces []corev1.Namespace) (targets []string, err error) {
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
func (c *controllers) labelTargets(ctx context.Context, group *operatorsv1.OperatorGroup, namespaces []corev1.Namespace, targets []string) error {
	key, value, err := group.OGLabelKeyAndValue()
	if err != nil {
		return err
	}
	for _, ns := range namespaces {
		if _, labelled := ns.Labels[key]; labelled != slices.Contains(targets, ns.Name) {
			patch := client.MergeFrom(ns.DeepCopy())
			if ns.Labels = merged(ns.Labels, map[string]string{key: value}); labelled {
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
func (c *controllers) unlabelOrphans(ctx context.Context, namespaces []corev1.Namespace) error {
	groups, err := c.groupsIn(ctx, metav1.NamespaceAll)
	if err != nil {
		return err
	}
	orphaned := func(key, _ string) bool {
		uid, ok := strings.CutPrefix(key, operatorsv1.OperatorGroupLabelPrefix)
		return ok && !slices.ContainsFunc(groups, func(g operatorsv1.OperatorGroup) bool { return string(g.UID) == uid })
	}
	for _, ns := range namespaces {
		next := ns.DeepCopy()
		if maps.DeleteFunc(next.Labels, orphaned); len(next.Labels) < len(ns.Labels) {
			if err := c.Patch(ctx, next, client.MergeFrom(&ns)); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}
