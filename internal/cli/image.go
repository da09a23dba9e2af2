package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/deploy"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/build"
)

func newImageCommand(s streams) *cobra.Command {
	remote := new(remoteFlags)
	cmd := parent("image", "Build, push and load images, with no container engine", newImageBuildCommand(s, remote), newPushCommand(s, remote, "image", defaultImage), newImageLoadCommand(s))
	remote.add(cmd.PersistentFlags())
	return cmd
}

func newImageBuildCommand(s streams, remote *remoteFlags) *cobra.Command {
	var o build.ImageOptions
	var ref string
	var platforms []string
	cmd := &cobra.Command{
		Use: "build", Short: "Compile the manager and build its image into the local store",
		Long: `Build compiles the manager and puts it on an empty base with CA roots, time zones and an SBOM.
The same source gives the same digest, which it prints on stdout as REF@DIGEST.`,
		Example: `  slipway image build --image quay.io/acme/operator:v1.0.0 --push

  # For two processors, as a file
  slipway image build --platform linux/amd64,linux/arm64 --output operator.tar`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if o.Name, err = s.tagOr(ref, defaultImage, o.Push); err != nil {
				return err
			}
			if o.Platforms, err = image.ParsePlatforms(platforms); err != nil {
				return err
			}
			if err := checkImage("--base", o.Base); err != nil {
				return err
			}
			if o.Output != "" && filepath.Ext(o.Output) != ".tar" {
				return fmt.Errorf("--output %q must end in .tar", o.Output)
			}
			return s.do(func(out *progress) error {
				p, err := project.Load(".")
				if err != nil {
					return err
				}
				w, err := build.OpenWorking(p, deploy.ManagerCommand(cmd.Context(), p))
				if err != nil {
					return err
				}
				o.Remote = remote.noting(out)
				digest, err := w.Publish(cmd.Context(), o, out)
				if err == nil {
					fmt.Fprintf(s.Out, "%s@%s\n", o.Name, digest)
				}
				return err
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&ref, "image", "", "the image's `reference` (default: build.name in slipway.yaml, else the Makefile's IMG)")
	flags.BoolVar(&o.Push, "push", false, "push it too")
	flags.StringSliceVar(&platforms, "platform", nil, "the `platforms`, with commas (default: Linux on this processor)")
	flags.StringVar(&o.Base, "base", "", "an `image` to build on, from the store or its registry")
	flags.StringVar(&o.Output, "output", "", "write it to this tar `file` too")
	return cmd
}

func newImageLoadCommand(s streams) *cobra.Command {
	var given string
	cmd := &cobra.Command{
		Use: "load FILE.tar", Short: "Put an image that was built elsewhere into the local store",
		Example: `  docker save -o operator.tar quay.io/acme/operator:v1.0.0
  slipway image load operator.tar
  slipway deploy --image quay.io/acme/operator:v1.0.0 --no-build`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := parseTag("--image", given); given != "" && err != nil {
				return err
			}
			return s.do(func(*progress) (err error) {
				scratch, err := workdir.New(cmd.Context(), "load")
				if err != nil {
					return err
				}
				defer func() { err = errors.Join(err, scratch.Remove()) }()
				at := finding.Position{File: args[0]}
				artifact, own, err := store.Import(args[0], scratch.Path)
				if errors.Is(err, fs.ErrNotExist) {
					return finding.Reject(finding.Image, at, "no such file", "name a file from `docker save`, or an OCI archive")
				} else if err != nil {
					return finding.Reject(finding.Image, at, "this is not an image archive: "+err.Error(), "write one image with `docker save`, or as an OCI archive")
				}
				ref, err := name.NewTag(cmp.Or(given, own))
				if err != nil {
					return finding.Reject(finding.Image, at, "the image in this archive has no name", "give it one with --image")
				}
				return storeImage(cmd.Context(), s, ref, artifact)
			})
		},
	}
	cmd.Flags().StringVar(&given, "image", "", "the `reference` to store it under (default: its name in the file)")
	return cmd
}
