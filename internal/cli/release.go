package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/rehearse"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/release"
)

type releaseOptions struct {
	release.Options
	rehearsal             rehearse.Options
	dryRun, skipRehearsal bool
}

func newReleaseCommand(s streams) *cobra.Command {
	var o releaseOptions
	var remote remoteFlags
	cmd := &cobra.Command{
		Use: "release VERSION", Short: "Generate, build, validate and rehearse a release, and only then push it",
		Long: `Release generates the bundle, builds the images of the operator, the bundle and the catalog, and puts the
bundle at the head of its channel. It validates them and rehearses the upgrade from the previous
release. Then it pushes by digest, moves the catalog's tag last, and writes bundle/ and catalog/.

A project's chart gets the release's version and image, and is pushed as an OCI artifact. Its installer
gets the image. Each is rehearsed too. A project that has only those gets no bundle.

After a failure the files and the published catalog are as they were, and running it again completes
the release. It prints what it has pushed on stdout, as REF@DIGEST.

` + exitCodesHelp,
		Example: `  slipway release 1.2.0 --image quay.io/acme/operator --dry-run
  slipway release 1.2.0 --image quay.io/acme/operator`,
		Args: cobra.ExactArgs(1),
	}
	check, olmVersions := placementFlags(cmd, &o.Placement), olmFlag(cmd)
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
		if err := checkTimeout(o.rehearsal.Timeout); err != nil {
			return err
		}
		o.rehearsal.OLMVersions = olmVersions()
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
	flags.BoolVar(&o.dryRun, "dry-run", false, "build and validate, and print the diff; rehearse, push and write nothing")
	flags.BoolVar(&o.skipRehearsal, "skip-rehearsal", false, "push without a rehearsal")
	flags.StringArrayVar(&o.rehearsal.From, "from", nil, "rehearse from this `release`, in place of the catalog's previous one")
	flags.StringArrayVar(&o.rehearsal.Dependencies, "dependency", nil, "for the rehearsal, a bundle or catalog that is a `source` of operators which this one depends on")
	flags.DurationVar(&o.rehearsal.Timeout, "timeout", rehearse.DefaultTimeout, "the most time for the rehearsal's stages in the cluster")
	isolationFlag(cmd, &o.rehearsal.Isolation)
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
	if o.dryRun {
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
	case o.skipRehearsal:
		out.Note(finding.New(finding.Warning, finding.Release, "%s was not rehearsed", r))
	default:
		if err := rehearseRelease(ctx, s, out, r, o); err != nil {
			return err
		}
	}
	if err := r.Push(ctx); err != nil {
		return err
	}
	for _, image := range r.Images() {
		fmt.Fprintln(s.Out, image)
	}
	fmt.Fprintf(s.Err, "Released %s.\n", r)
	if len(r.Changes) > 0 {
		fmt.Fprintln(s.Err, "Commit these files:")
		listFiles(streams{Out: s.Err}, r.Changes)
	}
	return nil
}

func rehearseRelease(ctx context.Context, s streams, out *progress, r *release.Release, o releaseOptions) error {
	options := o.rehearsal
	options.Project, options.Bundle, options.Version, options.Progress = r.Project, r.Bundle, &o.Version, out
	options.Dir, options.Ways, options.Chart, options.Installer = r.Project.Dir, r.Ways, r.Chart, r.Installer
	// The user's own catalog names the images that are pulled.
	options.Remote, options.Online, options.Builder = o.Remote, true, image.Builder{Base: o.Remote.Base, Overlay: r.Project.Overlay}
	chains := [][]string{options.From}
	if options.From == nil && r.Previous != nil {
		chains, options.Remote.Pull = slices.Collect(slices.Chunk(r.Previous, 1)), true
	}
	if previous, err := r.PreviousChart(ctx); err != nil {
		return err
	} else if previous != "" && options.From == nil {
		chains[0], options.Remote.Pull = append(slices.Clone(chains[0]), previous), true
	}
	for i, from := range chains {
		options.From = from
		if i > 0 { // the others are of further channels, which only OLM has
			options.Ways = slices.DeleteFunc(slices.Clone(r.Ways), func(way plan.Via) bool { return !way.HasBundle() })
		}
		result := rehearse.Run(ctx, options)
		if err := result.WriteText(out.above(s.Err)); err != nil {
			return err
		}
		if result.Verdict != report.Pass {
			fmt.Fprintln(s.Err, "Nothing was pushed or written.")
			return verdictCodes[result.Verdict]
		}
	}
	return nil
}
