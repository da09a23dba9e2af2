package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/finding/progress"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/build"
	"github.com/slipway-dev/slipway/internal/sandbox/node"
	"github.com/slipway-dev/slipway/internal/sim/certmanager"
)

// Options say how to deploy.
type Options struct {
	// Image replaces the manager's, if set.
	Image string
	// Images are built ones to load into a sandbox, the manager's first.
	Images []build.Image
	// SelfSigned has slipway issue certificates on any cluster. It does in a sandbox without cert-manager.
	SelfSigned bool
	DryRun     bool
	// Handover stops the old pods at once, rather than when the new ones are Ready, and has a sandbox probe those with no delay.
	Handover bool
	// Debug lets the manager stand at a breakpoint.
	Debug   bool
	Timeout time.Duration
}

// Deploy applies the manifests and waits for their Deployments.
func (c *Client) Deploy(ctx context.Context, m *Manifests, o Options, report progress.Reporter) (changes []Change, err error) {
	ref := cmp.Or(o.Image, m.Manager.Image)
	if c.Sandbox == nil && project.IsPlaceholder(ref) {
		return nil, finding.Reject(finding.Image, m.imagePosition(), fmt.Sprintf("%s cannot pull the placeholder image %s", c.Cluster, ref),
			"name one in a registry that it can reach: --image REGISTRY/NAME:TAG --push")
	}
	m.setImage(ref)
	if o.Handover && !slices.ContainsFunc(m.Objects, admitsPods) {
		m.deployment.Object["spec"].(map[string]any)["strategy"] = map[string]any{"rollingUpdate": map[string]any{"maxSurge": int64(0), "maxUnavailable": "100%"}}
	}
	if o.Debug {
		m.forDebugger()
	}
	if o.Handover {
		if err := m.annotatePods(node.HurriedAnnotation, "true"); err != nil {
			return nil, err
		}
	}
	var webhooks []manifest.Object
	if err := report.Do("Applying the manifests", func(func(string)) error {
		if err := c.load(ctx, m, ref, o); err != nil {
			return err
		}
		objects := m.Objects
		if o.SelfSigned || c.Sandbox != nil && !c.hasCertManager() {
			if objects, err = certmanager.SelfSign(ctx, c.Objects, objects); err != nil {
				return err
			}
		}
		// Until their server runs, webhooks would refuse what it needs to start.
		var rest []manifest.Object
		for _, object := range objects {
			if isAdmission(object) && !o.DryRun {
				webhooks = append(webhooks, object)
			} else {
				rest = append(rest, object)
			}
		}
		// The webhooks are applied last, which is too late to find that one is someone else's.
		if _, _, err := c.claim(ctx, webhooks); err != nil {
			return err
		}
		changes, err = c.Apply(ctx, rest, o.DryRun)
		return err
	}); err != nil || o.DryRun {
		return changes, err
	}
	for _, change := range changes {
		if change.Object.GetKind() == deploymentKind {
			if err := c.awaitDeployment(ctx, change.Object, ref, o.Timeout, report); err != nil {
				return changes, err
			}
		}
	}
	more, err := c.Apply(ctx, webhooks, false)
	if err == nil && ptr.Deref(m.Deployment.Spec.Replicas, 1) > 0 {
		c.awaitWebhooks(ctx, m.Objects)
	}
	return append(changes, more...), err
}

func (c *Client) awaitDeployment(ctx context.Context, d manifest.Object, manager string, timeout time.Duration, report progress.Reporter) error {
	var pods []corev1.Pod
	if err := report.Do("Waiting for "+d.String(), func(detail func(string)) (err error) {
		pods, err = c.AwaitRollout(ctx, d, timeout, detail)
		return err
	}); err != nil {
		return err
	}
	for _, simulated := range simulatedImages(pods) {
		if simulated == manager {
			err := fmt.Errorf("the manager is only simulated, because the sandbox does not have image %s", manager)
			return finding.WithFix(err, "push it to the sandbox's registry, or give --image a tag")
		}
		report.Note(finding.New(finding.Info, finding.Simulated, "%s is simulated: Ready, but no process runs", simulated))
	}
	return nil
}

func simulatedImages(pods []corev1.Pod) (images []string) {
	for _, pod := range pods {
		for _, s := range pod.Status.ContainerStatuses {
			if image, ok := strings.CutPrefix(s.ImageID, node.SimulatedPrefix); ok && !slices.Contains(images, image) {
				images = append(images, image)
			}
		}
	}
	return images
}
