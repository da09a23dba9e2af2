package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/bundler"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/makefile"
	"github.com/slipway-dev/slipway/internal/project"
)

func newBundleCommand(s streams) *cobra.Command {
	remote := new(remoteFlags)
	cmd := parent("bundle", "Build, push and validate bundles, with no container engine",
		newBundleBuildCommand(s, remote), newPushCommand(s, remote, "bundle", func() string { return defaultBundleImage(bundleDir(nil)) }), newBundleValidateCommand(s, remote))
	remote.add(cmd.PersistentFlags())
	sdkFlags(cmd)
	return cmd
}

// here is the project in the working directory, or an empty one.
func here() *project.Project {
	if p, err := project.Open("."); err == nil {
		return p
	}
	return &project.Project{Dir: "."}
}

func bundleDir(args []string) string {
	if len(args) > 0 {
		return args[0]
	}
	return cmp.Or(here().BundleDir(), "bundle")
}

// publishedAs is the name that a release would give one of its images, or else the Makefile's, or else a local one.
func publishedAs(configured, suffix, variable, pkg, tag string) string {
	p := here()
	if operator := p.Config.Publish.Image; configured == "" && operator != "" {
		configured = bundle.Repository(operator) + suffix
	}
	if configured != "" && !bundle.HasTagOrDigest(configured) {
		configured += ":" + tag
	}
	return cmp.Or(configured, makefile.Load(p.Dir, nil, nil).Variable(variable), strings.ToLower(pkg)+suffix+":"+tag)
}

func defaultBundleImage(dir string) string {
	pkg, tag := "operator", "latest"
	if b, err := bundle.Load(dir); err == nil { // building it says what is wrong
		pkg, tag = b.Package(), "v"+strings.ReplaceAll(b.CSV.Spec.Version.String(), "+", "-")
	}
	return publishedAs(here().Config.Publish.BundleImage, "-bundle", "BUNDLE_IMG", pkg, tag)
}

func newBundleBuildCommand(s streams, remote *remoteFlags) *cobra.Command {
	var given string
	var push bool
	cmd := &cobra.Command{
		Use: "build [DIR]", Short: "Build a bundle's image into the local store",
		Long: `Build packs the files of the bundle in DIR (default: bundle), labelled with its annotations and with
any further labels of bundle.Dockerfile. The same files give the same digest, which it prints as REF@DIGEST.`,
		Example: "  slipway bundle build --image quay.io/acme/operator-bundle:v1.2.0 --push",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := bundleDir(args)
			ref, err := tagOr(given, func() string { return defaultBundleImage(dir) }, push)
			if err != nil {
				return err
			}
			return s.do(func(out *progress) error {
				source, err := bundle.Read(dir)
				if err != nil {
					return err
				}
				img, err := source.Image(bundler.ExtraLabels(".", dir))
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

// keepImage puts a built image into the store, after pushing it if asked, and prints it.
func keepImage(ctx context.Context, s streams, out *progress, remote store.Remote, ref name.Tag, artifact store.Artifact, push bool) error {
	if push {
		if err := out.Do("Pushing to "+ref.RegistryStr(), func(func(string)) error { return remote.Push(ctx, ref, artifact) }); err != nil {
			return err
		}
	}
	images, err := store.Default()
	if err == nil {
		err = images.Put(ctx, ref, artifact)
	}
	if err != nil {
		return err
	}
	return printDigest(s, ref, artifact)
}
