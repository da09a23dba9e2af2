package rehearse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/release"
)

// refusalGrace is how long OLM may report an error before it counts. Upstream retries for minutes.
const refusalGrace = 1500 * time.Millisecond

// install subscribes to the stage's release and waits until it is at work.
func (d *driver) install(ctx context.Context) error {
	if err := d.publish(ctx); err != nil {
		return err
	}
	if err := d.olm.Subscribe(ctx, d.plan.Channel(), d.setup.targets); err != nil {
		return err
	}
	return d.awaitOperator(ctx)
}

// upgrade publishes the stage's release, and waits until it has taken over the samples.
func (d *driver) upgrade(ctx context.Context) error {
	if err := d.publish(ctx); err != nil {
		return err
	}
	if err := d.awaitOperator(ctx); err != nil {
		return err
	}
	return d.settle(ctx, d.installed)
}

// freshInstall installs the newest release as a new user would, and tries each round of its samples.
func (d *driver) freshInstall(ctx context.Context) error {
	if err := d.reset(ctx); err != nil {
		return err
	}
	if err := d.install(ctx); err != nil {
		return err
	}
	all := rounds(d.setup.samples[d.step.release])
	var hindered error
	for i, round := range all {
		err := d.trySamples(ctx, round)
		if h, ok := errors.AsType[*hindrance](err); err != nil && (!ok || !h.passable) {
			return err
		}
		if i == 0 || err == nil {
			hindered = err
		}
		if i < len(all)-1 || !d.Keep {
			if err := d.deleteSamples(ctx); err != nil {
				return err
			}
		}
	}
	return hindered
}

func (d *driver) publish(ctx context.Context) error {
	publication := d.publications[d.step.release]
	if needs := strings.Join(publication.Needs, ", "); needs != "" {
		if len(d.setup.prerequisites) == 0 {
			return missingAPI(needs, "the bundle declares this dependency, and the rehearsal's catalog holds no other operator")
		}
		d.note(finding.New(finding.Info, finding.Simulated, "the prerequisites stand in for what the bundle depends on: %s", needs))
	}
	for _, image := range publication.Images {
		// On the host, an operand's replicas would fight over their ports.
		if isOperand := slices.ContainsFunc(d.step.release.Images[1:], func(i release.Image) bool { return i.Name == image.Name }); isOperand && !d.cluster.Isolated() {
			continue
		}
		push := d.cluster.Push
		if image.AnyTag {
			push = func(ctx context.Context, ref name.Tag, img v1.Image) error {
				return d.cluster.PushAsAnyTag(ctx, ref.Context(), img)
			}
		}
		if err := push(ctx, image.Name, image.Content); err != nil {
			return err
		}
	}
	d.installed = time.Now()
	return d.olm.Publish(ctx, publication.Catalog.String())
}

// awaitOperator waits for OLM to finish, and then for the operator to lead and to watch its kinds.
func (d *driver) awaitOperator(ctx context.Context) error {
	var last string
	var since time.Time
	if err := d.await(ctx, func(now moment) (string, error) {
		progress, err := d.olm.Progress(ctx, d.csv())
		if err != nil || progress.Done {
			return "", err
		}
		if progress.Status != last {
			last, since = progress.Status, time.Now()
		}
		switch stuck := time.Since(since); {
		case progress.Refused && (stuck > refusalGrace || isSelectorChange(progress)), len(progress.Unmet) > 0 && stuck > refusalGrace:
			return "", d.refused(progress)
		case stuck > d.setup.patience+d.probeDelay():
			return "", d.notReady(now, progress)
		}
		return "OLM: " + progress.Status, nil
	}); err != nil {
		return err
	}
	var groups []string
	for _, crd := range d.setup.crds[d.step.release] {
		groups = append(groups, crd.Spec.Group)
	}
	if err := d.recorder.Discover(ctx, groups...); err != nil {
		return err
	}
	if err := d.bypassSimulatedWebhooks(ctx); err != nil {
		return err
	}
	return d.awaitControllers(ctx)
}

func isSelectorChange(p olm.Progress) bool {
	return strings.Contains(p.Status, "spec.selector") && strings.Contains(p.Status, "immutable")
}

