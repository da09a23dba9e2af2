package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/olm"
)

// What upstream gives every APIService.
const (
	groupPriority   = 2000
	versionPriority = 15
)

func (l *lifecycle) registerAPIServices(ctx context.Context, w writer, authorities map[string][]byte) error {
	for _, d := range l.csv.Spec.APIServiceDefinitions.Owned {
		api := &apiregistrationv1.APIService{ObjectMeta: labelledMeta(l.csv, "", d.GetName()), Spec: apiregistrationv1.APIServiceSpec{
			Group: d.Group, Version: d.Version, GroupPriorityMinimum: groupPriority, VersionPriority: versionPriority, CABundle: authorities[d.DeploymentName],
			Service: &apiregistrationv1.ServiceReference{Namespace: l.csv.Namespace, Name: frontName(d.DeploymentName), Port: new(cmp.Or(d.ContainerPort, defaultPort))},
		}}
		if l.config != nil {
			api.Annotations = l.config.Annotations
		}
		if err := w.putAll(ctx, api); err != nil {
			return err
		}
	}
	return nil
}

// takenAPIService returns one that the CSV is to own and that belongs to something outside its chain, or "".
func (l *lifecycle) takenAPIService(ctx context.Context, chain installed) (string, error) {
	for _, d := range l.csv.Spec.APIServiceDefinitions.Owned {
		var api apiregistrationv1.APIService
		if err := l.Get(ctx, client.ObjectKey{Name: d.GetName()}, &api); client.IgnoreNotFound(err) != nil {
			return "", err
		} else if err == nil && (api.Labels[olm.OwnerNamespaceLabel] != l.csv.Namespace || chain.named(api.Labels[olm.OwnerLabel]) == nil) {
			return api.Name, nil
		}
	}
	return "", nil
}

// lostAPIService says what has gone of an APIService that was installed, or returns "".
func (l *lifecycle) lostAPIService(ctx context.Context) (string, error) {
	for _, d := range l.csv.Spec.APIServiceDefinitions.Owned {
		for _, part := range []struct {
			name string
			kind client.Object
		}{{d.GetName(), &apiregistrationv1.APIService{}}, {frontName(d.DeploymentName), &corev1.Service{}}, {certName(d.DeploymentName), &corev1.Secret{}}} {
			if err := l.Get(ctx, client.ObjectKey{Namespace: l.csv.Namespace, Name: part.name}, part.kind); apierrors.IsNotFound(err) {
				return fmt.Sprintf("APIService %s: %v", d.GetName(), err), nil
			} else if err != nil {
				return "", err
			}
		}
	}
	return "", nil
}

// usableAPIService returns an APIService if it answers and serves the kind, or else nil.
func (c *controllers) usableAPIService(ctx context.Context, d v1alpha1.APIServiceDescription) (*apiregistrationv1.APIService, error) {
	var api apiregistrationv1.APIService
	if err := c.Get(ctx, client.ObjectKey{Name: d.GetName()}, &api); err != nil || !available(&api) || !c.discovers(d.Group, d.Version, d.Kind) {
		return nil, client.IgnoreNotFound(err)
	}
	return &api, nil
}

func available(api *apiregistrationv1.APIService) bool {
	return slices.ContainsFunc(api.Status.Conditions, func(c apiregistrationv1.APIServiceCondition) bool {
		return c.Type == apiregistrationv1.Available && c.Status == apiregistrationv1.ConditionTrue
	})
}

// discovers reports whether the cluster serves a kind now.
func (c *controllers) discovers(group, version, kind string) bool {
	resources, err := c.discovery.ServerResourcesForGroupVersion(schema.GroupVersion{Group: group, Version: version}.String())
	return err == nil && slices.ContainsFunc(resources.APIResources, func(r metav1.APIResource) bool { return r.Kind == kind })
}
