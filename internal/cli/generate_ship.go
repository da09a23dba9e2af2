package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/deploy"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/scaffold"
)

// managerImageFlag returns the manager's image that the user names, or "".
func managerImageFlag(cmd *cobra.Command) *string {
	image := cmd.Flags().String("image", "", "the manager's `image` (default: that of config/, of the last "+project.InstallerFile+", or the Makefile's IMG)")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if _, err := name.ParseReference(*image); err != nil && cmd.Flags().Changed("image") {
			return fmt.Errorf("--image %q is not an image, such as quay.io/acme/operator:v1.0.0", *image)
		}
		return nil
	}
	return image
}

func newGenerateInstallerCommand(s streams) *cobra.Command {
	cmd := &cobra.Command{
		Use: "installer", Short: "Write " + project.InstallerFile + ", the one file that users apply with kubectl", Args: cobra.NoArgs,
		Example: "  slipway generate installer --image quay.io/acme/operator:v1.0.0",
	}
	image := managerImageFlag(cmd)
	check := cmd.Flags().Bool("check", false, "write nothing; print a diff and exit with 1 if the file is out of date")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return s.do(func(out *progress) error {
			p, err := loadCurrent(cmd.Context(), out)
			if err != nil {
				return err
			}
			text, err := deploy.Installer(cmd.Context(), p, *image)
			if err != nil {
				return err
			}
			file := p.Path(project.InstallerFile)
			if saved, _ := os.ReadFile(file); string(saved) == string(text) { // one that is absent differs
				fmt.Fprintf(s.Err, "Up to date: %s.\n", project.InstallerFile)
				return nil
			}
			if *check {
				return checkFiles(s, map[string][]byte{file: text}, "run `slipway generate installer`")
			}
			return writeFiles(s, map[string][]byte{file: text}, false)
		})
	}
	return cmd
}

func newGenerateChartCommand(s streams) *cobra.Command {
	cmd := &cobra.Command{
		Use: "chart", Short: "Write a Helm chart in dist/chart, with kubebuilder's Helm plugin", Args: cobra.NoArgs,
		Long: `Chart turns config/default into a chart, as "kubebuilder edit --plugins=helm/v2-alpha" does. It writes the
templates anew each time. It leaves Chart.yaml alone, and values.yaml too unless you pass --force.`,
		Example: "  slipway generate chart --image quay.io/acme/operator:v1.0.0",
	}
	image := managerImageFlag(cmd)
	force := cmd.Flags().Bool("force", false, "write values.yaml and the helpers again, over your changes")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return s.do(func(out *progress) error {
			p, err := loadCurrent(cmd.Context(), out)
			if err != nil {
				return err
			}
			installer, err := deploy.Installer(cmd.Context(), p, *image)
			if err != nil {
				return err
			}
			written, err := scaffold.Chart(cmd.Context(), p.Dir, installer, *force, out)
			if err == nil && len(written) == 0 {
				fmt.Fprintln(s.Err, "No file needed to change.")
			} else if err == nil {
				fmt.Fprintln(s.Out, strings.Join(written, "\n"))
			}
			return err
		})
	}
	return cmd
}
