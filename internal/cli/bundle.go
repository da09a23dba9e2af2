package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/artifact"
	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/bundler"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/makefile"
	"github.com/slipway-dev/slipway/internal/project"
)

func newBundleCommand(s streams) *cobra.Command {
	remote := new(remoteFlags)
	cmd := parent("bundle", "Build, push and validate bundles, with no container engine",
		newBundleBuildCommand(s, remote), newPushCommand(s, remote, "bundle", func() (string, error) { return defaultBundleImage(nil) }), newBundleValidateCommand(s, remote))
	remote.add(cmd.PersistentFlags())
	sdkFlags(cmd)
	return cmd
}

// here is the project in the working directory, or an empty one where there is none.
func here() (*project.Project, error) {
	if !project.Is(".") {
		return &project.Project{Dir: "."}, nil
	}
	return project.Open(".")
}

// argOr returns the first argument, or else what the project in the working directory says.
func argOr(args []string, fallback func(*project.Project) string) (string, error) {
	if len(args) > 0 {
		return args[0], nil
	}
	p, err := here()
	if err != nil {
		return "", err
	}
	return fallback(p), nil
}

func bundleDir(args []string) (string, error) {
	return argOr(args, func(p *project.Project) string { return cmp.Or(finding.Relative(p.BundleDir()), "bundle") })
}

// readBundle returns the files of the directory or image that the arguments name, or else of the project's bundle.
func (r *remoteFlags) readBundle(ctx context.Context, args []string) (bundle.Source, error) {
	ref, err := bundleDir(args)
	if err != nil {
		return bundle.Source{}, err
	}
	found, err := artifact.Opener{Remote: r.get()}.OpenBundle(ctx, ref)
	if err != nil {
		return bundle.Source{}, err
	}
	return *found.Bundle, nil
}

// publishedAs is the name that a release would give one of its images, or else the Makefile's, or else a local one.
func publishedAs(p *project.Project, configured, suffix, variable, pkg, tag string) string {
	if operator := p.Config.Publish.Image; configured == "" && operator != "" {
		configured = bundle.Repository(operator) + suffix
	}
	if configured != "" && !bundle.HasTagOrDigest(configured) {
		configured += ":" + tag
	}
	return cmp.Or(configured, makefile.Load(p.Dir, nil, nil).Variable(variable), strings.ToLower(pkg)+suffix+":"+tag)
}

func defaultBundleImage(args []string) (string, error) {
	dir, err := bundleDir(args)
	if err != nil {
		return "", err
	}
	p, err := here()
	if err != nil {
		return "", err
	}
	pkg, tag := "operator", "latest"
	if b, err := bundle.Load(dir); err == nil { // building it says what is wrong
		pkg, tag = b.Package(), "v"+bundle.Tag(b.CSV.Spec.Version.Version)
	}
	return publishedAs(p, p.Config.Publish.BundleImage, "-bundle", "BUNDLE_IMG", pkg, tag), nil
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
func keepImage(ctx context.Context, s streams, out *progress, remote store.Remote, ref name.Tag, built store.Artifact, push bool) error {
	if push {
		if err := out.Do("Pushing to "+ref.RegistryStr(), func(func(string)) error { return remote.Push(ctx, ref, built) }); err != nil {
			return err
		}
	}
	images, err := store.Default()
	if err == nil {
		err = images.Put(ctx, ref, built)
	}
	if err != nil {
		return err
	}
	return printDigest(s, ref, built)
}
