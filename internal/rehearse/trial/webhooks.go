package trial

import (
	"context"
	"errors"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/install"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// bypassSimulatedWebhooks lets requests past the admission webhooks that nothing serves, the dependencies' too.
func (s *Session) bypassSimulatedWebhooks(ctx context.Context) (bypassed []record.Webhook, err error) {
	all := s.recorder.Snapshot()
	add := func(webhooks []plan.Webhook, deployments []plan.Deployment) {
		for _, w := range webhooks {
			if len(w.Converts) == 0 && check.IsSimulated(all, deployments, w.Deployment) {
				bypassed = append(bypassed, record.Webhook{Name: w.Name, Deployment: w.Deployment})
			}
		}
	}
	add(s.release.Webhooks, s.release.Deployments())
	for _, dependency := range s.Plan.Dependencies {
		add(plan.WebhooksOf(dependency.Bundle.CSV), plan.DeploymentsOf(dependency.Bundle.CSV))
	}
	for _, w := range bypassed {
		if err := s.bypass(ctx, w.Name); err != nil {
			return nil, fmt.Errorf("bypassing webhook %s: %w", w.Name, err)
		}
	}
	return bypassed, nil
}

// bypass has the API server ignore the failures of each webhook of a name that is served from the operator's namespace.
func (s *Session) bypass(ctx context.Context, name string) error {
	ignore := func(config client.Object, i int, webhook string, service *admissionv1.ServiceReference) error {
		if webhook != name || service == nil || service.Namespace != s.settings.Namespace {
			return nil
		}
		patch := fmt.Appendf(nil, `[{"op":"add","path":"/webhooks/%d/failurePolicy","value":"Ignore"}]`, i)
		return client.IgnoreNotFound(s.client.Patch(ctx, config, client.RawPatch(types.JSONPatchType, patch), client.FieldOwner(install.FieldOwner)))
	}
	var mutating admissionv1.MutatingWebhookConfigurationList
	var validating admissionv1.ValidatingWebhookConfigurationList
	err := errors.Join(s.client.List(ctx, &mutating), s.client.List(ctx, &validating))
	for _, config := range mutating.Items {
		for i, w := range config.Webhooks {
			err = errors.Join(err, ignore(config.DeepCopy(), i, w.Name, w.ClientConfig.Service))
		}
	}
	for _, config := range validating.Items {
		for i, w := range config.Webhooks {
			err = errors.Join(err, ignore(config.DeepCopy(), i, w.Name, w.ClientConfig.Service))
		}
	}
	return err
}
