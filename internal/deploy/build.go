package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/finding/progress"
	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/build"
	"github.com/slipway-dev/slipway/internal/sandbox/node"
	"github.com/slipway-dev/slipway/internal/sandbox/registry"
)

// BuildOptions say how the image is to reach the cluster.
type BuildOptions struct {
	// Push publishes it in its registry. Skip takes it to be there already, even for a sandbox.
	Push, Skip bool
	Remote     store.Remote
}

// Build makes the images that the cluster needs from slipway, if any, and sets them in o.
func (c *Client) Build(ctx context.Context, p *project.Project, m *Manifests, b BuildOptions, o *Options, report progress.Reporter) (err error) {
	ref, notTag := name.NewTag(o.Image)
	byDigest := o.Image != "" && notTag != nil // which names one build already
	if byDigest || !b.Push && c.Sandbox == nil {
		return nil
	}
	if b.Skip {
		img, err := c.find(ctx, cmp.Or(o.Image, m.Manager.Image))
		o.Images = []build.Image{{Content: img}}
		return err
	}
	w, err := build.OpenWorking(p, m.Manager.Command)
	if err != nil {
		return err
	}
	if b.Push {
		digest, err := w.Publish(ctx, build.ImageOptions{Name: ref, Platforms: c.Platforms(ctx), Remote: b.Remote, Push: true, DryRun: o.DryRun}, report)
		o.Image += "@" + digest.String() // a node would keep an older build of the tag
		return err
	}
	report.Note(c.Sandbox.Limits()...)
	scratch, err := workdir.New(ctx, "deploy")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, scratch.Remove()) }()
	return report.Do("Building the image", func(func(string)) error {
		o.Images, err = w.Build(ctx, &image.Builder{Scratch: scratch.Path, Platform: image.Host(), Base: b.Remote.Base}, c.Sandbox.Isolated())
		return err
	})
}

// find returns an image that exists already, from where the sandbox's node would take it.
func (c *Client) find(ctx context.Context, ref string) (v1.Image, error) {
	images, err := store.Default()
	if err != nil {
		return nil, err
	}
	img, err := images.Runnable(ref)
	if errors.Is(err, store.ErrNotFound) {
		img, err = c.Sandbox.Pull(ctx, ref)
	}
	if errors.Is(err, registry.ErrNotFound) {
		return nil, finding.Reject(finding.Image, finding.Position{}, ref+" is in neither the image store nor the sandbox's registry", "build or load it, or leave out --no-build")
	}
	return img, err
}

// Platforms are those of the cluster's Linux nodes. It returns none, for the default, if the user may not list them.
func (c *Client) Platforms(ctx context.Context) []v1.Platform {
	nodes, err := c.Typed.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: corev1.LabelOSStable + "=linux"})
	if err != nil {
		return nil
	}
	var names []string
	for _, node := range nodes.Items {
		names = append(names, "linux/"+node.Status.NodeInfo.Architecture)
	}
	platforms, _ := image.ParsePlatforms(names)
	return platforms
}

// load gives a sandbox the images. The pods name the manager's build, so that a new one replaces them.
func (c *Client) load(ctx context.Context, m *Manifests, manager string, o Options) error {
	for i, built := range o.Images {
		content, err := built.ForSandbox()
		switch {
		case err != nil:
		case i == 0:
			err = c.loadManager(ctx, m, manager, content, o.DryRun)
		case o.DryRun:
		case built.AnyTag:
			err = c.Sandbox.PushAsAnyTag(ctx, built.Name.Context(), content)
		default:
			err = c.Sandbox.Push(ctx, built.Name, content)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) loadManager(ctx context.Context, m *Manifests, written string, img v1.Image, dryRun bool) error {
	ref, err := name.NewTag(written)
	if err != nil {
		return finding.Reject(finding.Image, m.imagePosition(), fmt.Sprintf("a new build cannot be named %s", written), "pass an --image with a tag, or --no-build")
	}
	digest, err := img.Digest()
	if err == nil && !dryRun {
		err = c.Sandbox.PushBuild(ctx, ref.Context(), img)
	}
	if err != nil {
		return err
	}
	return m.annotatePods(node.PinAnnotation, written+"@"+digest.String())
}

func (m *Manifests) annotatePods(key, value string) error {
	return unstructured.SetNestedField(m.deployment.Object, value, "spec", "template", "metadata", "annotations", key)
}
