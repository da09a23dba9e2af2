package cli

import (
	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/finding"
)

func newCatalogCommand(s streams) *cobra.Command {
	remote := new(remoteFlags)
	verbs := func() []*cobra.Command {
		return []*cobra.Command{
			newCatalogAddCommand(s, remote), newCatalogDeprecateCommand(s), newCatalogValidateCommand(s, remote), newCatalogCheckCommand(s, remote),
			newCatalogPromoteCommand(s, remote), newCatalogWithdrawCommand(s, remote), newCatalogRemoveCommand(s, remote), newCatalogLinkCommand(s, remote),
			newCatalogBuildCommand(s, remote), newPushCommand(s, remote, "catalog", defaultCatalogImage),
			newCatalogListCommand(s, remote), newCatalogGraphCommand(s, remote, "graph", "text", "mermaid"), newCatalogDiffCommand(s, remote), newCatalogServeCommand(s),
			newCatalogInitCommand(s), newCatalogRenderCommand(s, remote), newCatalogTemplateCommand(s, remote), newCatalogConvertCommand(s, remote), newCatalogMigrateCommand(s, remote),
			parent("generate", "Write a Dockerfile, for those who build with a container engine", newCatalogDockerfileCommand(s)),
			hidden(newCatalogGraphCommand(s, remote, "render-graph", "mermaid", "text")),
		}
	}
	cmd := parent("catalog", "Write, check, serve and publish file-based catalogs, as opm does", verbs()...)
	cmd.Example = `  slipway catalog add quay.io/acme/operator-bundle:v1.2.0 --channel stable
  slipway catalog graph catalog
  slipway catalog build catalog --image quay.io/acme/catalog:latest --push`
	cmd.AddCommand(hidden(parent("alpha", "The same commands, where opm has some of them", verbs()...)), hidden(newVersionCommand(s)), retired(s, "index"), retired(s, "registry"))
	remote.add(cmd.PersistentFlags())
	return cmd
}

func retired(s streams, verb string) *cobra.Command {
	return &cobra.Command{Use: verb, Hidden: true, DisableFlagParsing: true, RunE: func(*cobra.Command, []string) error {
		return s.do(func(*progress) error {
			return finding.Invalid{finding.New(finding.Error, finding.Catalog, "`opm %s` made SQLite indexes, which opm has retired for file-based catalogs", verb).
				WithEvidence("slipway catalog add BUNDLE_IMAGE --catalog catalog", "slipway catalog build catalog --image CATALOG_IMAGE").
				WithFix("keep the catalog as files, and use the two commands above in its place; or `slipway release VERSION` for all of a release")}
		})
	}}
}
