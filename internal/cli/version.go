package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/project/codegen"
	"github.com/slipway-dev/slipway/internal/project/scaffold"
	"github.com/slipway-dev/slipway/internal/sandbox/kubebin"
)

func newVersionCommand(s streams) *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the versions of slipway and of what it holds", Args: cobra.NoArgs, Example: "  slipway version",
		Run: func(*cobra.Command, []string) { fmt.Fprint(s.Out, versions()) },
	}
}

// stampedVersion is set in a release archive's program.
var stampedVersion string

func versions() string {
	version := stampedVersion
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = info.Main.Version
	}
	return fmt.Sprintf("slipway %s (%s %s/%s)\nKubernetes %s\nkubebuilder v%s\ncontroller-gen %s\n",
		cmp.Or(version, "(devel)"), runtime.Version(), runtime.GOOS, runtime.GOARCH, kubebin.Version, scaffold.KubebuilderVersion, codegen.Version)
}
