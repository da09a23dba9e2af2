package cli

import (
	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/bundle/generate"
	"github.com/slipway-dev/slipway/internal/project"
)

func newBundleCommand(s streams) *cobra.Command {
	remote := new(remoteFlags)
	cmd := parent("bundle", "Build, push and validate bundles, with no container engine",
		newBundleBuildCommand(s, remote), newPushCommand(s, remote, "bundle", func() (string, error) { return defaultBundleImage(nil) }), newBundleValidateCommand(s, remote),
		newBundleSubmitCommand(s, remote))
	remote.add(cmd.PersistentFlags())
	sdkFlags(cmd)
	return cmd
}

func newBundleBuildCommand(s streams, remote *remoteFlags) *cobra.Command {
	var given string
	var push bool
	cmd := &cobra.Command{
		Use: "build [DIR]", Short: "Build a bundle's image into the local store",
		Long: `Build packs the files of the bundle in DIR (default: bundle), labelled with its annotations and with
any further labels of bundle.Dockerfile. The same files give the same digest, which it prints as REF@DIGEST.
It refuses a file that git ignores, unless manifests.allowIgnored in slipway.yaml names it.`,
		Example: "  slipway bundle build --image quay.io/acme/operator-bundle:v1.2.0 --push",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ref, err := s.tagOr(given, func() (string, error) { return defaultBundleImage(args) }, push)
			if err != nil {
				return err
			}
			return s.do(func(out *progress) error {
				dir, err := bundleDir(args)
				if err != nil {
					return err
				}
				source, err := bundle.Read(dir)
				if err != nil {
					return err
				}
				if err := refuseIgnored(source); err != nil {
					return err
				}
				img, err := source.Image(generate.ExtraLabels(".", dir))
				if err != nil {
					return err
				}
				return keepImage(cmd.Context(), s, out, remote.get(), ref, img, push)
			})
		},
	}
	cmd.Flags().StringVar(&given, "image", "", "the image's `reference` (default: from publish in slipway.yaml, else the Makefile's BUNDLE_IMG)")
	cmd.Flags().BoolVar(&push, "push", false, "push it too")
	engineFlag(cmd)
	return cmd
}

// refuseIgnored stops a bundle directory that is about to be published with a file that git ignores.
func refuseIgnored(source bundle.Source) error {
	settings, err := project.Settings(".")
	if err != nil {
		return err
	}
	return generate.RefuseIgnored(settings, source)
}
