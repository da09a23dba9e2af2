package controller

import (
	"cmp"
	"context"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	operatorsv2 "github.com/operator-framework/api/pkg/operators/v2"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// keepCondition gives the CSV the object through which its operator speaks to OLM, and acknowledges what that has said.
func (l *lifecycle) keepCondition(ctx context.Context) error {
	csv := l.csv
	var deployments, accounts []string
	strategy := csv.Spec.InstallStrategy.StrategySpec
	for _, d := range strategy.DeploymentSpecs {
		deployments = append(deployments, d.Name)
	}
	for _, p := range slices.Concat(strategy.ClusterPermissions, strategy.Permissions) {
		accounts = append(accounts, p.ServiceAccountName)
	}
	if len(accounts) == 0 {
		accounts = []string{"default"}
	}
	condition := &operatorsv2.OperatorCondition{ObjectMeta: ownedMeta(csv, csv.Name)}
	delete(condition.Labels, managedLabel)
	condition.OwnerReferences[0].Controller = new(true)
	owners := slices.Clone(condition.OwnerReferences)
	err := l.Get(ctx, client.ObjectKeyFromObject(csv), condition)
	spec := &condition.Spec
	stale := !slices.Equal(spec.Deployments, deployments) || !slices.Equal(spec.ServiceAccounts, accounts) || !metav1.IsControlledBy(condition, csv)
	spec.Deployments, spec.ServiceAccounts, condition.OwnerReferences = deployments, accounts, owners
	if apierrors.IsNotFound(err) {
		err = l.Create(ctx, condition)
	} else if err == nil && stale {
		err = l.Update(ctx, condition)
	}
	if err != nil {
		return err
	}

	owner := metav1.NewControllerRef(condition, operatorsv2.GroupVersion.WithKind("OperatorCondition"))
	owner.BlockOwnerDeletion = new(false)
	if err := l.ensure(ctx, grant(
		metav1.ObjectMeta{Namespace: csv.Namespace, Name: csv.Name, Labels: map[string]string{managedLabel: "true"}, OwnerReferences: []metav1.OwnerReference{*owner}},
		[]rbacv1.PolicyRule{{APIGroups: []string{v1alpha1.GroupName}, Resources: []string{"operatorconditions"}, ResourceNames: []string{csv.Name}, Verbs: []string{"get", "update", "patch"}}},
		"", accounts...)...); err != nil {
		return err
	}
	changed := false
	for _, said := range spec.Conditions {
		said.ObservedGeneration = condition.Generation
		changed = meta.SetStatusCondition(&condition.Status.Conditions, said) || changed
	}
	if !changed {
		return nil
	}
	return l.Status().Update(ctx, condition)
}

// upgradeVeto returns why a CSV's operator asks not to be upgraded now, or "".
func (l *lifecycle) upgradeVeto(ctx context.Context, csv *v1alpha1.ClusterServiceVersion) (string, error) {
	if csv == nil {
		return "", nil
	}
	var condition operatorsv2.OperatorCondition
	if err := l.Get(ctx, client.ObjectKeyFromObject(csv), &condition); err != nil {
		return "", client.IgnoreNotFound(err)
	}
	override, said := meta.FindStatusCondition(condition.Spec.Overrides, operatorsv2.Upgradeable), meta.FindStatusCondition(condition.Spec.Conditions, operatorsv2.Upgradeable)
	switch verdict := cmp.Or(override, said); {
	case verdict == nil && meta.FindStatusCondition(condition.Status.Conditions, operatorsv2.Upgradeable) != nil:
		return "the Upgradeable condition was withdrawn, and its status is outdated", nil
	case verdict != nil && (verdict.Status == metav1.ConditionFalse || override != nil && override.Status != metav1.ConditionTrue):
		return cmp.Or(verdict.Message, verdict.Reason), nil
	}
	return "", nil
}
