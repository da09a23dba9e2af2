package sandbox

import (
	"context"
	"errors"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/sandbox/registry"
)

// pull returns the image that a pod would run: from the store or the sandbox's registry, or else through the host.
// Without isolation only what was pushed here may run, since it would be a process of the host.
func (p *parts) pull(ctx context.Context, image string) (v1.Image, error) {
	if p.Store == "" || !p.State.Isolated() {
		return p.images.Pull(ctx, image)
	}
	if !p.Trial {
		if img, err := p.shelf.Runnable(image); !errors.Is(err, store.ErrNotFound) {
			return img, err
		}
	}
	img, notPushed := p.images.Pull(ctx, image)
	if !errors.Is(notPushed, registry.ErrNotFound) {
		return img, notPushed
	}
	img, err := p.shelf.Runnable(image)
	if !errors.Is(err, store.ErrNotFound) {
		return img, err
	}
	if p.puller == nil || p.images.Owns(image) {
		return nil, notPushed
	}
	if err := p.puller.pull(ctx, image); err != nil {
		return nil, registry.UnpulledError{Cause: err}
	}
	return p.shelf.Runnable(image)
}

// maySimulate is false for an image that is named in the sandbox's own registry, since someone meant to push that.
func (p *parts) maySimulate(image string) bool {
	isNamed := func(repository string) bool { return registry.Matches(repository, image) }
	return (!p.SimulateNothing || slices.ContainsFunc(p.Simulate, isNamed)) && !p.images.Owns(image)
}