// refused explains why OLM will not install the release.
func (d *driver) refused(p olm.Progress) error {
	r := d.step.release
	for _, unmet := range p.Unmet {
		switch {
		case unmet.Kind == v1alpha1.ClusterServiceVersionKind:
			return obstacle(finding.New(finding.Warning, finding.Install, "%s", unmet.Message).At(r.Bundle.Position("spec", "minKubeVersion")))
		case unmet.Status == v1alpha1.RequirementStatusReasonNotPresent && !r.Bundle.CSV.OwnsCRD(unmet.Name) && unmet.Kind != "ServiceAccount":
			return missingAPI(cmp.Or(unmet.Name, unmet.Kind), p.Status)
		}
		p.Status += fmt.Sprintf("; %s %s: %s", unmet.Kind, unmet.Name, unmet.Message)
	}
	if _, object, ok := strings.Cut(p.Status, "api-server resource not found installing "); ok && !strings.HasPrefix(object, bundle.CRDKind) { // every cluster has dropped v1beta1
		kind, _, _ := strings.Cut(object, " ")
		return missingAPI(kind, p.Status)
	}
	if isSelectorChange(p) {
		if changes := d.selectorChanges(); len(changes) > 0 {
			return fault(changes...)
		}
	}
	return fault(finding.New(finding.Error, finding.Install, "OLM cannot install %s: %s", r, p.Status).At(r.Bundle.Position()).
		WithFix("change the bundle; upstream OLM refuses it for the same reason"))
}

func (d *driver) selectorChanges() (found []finding.Finding) {
	r := d.step.release
	previous := d.plan.Releases[max(0, slices.Index(d.plan.Releases, r)-1)]
	for _, next := range r.Bundle.Deployments() {
		for _, old := range previous.Bundle.Deployments() {
			was, is := metav1.FormatLabelSelector(old.Spec.Selector), metav1.FormatLabelSelector(next.Spec.Selector)
			if old.Name == next.Name && was != is {
				found = append(found, finding.New(finding.Error, finding.Selector, "the selector of Deployment %s has changed, so the upgrade from %s never completes", next.Name, previous).
					At(r.Bundle.DeploymentPosition(next.Name, "spec", "selector")).
					WithEvidence(fmt.Sprintf("%s: %s", previous, was), fmt.Sprintf("%s: %s", r, is), "OLM: InstallComponentFailed: spec.selector: field is immutable").
					WithFix("restore the selector, or give the Deployment a new name too"))
			}
		}
	}
	return found
}

// notReady explains an install that has stopped short of Succeeded.
func (d *driver) notReady(now moment, p olm.Progress) error {
	b := d.step.release.Bundle
	cause, pos := p.Status, b.Position()
	for _, event := range now.Events {
		if event.Reason == "FailedCreate" && event.LastTimestamp.After(d.installed.Add(-time.Second)) && len(now.op.Pods) == 0 {
			cause = event.Message
		}
	}
	for _, pod := range now.op.Pods {
		if trouble := now.Trouble(pod); !pod.Ready() && trouble != "" {
			cause = "pod " + pod.Name + ": " + trouble
			if strings.HasPrefix(trouble, record.Unschedulable) {
				return obstacle(finding.New(finding.Warning, finding.Simulated, "the sandbox has one node, and %s", cause))
			}
		}
	}
	if deployments := b.Deployments(); len(deployments) > 0 {
		pos = b.DeploymentPosition(deployments[0].Name, "spec", "template")
	}
	return d.stalled(now.op, finding.New(finding.Error, finding.NotReady, "%s does not become ready: %s", d.step.release, cause).At(pos).
		WithEvidence(p.Status).WithFix("if it only needs longer, raise timing.patience in slipway.yaml; if it needs an object, list that under prerequisites"))
}

// isSimulated reports whether a Deployment of the release runs none of the project's images.
func (d *driver) isSimulated(deployment string) bool {
	simulated := d.recorder.Snapshot().Simulated()
	return slices.ContainsFunc(d.step.release.Bundle.Deployments(), func(spec v1alpha1.StrategyDeploymentSpec) bool {
		return spec.Name == deployment && !slices.ContainsFunc(spec.Spec.Template.Spec.Containers, func(c corev1.Container) bool { return !slices.Contains(simulated, c.Image) })
	})
}

// bypassSimulatedWebhooks lets requests past webhooks that nothing serves.
func (d *driver) bypassSimulatedWebhooks(ctx context.Context) error {
	ignore := client.RawPatch(types.JSONPatchType, []byte(`[{"op":"add","path":"/webhooks/0/failurePolicy","value":"Ignore"}]`))
	for _, w := range d.step.release.Bundle.CSV.Spec.WebhookDefinitions {
		if w.Type == v1alpha1.ConversionWebhook || !d.isSimulated(w.DeploymentName) {
			continue
		}
		d.note(finding.New(finding.Info, finding.Simulated, "webhook %s was bypassed: Deployment %s, which serves it, is simulated", w.GenerateName, w.DeploymentName))
		for _, list := range []client.ObjectList{&admissionv1.MutatingWebhookConfigurationList{}, &admissionv1.ValidatingWebhookConfigurationList{}} {
			if err := d.client.List(ctx, list, client.MatchingLabels{olm.WebhookNameLabel: w.GenerateName}); err != nil {
				return err
			}
			if err := meta.EachListItem(list, func(o runtime.Object) error {
				return client.IgnoreNotFound(d.client.Patch(ctx, o.(client.Object), ignore))
			}); err != nil {
				return err
			}
		}
	}
	return nil
}
