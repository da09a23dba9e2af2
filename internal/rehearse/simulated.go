package rehearse

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/project/build"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/sandbox/network"
)

// What blocks a sample whose server has no process.
const (
	managerSimulated    = "the manager is simulated"
	conversionSimulated = "its conversion webhook is simulated"
)

// simulateManager goes on with OLM's side of a release whose manager has no image. The verdict can no longer be a pass.
func (d *driver) simulateManager() {
	r := d.step.release
	d.simulated = true
	f := finding.New(finding.Warning, finding.Simulated, "there is no image to run for the manager, %s", r.ManagerName()).
		WithEvidence(r.NoImage).WithFix("hand it in with --image-archive FILE.tar, or pass --online to pull it")
	if len(r.Bundle.Containers()) == 0 {
		f = finding.New(finding.Warning, finding.Simulated, "the bundle has no Deployment, so there is no manager to run").
			WithFix("list the manager's Deployment under spec.install of the ClusterServiceVersion")
	}
	d.note(f.At(r.Bundle.DeploymentPosition("")))
	if d.unproven.Message == "" {
		d.report.Skipped = append(d.report.Skipped, report.Check{Check: "operator", Reason: "no manager ran, so its permissions, webhooks, reconciles and finalizers were not tried"})
	}
	d.unproven = finding.Finding{Message: fmt.Sprintf("only OLM's side of %s was rehearsed, since its manager did not run", r), Fix: f.Fix}
}

// passOverSamples stands in for settle where nothing reconciles. The samples are still there for OLM to check a new CRD against.
func (d *driver) passOverSamples() error {
	for _, s := range d.samples {
		d.recordOutcome(s.Object, report.Blocked, managerSimulated, archiveFix)
	}
	if d.step.name == stageSamples {
		return &hindrance{Finding: finding.Finding{Message: managerSimulated}, passable: true}
	}
	return nil
}

// noteUnanswered says, once, that a reconciler got no further than a simulated operand. No sample need be blocked by that.
func (d *driver) noteUnanswered(all *record.Record, op record.Operator) {
	const name = "operand"
	if d.shared() || slices.ContainsFunc(d.report.Skipped, func(c report.Check) bool { return c.Check == name }) {
		return
	}
	addresses := network.Loopback
	if d.cluster.Isolated() {
		addresses = network.Private
	}
	// A Service may also refuse because a real operand has not started yet.
	allSimulated := !slices.ContainsFunc(d.step.release.Images, func(i build.Image) bool { return i.Operand }) && slices.ContainsFunc(all.SortedPods(), func(pod record.Pod) bool {
		address, err := netip.ParseAddr(pod.Status.PodIP)
		return err == nil && addresses.SimulatedPods.Contains(address)
	})
	failure := check.Unanswered(op, func(address netip.Addr) bool {
		return addresses.SimulatedPods.Contains(address) || allSimulated && addresses.Services.Contains(address)
	})
	if failure != "" {
		d.report.Skipped = append(d.report.Skipped, report.Check{Check: name, Reason: "a reconciler keeps failing to reach a simulated pod, so what it would do next was not tried " +
			"(run the operand with --pull-image, or a stub under images in slipway.yaml): " + failure})
	}
}

// isSimulated reports whether a Deployment of a bundle runs no image at all.
func (d *driver) isSimulated(b *bundle.Bundle, deployment string) bool {
	simulated := d.recorder.Snapshot().Simulated()
	return slices.ContainsFunc(b.Deployments(), func(spec v1alpha1.StrategyDeploymentSpec) bool {
		return spec.Name == deployment && !slices.ContainsFunc(spec.Spec.Template.Spec.Containers, func(c corev1.Container) bool { return !slices.Contains(simulated, c.Image) })
	})
}

func (d *driver) hasSimulatedConversion(o manifest.Object) bool {
	crd, b := d.crdOf(o), d.step.release.Bundle
	return crd != nil && slices.ContainsFunc(b.CSV.Spec.WebhookDefinitions, func(w v1alpha1.WebhookDescription) bool {
		return slices.Contains(w.ConversionCRDs, crd.Name) && d.isSimulated(b, w.DeploymentName)
	})
}

// lacksDefaults reports whether a webhook that might have completed a sample was bypassed.
func (d *driver) lacksDefaults() bool {
	return d.simulated && slices.ContainsFunc(d.step.release.Bundle.CSV.Spec.WebhookDefinitions, func(w v1alpha1.WebhookDescription) bool {
		return w.Type == v1alpha1.MutatingAdmissionWebhook
	})
}

// bypassSimulatedWebhooks lets requests past the webhooks that nothing serves, the dependencies' too.
func (d *driver) bypassSimulatedWebhooks(ctx context.Context) error {
	bundles := []*bundle.Bundle{d.step.release.Bundle}
	for _, dependency := range d.plan.Dependencies {
		bundles = append(bundles, dependency.Bundle)
	}
	for _, b := range bundles {
		for _, w := range b.CSV.Spec.WebhookDefinitions {
			if w.Type == v1alpha1.ConversionWebhook || !d.isSimulated(b, w.DeploymentName) {
				continue
			}
			if !d.simulated { // which says it all
				d.note(finding.New(finding.Info, finding.Simulated, "webhook %s was bypassed: Deployment %s, which serves it, is simulated", w.GenerateName, w.DeploymentName))
			}
			if err := d.bypassWebhook(ctx, w.GenerateName); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *driver) bypassWebhook(ctx context.Context, name string) error {
	ignore := client.RawPatch(types.JSONPatchType, []byte(`[{"op":"add","path":"/webhooks/0/failurePolicy","value":"Ignore"}]`))
	for _, list := range []client.ObjectList{&admissionv1.MutatingWebhookConfigurationList{}, &admissionv1.ValidatingWebhookConfigurationList{}} {
		if err := d.client.List(ctx, list, client.MatchingLabels{olm.WebhookNameLabel: name, olm.OwnerNamespaceLabel: d.setup.namespace}); err != nil {
			return err
		}
		if err := meta.EachListItem(list, func(o runtime.Object) error {
			return client.IgnoreNotFound(d.client.Patch(ctx, o.(client.Object), ignore))
		}); err != nil {
			return err
		}
	}
	return nil
}
