package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/bundle/validate"
	"github.com/slipway-dev/slipway/internal/catalog/community"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

func newBundleSubmitCommand(s streams, remote *remoteFlags) *cobra.Command {
	var reviewers []string
	var dryRun bool
	cmd := &cobra.Command{
		Use: "submit CHECKOUT [DIR|IMAGE]", Short: "Write a bundle into your clone of a community repository", Args: cobra.RangeArgs(1, 2),
		Long: `Submit copies a bundle (default: the project's) to operators/NAME/VERSION in CHECKOUT. A new package gets
a ci.yaml. A package with file-based catalogs gets a release-config.yaml, which has the bundle's channels and edges.
It lists the files that it has written. It commits nothing, and opens no pull request.`,
		Example: `  slipway bundle submit ../community-operators-prod --reviewer my-github-name
  slipway catalog check ../community-operators-prod --since HEAD`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.do(func(out *progress) error {
				source, err := remote.readBundle(cmd.Context(), out, args[1:])
				if err != nil {
					return err
				}
				if manifest.Exists(source.Name) {
					err = refuseIgnored(source)
				}
				if err = cmp.Or(err, out.judge(validate.Bundle(source, validate.Options{Strict: true}))); err != nil {
					return err
				}
				submission, err := community.Submit(args[0], source, reviewers)
				switch {
				case err != nil:
					return err
				case len(submission.Files) == 0:
					out.Note(finding.New(finding.Info, finding.Submission, "the checkout has this version already"))
					return nil
				case dryRun:
					printDiff(s, submission.Files)
					return nil
				}
				if err := writeFiles(s, submission.Files, false); err != nil {
					return err
				}
				fmt.Fprintf(out.above(s.Err), "Check its upgrades before you commit: slipway catalog check %s --since HEAD\n", report.ShellQuote(submission.PackageDir))
				return nil
			})
		},
	}
	cmd.Flags().StringSliceVar(&reviewers, "reviewer", nil, "for a new package, the GitHub `names` whose later submissions are merged without review")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "write nothing, and print a diff")
	return remote.addLocal(cmd)
}
