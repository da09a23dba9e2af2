package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/artifact"
	"github.com/slipway-dev/slipway/internal/catalog/community"
	"github.com/slipway-dev/slipway/internal/catalog/edit"
	"github.com/slipway-dev/slipway/internal/catalog/render"
	"github.com/slipway-dev/slipway/internal/finding"
)

const catalogFlagHelp = "the catalog's `directory` (default: publish.catalog in slipway.yaml, else catalog)"

// editFlags returns a function that makes an edit to the catalog that the flags name, and writes or shows it.
func editFlags(s streams, cmd *cobra.Command) func(change func(*progress, *edit.Editor) error) error {
	dir, dryRun := cmd.Flags().String("catalog", "", catalogFlagHelp), cmd.Flags().Bool("dry-run", false, "write nothing, and print a diff")
	return func(change func(*progress, *edit.Editor) error) error {
		return s.do(func(out *progress) error {
			var err error
			if *dir == "" {
				if *dir, err = catalogDir(nil); err != nil {
					return err
				}
			}
			if community.IsPackage(*dir) {
				if *dir, err = community.TemplatesOf(*dir); err != nil {
					return err
				}
			}
			if !*dryRun {
				unlock, err := edit.Lock(cmd.Context(), *dir)
				if err != nil {
					return err
				}
				defer unlock()
			}
			editor, err := edit.Open(*dir)
			if err == nil {
				err = change(out, editor)
			}
			if err != nil {
				return err
			}
			changes, err := editor.Changes()
			if err != nil || *dryRun {
				printDiff(s, changes)
				return err
			}
			if format := cmd.Flags().Lookup("format"); format != nil && format.Changed { // stdout has the report
				s.Out = s.Err
			}
			return writeFiles(s, changes, false)
		})
	}
}

// placementFlags defines where a bundle goes, and returns the check of what was given.
func placementFlags(cmd *cobra.Command, at *render.Placement) func() error {
	flags := cmd.Flags()
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName { // generate bundle has the plural
		return pflag.NormalizedName(strings.Replace(name, "channels", "channel", 1))
	})
	flags.StringSliceVar(&at.Channels, "channel", nil, "the `channels` to put it at the head of (default: the bundle's)")
	flags.StringVar(&at.DefaultChannel, "default-channel", "", "make this `channel` the package's default")
	flags.StringVar(&at.Edges.Replaces, "replaces", "", "the `bundle` that it replaces (default: the channel's head)")
	flags.StringSliceVar(&at.Edges.Skips, "skips", nil, "`bundles` that it upgrades from, and that are never installed again")
	flags.StringVar(&at.Edges.SkipRange, "skip-range", "", "a `range` of versions that upgrade straight to it")
	return func() error {
		at.Channels, at.Edges.Skips = commaList(at.Channels...), commaList(at.Edges.Skips...)
		if _, err := catalog.ParseRange(at.Edges.SkipRange); err != nil && at.Edges.SkipRange != "" {
			return fmt.Errorf("--skip-range %q is not a range such as '>=1.0.0 <1.2.0'", at.Edges.SkipRange)
		}
		return nil
	}
}

func newCatalogAddCommand(s streams, remote *remoteFlags) *cobra.Command {
	var at render.Placement
	cmd := &cobra.Command{
		Use: "add BUNDLE", Short: "Put a bundle at the head of its channel", Args: cobra.ExactArgs(1),
		Long: `Add writes the bundle, an image or a directory, into the catalog with an edge from the channel's head.
It makes the package and the channel if need be, keeps all else as it is, and lists the files that changed.
Where the directory has a basic template of the package, it edits that.`,
		Example: `  slipway catalog add quay.io/acme/operator-bundle:v1.2.0

  # In place of a release that was faulty
  slipway catalog add bundle --image quay.io/acme/operator-bundle:v1.2.1 --skips my-operator.v1.2.0`,
	}
	check, apply := placementFlags(cmd, &at), editFlags(s, cmd)
	image := cmd.Flags().String("image", "", "the `reference` that the bundle is published as, if that is not BUNDLE")
	pin := cmd.Flags().Bool("use-image-digests", false, "name the bundle's image by its digest")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := checkImage("--image", *image); err != nil {
			return err
		}
		if err := check(); err != nil {
			return err
		}
		return apply(func(out *progress, editor *edit.Editor) error {
			found, err := artifact.Opener{Remote: remote.noting(out)}.OpenBundle(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if found.Image == "" {
				if err := refuseIgnored(*found.Bundle); err != nil {
					return err
				}
			}
			b, err := found.Bundle.Bundle()
			if err != nil {
				return err
			}
			if *image = cmp.Or(*image, found.Image); *image == "" {
				out.Note(finding.New(finding.Warning, finding.Catalog, "the bundle has no image, so OLM v1 cannot install it").WithFix("pass --image"))
			} else if listed, _ := editor.Catalog.Bundle(b.Package(), b.CSV.Name); *pin || found.Image == *image && strings.Contains(listed.Image, "@") {
				if *image, err = remote.noting(out).Pin(cmd.Context(), *image); err != nil {
					return err
				}
			}
			if len(editor.Files) == 0 {
				dir, _ := filepath.Abs(editor.Dir)
				out.Note(finding.New(finding.Info, finding.Catalog, "starting a new catalog in %s", dir))
			}
			editors, err := editor.Of(b.Package())
			for _, each := range editors {
				if err == nil {
					_, err = render.Add(each, b, *image, at, out.Note)
				}
			}
			return err
		})
	}
	return cmd
}

func newCatalogDeprecateCommand(s streams) *cobra.Command {
	var message, channel, bundle string
	cmd := &cobra.Command{
		Use: "deprecate PACKAGE", Short: "Tell users to leave a package, a channel or a bundle", Args: cobra.ExactArgs(1),
		Example: `  slipway catalog deprecate my-operator --bundle my-operator.v1.2.0 -m "It loses data. Upgrade to 1.2.1."`,
	}
	apply := editFlags(s, cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		d := catalog.Deprecation{Reference: catalog.Reference{Schema: catalog.PackageSchema}, Message: message}
		switch {
		case message == "":
			return errors.New("--message must tell users what to use instead")
		case channel != "":
			d.Reference = catalog.Reference{Schema: catalog.ChannelSchema, Name: channel}
		case bundle != "":
			d.Reference = catalog.Reference{Schema: catalog.BundleSchema, Name: bundle}
		}
		return apply(func(_ *progress, editor *edit.Editor) error {
			editors, err := editor.Of(args[0])
			for _, each := range editors {
				err = cmp.Or(err, each.Deprecate(args[0], d))
			}
			return err
		})
	}
	cmd.Flags().StringVarP(&message, "message", "m", "", "the `text` that users see")
	cmd.Flags().StringVar(&channel, "channel", "", "deprecate only this `channel`")
	cmd.Flags().StringVar(&bundle, "bundle", "", "deprecate only this `bundle`")
	cmd.MarkFlagsMutuallyExclusive("channel", "bundle")
	return cmd
}
