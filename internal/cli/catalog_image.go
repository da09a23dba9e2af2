package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/oci"
	"github.com/slipway-dev/slipway/internal/catalog/server"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/release"
)

func newCatalogBuildCommand(s streams, remote *remoteFlags) *cobra.Command {
	var o oci.Options
	var given string
	var platforms []string
	var push, force bool
	cmd := &cobra.Command{
		Use: "build [DIR]", Short: "Build an image that serves the catalog, into the local store",
		Long: `Build validates the catalog in DIR and packs it with a small server, for OLM v0 and v1.
The same files give the same digest, which it prints as REF@DIGEST.
With --push, it refuses a catalog that lacks, strands or changes anything which is published under that tag.`,
		Example: "  slipway catalog build catalog --image quay.io/acme/catalog:latest --push",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ref, err := s.tagOr(given, defaultCatalogImage, push)
			if err != nil {
				return err
			}
			if platforms == nil {
				p, err := here()
				if err != nil {
					return s.do(func(*progress) error { return err })
				}
				platforms = p.Config.Publish.Platforms
			}
			if o.Platforms, err = image.ParsePlatforms(platforms); err != nil {
				return err
			}
			return s.do(func(out *progress) error {
				dir, err := catalogDir(args)
				if err != nil {
					return err
				}
				files, err := catalog.Directory(dir).Snapshot()
				if err != nil {
					return err
				}
				content, err := catalog.Outline(files.Tree(dir), nil)
				if err := cmp.Or(err, out.judge(content.Validate())); err != nil {
					return err
				}
				var built store.Artifact
				if err := out.Do("Building "+ref.String(), func(detail func(string)) (err error) {
					built, err = oci.Build(cmd.Context(), files, o, detail)
					return err
				}); err != nil {
					return err
				}
				if push && !force {
					if err := release.CheckCatalogPush(cmd.Context(), remote.get(), ref, built); err != nil {
						return err
					}
				}
				return keepImage(cmd.Context(), s, out, remote.get(), ref, built, push)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&given, "image", "", "the image's `reference` (default: from publish in slipway.yaml, else the Makefile's CATALOG_IMG)")
	flags.BoolVar(&push, "push", false, "push it too")
	forceFlag(cmd, &force)
	flags.StringSliceVar(&platforms, "platform", nil, "the `platforms`, with commas (default: publish.platforms, else Linux on this processor)")
	flags.StringToStringVarP(&o.Labels, "extra-labels", "l", nil, "further `labels`, as key=value")
	flags.BoolVar(&o.NoServer, "no-server", false, "leave the server out, for OLM v1 or a CatalogSource with extractContent")
	engineFlag(cmd)
	return cmd
}

func newCatalogDockerfileCommand(s streams) *cobra.Command {
	var base, builder, both string
	var labels map[string]string
	cmd := &cobra.Command{
		Use: "dockerfile DIR", Short: "Write DIR.Dockerfile, which builds the catalog's image on upstream's opm",
		Example: "  slipway catalog generate dockerfile catalog",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			return s.do(func(*progress) error {
				dir, err := filepath.Abs(args[0])
				if err != nil {
					return err
				}
				file := dir + ".Dockerfile"
				if info, err := os.Stat(dir); err != nil || !info.IsDir() {
					return finding.Reject(finding.Catalog, finding.Position{File: args[0]}, "no such directory", "make it first; it may be empty")
				} else if manifest.Exists(file) {
					return finding.Reject(finding.Catalog, finding.Position{File: file}, "this file exists", "delete it to get a new one")
				} else if builder == "scratch" {
					return finding.Reject(finding.Catalog, finding.Position{}, "the builder cannot be scratch, since it must run opm", "pass scratch as --base-image only")
				}
				return writeFiles(s, map[string][]byte{file: oci.Dockerfile(filepath.Base(dir), cmp.Or(both, base), cmp.Or(both, builder), labels)}, true)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&base, "base-image", "i", oci.OPMImage, "the `image` to build on")
	flags.StringVarP(&builder, "builder-image", "b", oci.OPMImage, "the `image` whose opm makes the cache")
	flags.StringVar(&both, "binary-image", "", "an older way to set both `image`s")
	flags.StringToStringVarP(&labels, "extra-labels", "l", nil, "further `labels`, as key=value")
	return cmd
}

func newCatalogServeCommand(s streams) *cobra.Command {
	var o server.Options
	cmd := &cobra.Command{
		Use: "serve [DIR]", Short: "Answer OLM's gRPC questions about a catalog, on loopback",
		Example: `  slipway catalog serve catalog
  grpcurl -plaintext localhost:50051 api.Registry/ListPackages`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.do(func(out *progress) error {
				dir, err := catalogDir(args)
				if err != nil {
					return err
				}
				return server.Serve(cmd.Context(), dir, o, func(address string, warnings []finding.Finding) {
					out.Note(warnings...)
					fmt.Fprintf(s.Err, "Serving %s at %s\n", dir, address)
				})
			})
		},
	}
	o.AddFlags(cmd.Flags())
	return cmd
}
