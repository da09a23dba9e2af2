package trial

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/rehearse/words"
)

// This file has the steps for what only Helm's users do.

// reapply upgrades to the chart that is installed, as users do whenever they change a value.
func (s *Session) reapply(ctx context.Context) error {
	before, pods, began := s.readState(ctx, s.now(), nil), s.now().Pods, time.Now()
	if err := s.installer.Apply(ctx, s.release, s.stage.StageID); err != nil {
		return err
	}
	if err := s.awaitInstaller(ctx); err != nil {
		return err
	}
	all := s.recorder.Snapshot()
	isReplaced := func(pod record.Pod) bool {
		return pod.Ending.IsZero() && !all.Pods[pod.UID].Ending.IsZero() && slices.ContainsFunc(pod.Spec.Containers, s.isManager)
	}
	if slices.ContainsFunc(pods, isReplaced) && !s.noManager {
		s.since = began
		if err := s.awaitControllers(ctx); err != nil {
			return err
		}
	}
	if _, err := s.bypassSimulatedWebhooks(ctx); err != nil {
		return err
	}
	w := s.window(record.Reapplied)
	w.Before, w.State = before, s.readState(ctx, s.input(w), before)
	if len(s.input(w).NewCertificates()) > 0 {
		var err error
		if w.Unanswered, err = s.awaitWebhooks(ctx); err != nil {
			return err
		}
	}
	return s.add(w)
}

func (s *Session) isManager(c corev1.Container) bool { return c.Image == s.release.ManagerName() }

// awaitWebhooks calls the samples' webhooks until all answer, and otherwise returns the API server's words for one that does not.
func (s *Session) awaitWebhooks(ctx context.Context) (failure string, err error) {
	var probes []manifest.Object
	for _, x := range s.samples {
		o := x.object.Copy()
		o.SetName(x.Name + "-probe")
		o.SetResourceVersion("")
		o.SetManagedFields(nil)
		probes = append(probes, o)
	}
	return s.awaitAdmission(ctx, probes)
}

// awaitAdmission does that for some objects, which are never stored.
func (s *Session) awaitAdmission(ctx context.Context, probes []manifest.Object) (failure string, err error) {
	err = s.await(ctx, func(check.Input) (string, error) {
		failure = ""
		for _, probe := range probes {
			o := probe.Copy()
			if err := s.client.Create(ctx, o.Unstructured, client.DryRunAll); err != nil && words.WebhookUnreachable(err.Error()) {
				failure = err.Error()
			}
		}
		if failure != "" && s.waited < s.settings.Patience {
			return "the webhooks to answer", nil
		}
		return "", nil
	})
	return failure, err
}

// createSamples creates the first round for a later stage to find. What becomes of it is known from another trial.
func (s *Session) createSamples(ctx context.Context) error {
	if err := s.place(ctx); err != nil {
		return err
	}
	s.sampled = time.Now()
	if _, err := s.createRound(ctx, s.release.Rounds()[0]); err != nil {
		return err
	}
	return s.calm(ctx)
}

// calm gives the operator a moment to fail. It asks for no evidence of a reconcile.
func (s *Session) calm(ctx context.Context) error {
	e := newEvidence(time.Now(), nil)
	return s.await(ctx, func(now check.Input) (string, error) {
		if s.noManager || s.waited > s.settings.Patience/4 {
			return "", nil
		}
		return s.stillGoing(ctx, now, e), nil
	})
}

// switchTo moves to the stage's release in the way that the stage names, and records what that has done to the samples.
func (s *Session) switchTo(ctx context.Context) error {
	before := s.readState(ctx, s.now(), nil)
	if err := s.apply(ctx, nil); err != nil {
		return err
	}
	if err := s.calm(ctx); err != nil {
		return err
	}
	w := s.window(record.Reapplied)
	w.Before, w.State = before, s.readState(ctx, s.input(w), before)
	return s.add(w)
}

// reachNewest upgrades to the new release in the usual way, unless the stage before has got there.
func (s *Session) reachNewest(ctx context.Context) error {
	newest := s.Plan.Newest()
	if status, err := s.installer.Poll(ctx); err != nil || s.applied == newest && status.Phase == record.Ready {
		return err
	}
	if err := s.pushImages(ctx, newest); err != nil {
		return err
	}
	s.since, s.applied = time.Now(), newest
	if err := s.installer.Apply(ctx, newest, record.StageID{Name: report.StageUpgrade}); err != nil {
		return err
	}
	return s.awaitInstaller(ctx)
}

// readUnupgradedCRDs notes what the cluster has in place of the files of a chart's crds/, which Helm leaves as they were first installed.
func (s *Session) readUnupgradedCRDs(ctx context.Context) error {
	s.unupgraded = map[string]plan.CRD{}
	if s.release.Chart == nil || s.stage.Name != report.StageUpgrade && s.stage.Name != report.StageReuseValues {
		return nil
	}
	for _, o := range manifest.OfKind(s.release.Chart.CRDs, bundle.CRDKind) {
		live := &apiextensionsv1.CustomResourceDefinition{}
		if err := s.client.Get(ctx, client.ObjectKey{Name: o.GetName()}, live); err == nil {
			s.unupgraded[live.Name] = plan.CRD{CustomResourceDefinition: live}
		} else if !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}
