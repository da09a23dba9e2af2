package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/olm"
)

// errForbidden marks the one failure to install that is not tried again.
var errForbidden = errors.New("insufficient permissions")

// install writes everything that runs the operator. Webhooks come after the Deployments, or one
// that admits Deployments would keep out its own server.
func (l *lifecycle) install(ctx context.Context, w writer) error {
	var deployments []client.Object
	authorities := map[string][]byte{}
	for _, spec := range l.csv.Spec.InstallStrategy.StrategySpec.DeploymentSpecs {
		deployment := l.deployment(spec)
		ca, err := l.secure(ctx, w, deployment)
		if err != nil {
			return err
		}
		deployments, authorities[spec.Name] = append(deployments, deployment), ca
	}
	err := w.putAll(ctx, deployments...)
	if err == nil {
		err = l.registerAPIServices(ctx, w, authorities)
	}
	if err == nil {
		err = l.registerWebhooks(ctx, w, authorities)
	}
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w: %w", errForbidden, err)
	} else if err != nil {
		return err
	}
	return l.removeDeployments(ctx, func(o client.Object) bool {
		return slices.ContainsFunc(deployments, func(d client.Object) bool { return d.GetName() == o.GetName() })
	})
}

func (l *lifecycle) owned() client.MatchingLabels {
	return olm.OwnerLabels(l.csv.Namespace, l.csv.Name)
}

func (l *lifecycle) removeDeployments(ctx context.Context, keep func(client.Object) bool) error {
	return l.removeAll(ctx, &appsv1.Deployment{}, keep, l.owned(), client.InNamespace(l.csv.Namespace))
}

// health is the state of what a CSV has installed. It has no message when all is ready.
type health struct {
	message                string
	outdated, pastDeadline bool
}

func (l *lifecycle) health(ctx context.Context) (health, error) {
	for _, spec := range l.csv.Spec.InstallStrategy.StrategySpec.DeploymentSpecs {
		var d appsv1.Deployment
		err := l.Get(ctx, client.ObjectKey{Namespace: l.csv.Namespace, Name: spec.Name}, &d)
		if client.IgnoreNotFound(err) != nil {
			return health{}, err
		}
		if err != nil || d.Labels[olm.OwnerLabel] != l.csv.Name {
			return health{message: "missing deployment with name=" + spec.Name}, nil
		}
		// Readiness comes first, as upstream, so no edit reaches a Deployment that is never ready.
		if state := rollout(&d); state.message != "" {
			state.message = fmt.Sprintf("waiting for deployment %s to become ready: %s", d.Name, state.message)
			return state, nil
		}
		if d.Labels[specHashLabel] != l.deployment(spec).Labels[specHashLabel] {
			return health{message: "deployment " + spec.Name + " changed", outdated: true}, nil
		}
	}
	for _, d := range l.csv.Spec.APIServiceDefinitions.Owned {
		if api, err := l.usableAPIService(ctx, d); api == nil {
			return health{message: "apiServices not installed"}, err
		}
	}
	return l.webhookHealth(ctx)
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
	for _, kind := range []client.Object{
		&admissionv1.MutatingWebhookConfiguration{}, &admissionv1.ValidatingWebhookConfiguration{},
		&apiregistrationv1.APIService{}, &rbacv1.ClusterRoleBinding{}, &rbacv1.ClusterRole{},
	} {
		if err := l.removeAll(ctx, kind, nil, l.owned()); err != nil {
			return err
		}
	}
	if l.siblings.successorOf(l.csv) != nil {
		return nil
	}
	return l.resetConversion(ctx)
}
