package manage

import (
	"context"
	"fmt"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/olm/why"
)

// Approve approves the InstallPlan that a Subscription waits for, and waits until its CSV runs.
// With no name, it takes the one plan that waits in the namespace.
func (m *Manager) Approve(ctx context.Context, name string) (why.Diagnosis, error) {
	var s *why.Snapshot
	d, err := m.await(ctx, "Finding the InstallPlan", func(now *why.Snapshot) (why.Diagnosis, error) {
		s = now
		if name != "" {
			return s.Diagnose(why.Question{Name: name}), nil
		}
		found := why.Diagnosis{State: why.Installed, Message: "no InstallPlan in namespace " + m.Namespace + " waits for approval"}
		for _, sub := range s.Subscriptions {
			switch d := s.Diagnose(why.Question{Name: sub.Name}); {
			case d.State == why.Waiting && found.State == why.Waiting && s.Plan(&sub) != s.Plan(s.Subscription(found.Name)):
				return d, refuse("name one", "Subscriptions %s and %s wait for different InstallPlans", found.Name, sub.Name)
			case d.State == why.Waiting, d.State == why.Progressing && found.State == why.Installed:
				found = d
			}
		}
		return found, nil
	})
	if err != nil || d.State != why.Waiting {
		return d, err
	}
	sub := s.Subscription(d.Name)
	if err := m.approve(ctx, s.Plan(sub)); err != nil {
		return d, err
	}
	return m.awaitOperator(ctx, "Installing "+sub.Status.CurrentCSV, why.Question{Name: sub.Name, CSV: sub.Status.CurrentCSV}, false)
}

func (m *Manager) approve(ctx context.Context, plan *v1alpha1.InstallPlan) error {
	if err := m.Client.Patch(ctx, plan, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"approved":true}}`))); err != nil {
		return fmt.Errorf("approving InstallPlan %s: %w", plan.Name, err)
	}
	m.tell("approved InstallPlan %s, for %s", plan.Name, strings.Join(plan.Spec.ClusterServiceVersionNames, ", "))
	return nil
}
