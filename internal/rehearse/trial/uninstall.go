package trial

import (
	"context"
	"fmt"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// uninstall removes the operator, and looks at what that leaves.
func (s *Session) uninstall(ctx context.Context) error {
	if err := s.removeOperator(ctx); err != nil {
		return err
	}
	var left []record.Conversion
	for _, crd := range s.release.CRDs {
		service, err := s.leftConverter(ctx, crd)
		if err != nil {
			return err
		}
		if service != "" {
			left = append(left, record.Conversion{CRD: crd.Name, Service: service})
		}
	}
	w := s.window(record.Removed)
	w.Conversions, w.State = left, s.readState(ctx, s.input(w), nil)
	return s.add(w)
}

// leftConverter names the Service that a CRD still has its objects converted by, once the installer has had time to change that.
func (s *Session) leftConverter(ctx context.Context, crd plan.CRD) (service string, err error) {
	if len(crd.Spec.Versions) < 2 {
		return "", nil
	}
	err = s.await(ctx, func(check.Input) (string, error) {
		var live apiextensionsv1.CustomResourceDefinition
		if err := s.client.Get(ctx, client.ObjectKey{Name: crd.Name}, &live); err != nil || live.DeletionTimestamp != nil {
			return "", client.IgnoreNotFound(err)
		}
		ref := conversionService(&live)
		if ref == nil {
			return "", nil
		}
		if s.waited < s.settings.Grace && s.Plan.Via == plan.OLM { // which alone resets it
			return "the conversion of " + crd.Name + " to be reset", nil
		}
		service = ref.Namespace + "/" + ref.Name
		return "", nil
	})
	return service, err
}

// Stop removes the operator after the last trial, so that its manager ends by itself.
func (s *Session) Stop(ctx context.Context) error {
	if s.applied == nil {
		return nil
	}
	// The last stage is done, and nothing more may be added to its record.
	s.judged.Stage = &record.Stage{StageID: s.stage.StageID, Operator: s.judged.Stage.Operator}
	return s.removeOperator(ctx)
}

// removeOperator uninstalls, and waits for its pods to go.
func (s *Session) removeOperator(ctx context.Context) error {
	// From here on its permissions go, and nothing that it does is held against it.
	s.since = time.Now()
	if err := s.installer.Remove(ctx, s.stage.StageID); err != nil || s.applied == nil {
		return err
	}
	return s.await(ctx, func(now check.Input) (string, error) {
		status := s.installer.Removal(now.All)
		isOverdue := s.waited > s.patienceWith(status)
		if status.Final || status.Hook != "" && isOverdue {
			return "", s.stop(ctx, record.Stop{Reason: record.NotRemoved, Status: status, Lasted: s.waited})
		}
		if status.Phase != record.Ready && !isOverdue {
			return check.InstallerName(s.Plan.Via) + ": " + status.Text, nil
		}
		for _, pod := range now.All.SortedPods() {
			if pod.Gone || !s.installer.Removes(pod.Operator) {
				continue
			}
			grace := time.Duration(*pod.Spec.TerminationGracePeriodSeconds) * time.Second
			if s.waited > s.settings.InstallPatience+grace {
				return "", fmt.Errorf("pod %s was not removed by the uninstall", pod.Name)
			}
			return "pod " + pod.Name + " to stop", nil
		}
		return "", nil
	})
}
