package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/bundle/static"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/draw"
	"github.com/slipway-dev/slipway/internal/finding"
)

// catalogValidation is opm's form of a verdict.
type catalogValidation struct {
	Passed bool            `json:"passed"`
	Error  *catalogFailure `json:"error,omitempty"`
}

type catalogFailure struct {
	Message string `json:"message"`
}

func newCatalogValidateCommand(s streams, remote *remoteFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use: "validate [DIR|IMAGE]", Short: "Check a catalog, and print nothing if it is fine", Args: cobra.MaximumNArgs(1),
		Example: "  slipway catalog validate catalog",
	}
	output := choiceFlag(cmd, "output", "o", "the result's `form`", "text", "json", "yaml")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return s.do(func(out *progress) error {
			findings, err := validateCatalog(cmd.Context(), out, remote, args)
			if err != nil {
				return err
			}
			result := catalogValidation{Passed: true}
			if err := finding.Errors(findings); err != nil {
				result.Passed, result.Error = false, &catalogFailure{err.Error()}
			}
			switch *output {
			case "json":
				err = s.printJSON(result)
			case "yaml":
				err = s.printYAML(result)
			}
			if err != nil {
				return err
			}
			return out.judge(findings)
		})
	}
	return remote.addLocal(cmd)
}

// validateCatalog counts a catalog that cannot be read among the findings.
func validateCatalog(ctx context.Context, out *progress, remote *remoteFlags, args []string) (findings []finding.Finding, err error) {
	tree, err := remote.openCatalog(ctx, out, args, true)
	if err == nil {
		findings, err = static.Catalog(tree)
	}
	if invalid := finding.From(err); invalid != nil {
		return invalid, nil
	}
	return findings, err
}

func newCatalogListCommand(s streams, remote *remoteFlags) *cobra.Command {
	list := func(what string, table draw.Table) *cobra.Command {
		return remote.addLocal(&cobra.Command{
			Use: what + " [DIR|IMAGE] [PACKAGE]", Short: "List a catalog's " + what, Args: cobra.MaximumNArgs(2), Example: "  slipway catalog list " + what + " catalog",
			RunE: func(cmd *cobra.Command, args []string) error {
				return s.do(func(out *progress) error {
					content, err := remote.readCatalog(cmd.Context(), out, args, what == "packages")
					if err == nil {
						err = catalog.Unusable(content.Validate())
					}
					if err != nil {
						return err
					}
					return s.printText(table(content, argAt(args, 1, "")))
				})
			},
		})
	}
	return parent("list", "List a catalog's packages, channels or bundles", list("packages", draw.Packages), list("channels", draw.Channels), list("bundles", draw.Bundles))
}

func newCatalogGraphCommand(s streams, remote *remoteFlags, verb string, outputs ...string) *cobra.Command {
	var o draw.Options
	cmd := &cobra.Command{
		Use: verb + " [DIR|IMAGE]", Short: "Draw the upgrades of each channel, and mark the versions that are stranded", Args: cobra.MaximumNArgs(1),
		Example: `  slipway catalog graph catalog
  slipway catalog graph catalog -p my-operator -o mermaid`,
	}
	output := choiceFlag(cmd, "output", "o", "the result's `form`", outputs...)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return s.do(func(out *progress) error {
			content, err := remote.readCatalog(cmd.Context(), out, args, false)
			switch {
			case err != nil:
				return err
			case *output == "mermaid":
				return draw.Mermaid(s.Out, content, o)
			}
			return s.printText(draw.Text(content, o))
		})
	}
	cmd.Flags().StringVarP(&o.Package, "package-name", "p", "", "draw only this `package`")
	cmd.Flags().StringVar(&o.From, "minimum-edge", "", "draw only this `bundle` and those above it")
	cmd.Flags().BoolVar(&o.V0, "draw-v0-semantics", false, "in Mermaid, mark the skipped bundles and the edges to them, which OLM v0 never follows")
	return remote.addLocal(cmd)
}

func newCatalogDiffCommand(s streams, remote *remoteFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use: "diff OLD [NEW]", Short: "Say what differs between two catalogs, whatever their files and formats", Args: cobra.RangeArgs(1, 2),
		Long:    "Diff compares two catalogs, each a directory or an image, and names the installed versions that the new one would strand.",
		Example: "  slipway catalog diff quay.io/acme/catalog:latest catalog",
	}
	isJSON, fails := formatFlag(cmd), cmd.Flags().Bool("exit-code", false, "exit with 1 if they differ")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return s.do(func(out *progress) (err error) {
			var both [2]catalog.Catalog
			for i := range both {
				if both[i], err = remote.readCatalog(cmd.Context(), out, args[i:], true); err != nil {
					return err
				}
			}
			changes := catalog.Diff(both[0], both[1])
			if isJSON() {
				err = s.printJSON(changes)
			} else {
				err = s.printText(draw.Changes(changes), nil)
			}
			if err == nil && *fails && len(changes) > 0 {
				return exitCode(exitFindings)
			}
			return err
		})
	}
	return remote.addLocal(cmd)
}
