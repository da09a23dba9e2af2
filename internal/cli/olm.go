package cli

import (
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/olm/installer"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// olmTimeout is as long as OLM itself waits for an operator to start.
const olmTimeout = 5 * time.Minute

func newOLMCommand(s streams) *cobra.Command {
	cmd := parent("olm", "Install Operator Lifecycle Manager, subscribe to operators, and see why one is stuck",
		newOLMStatusCommand(s), newOLMInstallCommand(s), newOLMUninstallCommand(s), newSubscribeCommand(s), newApproveCommand(s), newWhyCommand(s))
	sdkFlags(cmd)
	return cmd
}

// installerCommand makes a command about OLM itself.
func (c *changer) installerCommand(cmd *cobra.Command, doing, version string, source *installer.Source, run func(*installer.Installer) error) *cobra.Command {
	cmd.Args = cobra.NoArgs
	c.olmFlags(cmd, func() error {
		if source.Version == installer.Latest {
			return nil
		}
		_, err := parseVersion("--version", source.Version)
		return err
	})
	cmd.Flags().StringVar(&source.Version, "version", "", version)
	cmd.Flags().String("olm-namespace", "", "has no effect, since slipway finds OLM in any `namespace`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return c.do(func(out *progress) error {
			cluster, err := c.connect(cmd.Context(), doing)
			if err != nil {
				return err
			}
			i, err := installer.New(cluster, c.timeout, out)
			if err != nil {
				return err
			}
			return run(i)
		})
	}
	return cmd
}

func sourceFlags(cmd *cobra.Command, source *installer.Source) *cobra.Command {
	cmd.Flags().StringVar(&source.Dir, "manifests", "", "a `directory` with OLM's manifests, in place of a download")
	cmd.Flags().StringVar(&source.URL, "releases-url", installer.ReleasesURL, "the `URL` of OLM's releases, or of a mirror")
	cmd.MarkFlagsMutuallyExclusive("manifests", "version")
	cmd.MarkFlagsMutuallyExclusive("manifests", "releases-url")
	return cmd
}

func describeOLM(found olm.Installation) string {
	name := strings.TrimSpace("OLM " + found.Version)
	switch found.Origin {
	case olm.NotInstalled:
		return "OLM is not installed"
	case olm.Simulated:
		return "OLM is built into the sandbox, whose own controllers stand behind the simulated pods in namespace " + found.Namespace
	case olm.Distribution:
		return report.Printable(fmt.Sprintf("%s is installed in namespace %s, and managed by %s", name, found.Namespace, found.Manager))
	}
	return report.Printable(fmt.Sprintf("%s is installed in namespace %s", name, found.Namespace))
}

func newOLMStatusCommand(s streams) *cobra.Command {
	var source installer.Source
	cmd := &cobra.Command{Use: "status", Short: "Describe the cluster's OLM; exit with 3 unless it works", Example: "  slipway olm status || slipway olm install"}
	isJSON := formatFlag(cmd)
	c := &changer{streams: s}
	return c.installerCommand(cmd, "Asking", "fail unless upstream OLM has this `version`", &source, func(i *installer.Installer) error {
		found, err := i.Status(cmd.Context())
		if err != nil {
			return err
		}
		if isJSON() {
			err = s.printJSON(found)
		} else {
			fmt.Fprintln(s.Out, describeOLM(found)+".")
			table := tabwriter.NewWriter(s.Out, 0, 0, 2, ' ', 0)
			for _, c := range found.Components {
				fmt.Fprintf(table, "  %s\t%s\t%s\n", c.Kind, c.Name, report.Printable(c.Status))
			}
			err = table.Flush()
		}
		if _, isBroken := found.Unready(); err == nil && (isBroken || found.Origin == olm.NotInstalled) {
			return exitCode(exitIncomplete)
		}
		return errors.Join(err, installer.CheckVersion(found, source.Version, "leave --version out"))
	})
}

func newOLMInstallCommand(s streams) *cobra.Command {
	var source installer.Source
	cmd := &cobra.Command{
		Use: "install", Short: "Install upstream OLM in a cluster that has none",
		Example: `  slipway olm install --context kind-kind

  # Offline, from crds.yaml and olm.yaml of a release
  slipway olm install --manifests third_party/olm`,
	}
	c := &changer{streams: s}
	adoptFlag(cmd, &c.adopt)
	c.installerCommand(cmd, "Installing OLM in", "the `release`, or latest (default "+installer.Pinned+")", &source, func(i *installer.Installer) error {
		found, changed, err := i.Install(cmd.Context(), source)
		if err == nil && changed {
			fmt.Fprintln(s.Out, describeOLM(found)+".")
		} else if err == nil {
			fmt.Fprintln(s.Out, describeOLM(found)+". There is nothing to install.")
		}
		return err
	})
	return sourceFlags(cmd, &source)
}

func newOLMUninstallCommand(s streams) *cobra.Command {
	var source installer.Source
	var removal installer.Removal
	cmd := &cobra.Command{
		Use: "uninstall", Short: "Remove upstream OLM, with its CRDs and namespaces", Example: "  slipway olm uninstall --context kind-kind",
		Long: `Uninstall deletes OLM and its CRDs. It first lists your CatalogSources, OperatorGroups and Subscriptions, which
would go with them, and asks. A namespace is deleted only if slipway created it and it holds nothing else.`,
	}
	cmd.Flags().BoolVar(&removal.Force, "force", false, "also remove the operators that OLM has installed")
	c := &changer{streams: s}
	c.dryRunFlag(cmd)
	c.yesFlag(cmd)
	c.installerCommand(cmd, "Removing OLM from", "the `release`, if the cluster does not say", &source, func(i *installer.Installer) error {
		removal.DryRun = c.dryRun
		found, changes, err := i.Uninstall(cmd.Context(), source, removal)
		if err == nil && changes == nil {
			fmt.Fprintln(s.Out, describeOLM(found)+". Nothing was removed.")
			return nil
		}
		return c.print(changes, err)
	})
	return sourceFlags(cmd, &source)
}
