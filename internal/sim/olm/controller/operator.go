package controller

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	operatorsv2 "github.com/operator-framework/api/pkg/operators/v2"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// componentPrefix, with the name of an Operator object, labels what that lists.
const componentPrefix = v1alpha1.GroupName + "/"

func componentKinds() []client.Object {
	return []client.Object{
		&v1alpha1.Subscription{}, &v1alpha1.InstallPlan{}, &v1alpha1.ClusterServiceVersion{}, &operatorsv2.OperatorCondition{},
		&apiextensionsv1.CustomResourceDefinition{}, &apiregistrationv1.APIService{}, &appsv1.Deployment{},
		&corev1.Service{}, &corev1.Secret{}, &corev1.ConfigMap{}, &corev1.ServiceAccount{},
		&rbacv1.Role{}, &rbacv1.RoleBinding{}, &rbacv1.ClusterRole{}, &rbacv1.ClusterRoleBinding{},
	}
}

func componentLabel(pkg, namespace string) map[string]string {
	name := pkg + "." + namespace
	key := componentPrefix + strings.TrimRight(name[:min(len(name), validation.LabelValueMaxLength)], "._-")
	if len(validation.IsQualifiedName(key)) > 0 {
		return nil
	}
	return map[string]string{key: ""}
}

func componentLabels(o metav1.Object) map[string]string {
	found := maps.Clone(o.GetLabels())
	maps.DeleteFunc(found, func(key, _ string) bool { return !strings.HasPrefix(key, componentPrefix) })
	return found
}

func operatorsOf(_ context.Context, o client.Object, _ bool) (names []string) {
	for key := range componentLabels(o) {
		names = append(names, strings.TrimPrefix(key, componentPrefix))
	}
	return names
}

// adopt labels a Subscription and its latest plan. What a plan makes is labelled from the start.
func (t *tenant) adopt(ctx context.Context, sub *v1alpha1.Subscription) error {
	label, latest := componentLabel(sub.Spec.Package, sub.Namespace), t.planOf(sub)
	for _, plan := range t.plans {
		next := plan.DeepCopy()
		if latest != nil && plan.UID == latest.UID {
			next.Labels = labels.Merge(next.Labels, label)
		} else if latest != nil {
			maps.DeleteFunc(next.Labels, func(key, _ string) bool { _, ours := label[key]; return ours })
		}
		if !maps.Equal(plan.Labels, next.Labels) {
			if err := t.Patch(ctx, next, client.MergeFrom(&plan)); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return t.label(ctx, sub, label)
}

// syncOperator keeps the Operator object of a name. It only reports, so it may read the cache.
func (c *controllers) syncOperator(ctx context.Context, name string) (again time.Duration, err error) {
	key := componentPrefix + name
	components := &operatorsv1.Components{LabelSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: metav1.LabelSelectorOpExists}}}}
	for _, kind := range componentKinds() {
		all, err := c.metadata(ctx, c.cached, kind, client.HasLabels{key})
		if err != nil {
			return 0, err
		}
		for _, o := range all {
			components.Refs = append(components.Refs, operatorsv1.RichReference{ObjectReference: &corev1.ObjectReference{APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}})
		}
	}
	slices.SortFunc(components.Refs, func(a, b operatorsv1.RichReference) int {
		return cmp.Or(strings.Compare(a.Kind, b.Kind), strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	operator := &operatorsv1.Operator{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if err = c.Get(ctx, client.ObjectKeyFromObject(operator), operator); apierrors.IsNotFound(err) && len(components.Refs) > 0 {
		err = c.Create(ctx, operator)
	}
	if err != nil || equality.Semantic.DeepEqual(operator.Status.Components, components) {
		return 0, client.IgnoreNotFound(err)
	}
	operator.Status.Components = components
	return 0, c.Status().Update(ctx, operator)
}
