package trial

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/sandbox/node"
)

// pushImages gives the cluster a release's images, unless they were the last that it got. A name can stand for another build in each release.
func (s *Session) pushImages(ctx context.Context, r *plan.Release) error {
	if s.pushed == r {
		return nil
	}
	s.pushed = r
	for _, image := range r.Images {
		var err error
		if s.cluster.Sandbox {
			image.Content, err = image.ForSandbox()
		}
		switch {
		case err != nil:
		case image.Operand && !s.cluster.Isolated: // on the host, an operand's replicas would fight over their ports
		case image.AnyTag:
			err = s.cluster.Images.PushAsAnyTag(ctx, image.Name.Context(), image.Content)
		case image.Name == r.ManagerImage && s.cluster.Sandbox:
			err = s.pushManager(ctx, r, image.Content)
		default:
			err = s.cluster.Images.Push(ctx, image.Name, image.Content)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pushManager gives a sandbox the manager's image, under its published names too, since it may also be an operand's.
func (s *Session) pushManager(ctx context.Context, r *plan.Release, img v1.Image) (err error) {
	if r.Manager.Partial && r.Manager.Base == "" {
		var programs []string
		for _, binary := range r.Manager.Binaries {
			programs = append(programs, path.Base(binary.Path))
		}
		if img, err = node.Labelled(img, node.ProgramsLabel, strings.Join(programs, " ")); err != nil {
			return err
		}
	}
	names := []name.Tag{r.ManagerImage}
	if s.cluster.Isolated {
		names = append(names, r.Aliases...)
	}
	for _, ref := range slices.DeleteFunc(names, r.Replaces) {
		if err := s.cluster.Images.Push(ctx, ref, img); err != nil {
			return err
		}
	}
	return nil
}

// redirectPods gives pods that ask for an operand's image the build that was pushed for it. Only a sandbox's registry answers for every name.
func (s *Session) redirectPods(ctx context.Context, now check.Input) {
	for _, pod := range now.All.SortedPods() {
		if !pod.Ending.IsZero() || s.seenPods[pod.UID] {
			continue
		}
		next, changed := pod.DeepCopy(), false
		for _, containers := range [][]corev1.Container{next.Spec.InitContainers, next.Spec.Containers} {
			for i, c := range containers {
				if image, ok := s.release.Relocated(c.Image); ok {
					containers[i].Image = image
					changed = true
					s.redirected = append(s.redirected, c.Image)
				}
			}
		}
		s.seenPods[pod.UID] = !changed || s.client.Patch(ctx, next, client.StrategicMergeFrom(pod.Pod)) == nil
	}
}
