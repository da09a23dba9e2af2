package store

import (
	"context"
	"errors"
	"net"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/workdir"
)

// Base returns an image to build on: from the store, or else from its registry. What is pulled is kept on disk,
// so that its layers are downloaded once. That copy answers for a digest, and for a tag when the registry cannot be reached.
func (r Remote) Base(ctx context.Context, image string, platform v1.Platform) (v1.Image, error) {
	ref, err := name.ParseReference(image)
	if err != nil {
		return nil, err
	}
	if artifact, err := r.local(ref); err != nil {
		return nil, err
	} else if artifact != nil {
		return For(artifact, platform)
	}
	dir, err := workdir.Cache(pulledDir)
	if err != nil {
		return nil, err
	}
	bases, tag := Store{dir}, pulledTag(ref, platform)
	kept := func() (v1.Image, error) {
		artifact, err := bases.Get(tag)
		if err != nil {
			return nil, err
		}
		return For(artifact, platform)
	}
	if _, pinned := ref.(name.Digest); pinned && !r.Pull {
		if img, err := kept(); err == nil {
			return img, nil
		}
	}

	err = r.transfer(ctx, "pulling", ref, func(ref name.Reference, options []remote.Option) error {
		img, err := remote.Image(ref, append(options, remote.WithPlatform(platform))...)
		if err == nil {
			img, err = For(img, platform)
		}
		if err != nil {
			return err
		}
		return bases.Put(ctx, tag, img)
	})
	_, unreachable := errors.AsType[*net.OpError](err)
	switch {
	case err == nil:
		return kept()
	case (unreachable || isSilent(err)) && !r.Pull:
		if img, err := kept(); err == nil {
			r.note(finding.New(finding.Warning, finding.Image, "%s cannot be reached, so %s is taken as it was last pulled", ref.Context().RegistryStr(), ref))
			return img, nil
		}
	case IsAbsent(err): // the build cannot run, which says nothing against the project
		f := finding.From(err)[0]
		return nil, finding.WithFix(errors.New(f.Message), "%s", f.Fix)
	}
	return nil, err
}
