package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/release"
)

type releaseOptions struct {
	release.Options
	gate gateFlags
}

func newReleaseCommand(s streams) *cobra.Command {
	var o releaseOptions
	var remote remoteFlags
	cmd := &cobra.Command{
		Use: "release VERSION", Short: "Generate, build, validate and rehearse a release, and only then push it",
		Long: `Release generates the bundle, builds the images of the operator, the bundle and the catalog, and puts the
bundle at the head of its channel. It validates them and rehearses each upgrade to the new version.
Then it pushes by digest, moves the catalog's tag last, and writes bundle/ and catalog/.
On a branch whose catalog is behind the published one, it adds to the published one.

A project's chart gets the release's version and image, and is pushed as an OCI artifact. Its installer
gets the image. Each is rehearsed too. A project that has only those gets no bundle.

After a failure the files and the published catalog are as they were, and running it again completes
the release. It prints what it has pushed on stdout, as REF@DIGEST.

` + exitCodesHelp,
		Example: `  slipway release 1.2.0 --image quay.io/acme/operator --dry-run
  slipway release 1.2.0 --image quay.io/acme/operator`,
		Args: cobra.ExactArgs(1),
	}
	check := placementFlags(cmd, &o.Placement)
	o.gate.add(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if o.Version, err = project.ParseVersion(args[0]); err != nil {
			return fmt.Errorf("%q is not a semantic version, such as 1.2.0", args[0])
		}
		if _, err := image.ParsePlatforms(o.Platforms); err != nil {
			return err
		}
		if err := check(); err != nil {
			return err
		}
		if err := o.gate.check(cmd); err != nil {
			return err
		}
		return s.do(func(out *progress) error {
			o.Remote = remote.noting(out)
			return runRelease(cmd.Context(), s, out, o)
		})
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Image, "image", "", "the operator's `repository` (default: publish.image in slipway.yaml)")
	flags.StringVar(&o.BundleImage, "bundle-image", "", "the bundle's `repository` (default: the operator's, with -bundle)")
	flags.StringVar(&o.CatalogImage, "catalog-image", "", "the catalog's `repository`, or its one tag (default: the operator's, with -catalog)")
	flags.StringVar(&o.Charts, "charts", "", "the `prefix` to push the chart under (default: charts, beside the operator's repository)")
	flags.StringVar(&o.Catalog, "catalog", "", catalogFlagHelp)
	flags.StringSliceVar(&o.Platforms, "platform", nil, "the `platforms`, with commas (default: publish.platforms, else Linux on this processor)")
	flags.BoolVar(&o.IsDryRun, "dry-run", false, "build and validate, and print the diff; rehearse, push and write nothing")
	flags.StringArrayVar(&o.gate.options.From, "from", nil, "rehearse from this `release`, in place of each that the catalog upgrades from")
	remote.add(flags)
	return cmd
}

func runRelease(ctx context.Context, s streams, out *progress, o releaseOptions) error {
	p, err := plan.OpenProject(".")
	if err != nil {
		return err
	}
	r, err := release.Prepare(ctx, p, o.Options, out)
	if err != nil {
		return err
	}
	if o.IsDryRun {
		printDiff(s, r.Changes)
		for _, image := range r.Images() {
			fmt.Fprintln(s.Err, "Would push", image)
		}
		return nil
	}
	var complete bool
	if err := out.Do("Asking the registry", func(func(string)) (err error) {
		complete, err = r.Check(ctx)
		return err
	}); err != nil {
		return err
	}
	switch {
	case complete:
		out.Note(finding.New(finding.Info, finding.Release, "%s is published already, with this content", r))
	case o.gate.isSkipped:
		out.Note(finding.New(finding.Warning, finding.Release, "%s was not rehearsed", r))
	default:
		options := o.gate.options
		options.Progress = out
		result, err := r.Rehearse(ctx, options, o.gate.show(s, out))
		if err == nil {
			err = o.gate.judge(s, result)
		}
		if err != nil {
			return err
		}
	}
	if err := r.Push(ctx); err != nil {
		return err
	}
	for _, image := range r.Images() {
		fmt.Fprintln(o.gate.listing(s).Out, image)
	}
	fmt.Fprintf(s.Err, "Released %s.\n", r)
	if len(r.Changes) > 0 {
		fmt.Fprintln(s.Err, "Commit these files:")
		listFiles(streams{Out: s.Err}, r.Changes)
	}
	return nil
}
