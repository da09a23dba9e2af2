package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	operatorsv2 "github.com/operator-framework/api/pkg/operators/v2"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/olm"
)

const specHashLabel = "olm.deployment-spec-hash"

// install writes everything that runs the operator. Webhooks come after the Deployments, or one
// that admits Deployments would keep out its own server.
func (l *lifecycle) install(ctx context.Context) error {
	if err := l.putAll(ctx, l.targetRoles()...); err != nil {
		return err
	}
	if err := l.installCondition(ctx); err != nil {
		return err
	}
	authorities := map[string][]byte{}
	for _, spec := range l.csv.Spec.InstallStrategy.StrategySpec.DeploymentSpecs {
		deployment := l.deployment(spec)
		ca, err := l.serveWebhooks(ctx, deployment)
		if err != nil {
			return err
		}
		if _, err := l.put(ctx, deployment); err != nil {
			return err
		}
		authorities[spec.Name] = ca
	}
	for _, w := range l.webhooks() {
		if err := l.register(ctx, w, authorities[w.DeploymentName]); err != nil {
			return err
		}
	}
	return nil
}

// targetRoles extends the CSV's namespaced permissions to the group's other namespaces, or to all.
func (l *lifecycle) targetRoles() (objects []client.Object) {
	for _, p := range l.csv.Spec.InstallStrategy.StrategySpec.Permissions {
		for _, namespace := range l.group.Status.Namespaces {
			rules := p.Rules
			if namespace == metav1.NamespaceAll {
				rules = append(slices.Clone(rules), rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"namespaces"}, Verbs: []string{"get", "list", "watch"}})
			}
			if namespace != l.csv.Namespace {
				objects = append(objects, grant(l.csv, namespace, roleName(l.csv, p), rules, p.ServiceAccountName)...)
			}
		}
	}
	return objects
}

func (l *lifecycle) installCondition(ctx context.Context) error {
	condition := &operatorsv2.OperatorCondition{ObjectMeta: ownedMeta(l.csv, l.csv.Namespace, l.csv.Name)}
	for _, d := range l.csv.Spec.InstallStrategy.StrategySpec.DeploymentSpecs {
		condition.Spec.Deployments = append(condition.Spec.Deployments, d.Name)
		condition.Spec.ServiceAccounts = append(condition.Spec.ServiceAccounts, cmp.Or(d.Spec.Template.Spec.ServiceAccountName, "default"))
	}
	if err := l.Create(ctx, condition); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	return l.putAll(ctx, grant(l.csv, l.csv.Namespace, l.csv.Name, []rbacv1.PolicyRule{{
		APIGroups: []string{v1alpha1.GroupName}, Resources: []string{"operatorconditions"}, ResourceNames: []string{l.csv.Name}, Verbs: []string{"get", "update", "patch"},
	}}, condition.Spec.ServiceAccounts...)...)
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
	override := meta.FindStatusCondition(condition.Spec.Overrides, operatorsv2.Upgradeable)
	verdict := cmp.Or(override, meta.FindStatusCondition(condition.Spec.Conditions, operatorsv2.Upgradeable))
	if verdict != nil && (verdict.Status == metav1.ConditionFalse || override != nil && override.Status != metav1.ConditionTrue) {
		return cmp.Or(verdict.Message, verdict.Reason), nil
	}
	return "", nil
}

// deployment is what the CSV asks for, before webhook certificates are added.
func (l *lifecycle) deployment(spec v1alpha1.StrategyDeploymentSpec) *appsv1.Deployment {
	d := &appsv1.Deployment{ObjectMeta: ownedMeta(l.csv, l.csv.Namespace, spec.Name), Spec: *spec.Spec.DeepCopy()}
	d.Spec.RevisionHistoryLimit = new(int32(1))
	template := &d.Spec.Template
	template.Annotations = merged(template.Annotations, l.csv.Annotations)
	for i := range template.Spec.Containers {
		c := &template.Spec.Containers[i]
		name := corev1.EnvVar{Name: olm.ConditionVariable, Value: l.csv.Name}
		c.Env = append(slices.DeleteFunc(c.Env, func(e corev1.EnvVar) bool { return e.Name == name.Name }), name)
	}
	d.Labels = merged(spec.Label, d.Labels, map[string]string{specHashLabel: hash(d.Spec)})
	return d
}

// health is the state of a CSV's Deployments. It has no message when they are all ready.
type health struct {
	message                string
	outdated, pastDeadline bool
}

func (l *lifecycle) health(ctx context.Context) (health, error) {
	for _, spec := range l.csv.Spec.InstallStrategy.StrategySpec.DeploymentSpecs {
		var d appsv1.Deployment
		err := l.Get(ctx, client.ObjectKey{Namespace: l.csv.Namespace, Name: spec.Name}, &d)
		switch {
		case apierrors.IsNotFound(err):
			return health{message: "missing deployment with name=" + spec.Name, outdated: true}, nil
		case err != nil:
			return health{}, err
		case d.Labels[specHashLabel] != l.deployment(spec).Labels[specHashLabel]:
			return health{message: "deployment " + spec.Name + " changed", outdated: true}, nil
		}
		if state := rollout(&d); state.message != "" {
			state.message = fmt.Sprintf("waiting for deployment %s to become ready: %s", d.Name, state.message)
			return state, nil
		}
	}
	return health{}, nil
}

func rollout(d *appsv1.Deployment) health {
	conditions := map[appsv1.DeploymentConditionType]appsv1.DeploymentCondition{}
	for _, c := range d.Status.Conditions {
		conditions[c.Type] = c
	}
	switch available := conditions[appsv1.DeploymentAvailable]; {
	case d.Generation > d.Status.ObservedGeneration:
		return health{message: fmt.Sprintf("waiting for spec update of deployment %q to be observed...", d.Name)}
	case conditions[appsv1.DeploymentProgressing].Reason == "ProgressDeadlineExceeded":
		return health{message: fmt.Sprintf("deployment %q exceeded its progress deadline", d.Name), pastDeadline: true}
	case d.Status.Replicas > d.Status.UpdatedReplicas:
		return health{message: fmt.Sprintf("deployment %q waiting for %d outdated replica(s) to be terminated", d.Name, d.Status.Replicas-d.Status.UpdatedReplicas)}
	case available.Status != corev1.ConditionTrue:
		return health{message: fmt.Sprintf("deployment %q not available: %s", d.Name, available.Message)}
	}
	return health{}
}

// cleanUp removes what belongs to a deleted CSV and is out of the garbage collector's reach.
func (l *lifecycle) cleanUp(ctx context.Context) error {
	for _, list := range []client.ObjectList{
		&admissionv1.MutatingWebhookConfigurationList{}, &admissionv1.ValidatingWebhookConfigurationList{},
		&rbacv1.ClusterRoleBindingList{}, &rbacv1.ClusterRoleList{}, &rbacv1.RoleBindingList{}, &rbacv1.RoleList{},
	} {
		if err := l.List(ctx, list, client.MatchingLabels(olm.OwnerLabels(l.csv.Namespace, l.csv.Name))); err != nil {
			return err
		}
		if err := meta.EachListItem(list, func(item runtime.Object) error {
			if o := item.(client.Object); len(o.GetOwnerReferences()) == 0 && o.GetNamespace() != metav1.NamespaceSystem {
				return client.IgnoreNotFound(l.Delete(ctx, o))
			}
			return nil
		}); err != nil {
			return err
		}
	}
	if l.siblings.successorOf(l.csv.Name) != nil {
		return nil
	}
	return l.resetConversion(ctx)
}
