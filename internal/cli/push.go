package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/release"
)

// newPushCommand is the push of image, bundle and catalog.
func newPushCommand(s streams, remote *remoteFlags, noun string, fallback func() (string, error)) *cobra.Command {
	var given string
	var force bool
	cmd := &cobra.Command{
		Use: "push [REF]", Short: "Push an image from the local store",
		Long: `Push uploads an image that was built or loaded, with the logins of Docker and Podman and their credential helpers.
It refuses a catalog that lacks, strands or changes anything which is published under that tag.`,
		Example: "  slipway " + noun + " push quay.io/acme/" + noun + ":v1.0.0",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				given = args[0]
			}
			ref, err := s.tagOr(given, fallback, true)
			if err != nil {
				return err
			}
			return s.do(func(out *progress) error {
				images, err := store.Default()
				if err != nil {
					return err
				}
				artifact, err := images.Get(ref)
				if errors.Is(err, store.ErrNotFound) {
					return finding.Reject(finding.Image, finding.Position{}, err.Error(), "build it with `slipway "+noun+" build --image "+ref.String()+"`")
				} else if err != nil {
					return err
				}
				if !force {
					if err := release.CheckCatalogPush(cmd.Context(), remote.get(), ref, artifact); err != nil {
						return err
					}
				}
				if err := pushImage(cmd.Context(), out, remote.get(), ref, artifact); err != nil {
					return err
				}
				return printDigest(s, ref, artifact)
			})
		},
	}
	cmd.Flags().StringVar(&given, "image", "", "the image's `reference`, as for build")
	forceFlag(cmd, &force)
	return cmd
}

func forceFlag(cmd *cobra.Command, force *bool) {
	cmd.Flags().BoolVar(force, "force", false, "push a catalog even if that removes or changes what its tag has published")
}

func pushImage(ctx context.Context, out *progress, remote store.Remote, ref name.Tag, artifact store.Artifact) error {
	return out.Do("Pushing to "+ref.RegistryStr(), func(func(string)) error { return remote.Push(ctx, ref, artifact) })
}

// keepImage is storeImage, after pushing the image if asked.
func keepImage(ctx context.Context, s streams, out *progress, remote store.Remote, ref name.Tag, built store.Artifact, push bool) error {
	if push {
		if err := pushImage(ctx, out, remote, ref, built); err != nil {
			return err
		}
	}
	return storeImage(ctx, s, ref, built)
}

// storeImage puts an image into the store, and prints it.
func storeImage(ctx context.Context, s streams, ref name.Tag, artifact store.Artifact) error {
	images, err := store.Default()
	if err != nil {
		return err
	}
	if err := images.Put(ctx, ref, artifact); err != nil {
		return err
	}
	return printDigest(s, ref, artifact)
}

func printDigest(s streams, ref name.Tag, artifact store.Artifact) error {
	digest, err := artifact.Digest()
	if err == nil {
		fmt.Fprintf(s.Out, "%s@%s\n", ref, digest)
	}
	return err
}
