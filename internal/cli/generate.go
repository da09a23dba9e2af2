package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/codegen"
)

func newGenerateCommand(s streams) *cobra.Command {
	command := func(use, short string, part codegen.Part) *cobra.Command {
		var check bool
		cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
			return s.do(func(p *progress) error { return generateFiles(cmd.Context(), s, p, part, check) })
		}}
		cmd.Flags().BoolVar(&check, "check", false, "write nothing; print a diff and exit with 1 if a file is out of date")
		return cmd
	}
	cmd := command("generate", "Write deep copy methods, CRDs, roles and webhook configurations from the Go source", codegen.Everything)
	cmd.Long = `Generate writes what controller-gen ` + codegen.Version + ` would, with the options in the project's Makefile.
It leaves alone a file that is current for the version of controller-gen that wrote it.
It lists the files that changed on stdout, and warns of RBAC markers that have no effect.`
	cmd.Example = `  slipway generate

  # In CI: fail if the committed files are out of date
  slipway generate --check`
	cmd.AddCommand(
		command("code", "Write only the deep copy methods", codegen.Code),
		command("manifests", "Write only the CRDs, roles and webhook configurations", codegen.ManifestsOnly),
		newGenerateKustomizeCommand(s), allowExecFlag(newGenerateBundleCommand(s)),
		allowExecFlag(newGenerateInstallerCommand(s)), allowExecFlag(newGenerateChartCommand(s)))
	return cmd
}

func generateFiles(ctx context.Context, s streams, out *progress, part codegen.Part, check bool) error {
	p, err := project.Load(".")
	if err != nil {
		return err
	}
	result, err := codegen.Generate(ctx, p, part)
	if err != nil {
		return err
	}
	out.Note(result.Warnings...)
	if check {
		err = checkFiles(s, result.Changed, "run `slipway generate`")
	} else if err = result.Write(); err == nil {
		listFiles(s, result.Changed)
	}
	if err != nil {
		return err
	}
	if len(result.Changed) == 0 {
		fmt.Fprintf(s.Err, "Up to date: %d generated files.\n", len(result.Outputs))
	}
	return nil
}

// loadCurrent reads the project, and warns if its generated files are behind its source. It leaves
// alone a project that has its own controller-gen, whose output may differ for other reasons.
func loadCurrent(ctx context.Context, out *progress) (*project.Project, error) {
	p, err := project.Load(".")
	if err != nil || p.Config.Generators.Disabled || codegen.UsesControllerGen(p) {
		return p, err
	}
	if result, err := codegen.Generate(ctx, p, codegen.Everything); err == nil && len(result.Changed) > 0 {
		out.Note(finding.New(finding.Warning, finding.Stale, "this file is behind the Go source").
			At(finding.Position{File: slices.Min(slices.Collect(maps.Keys(result.Changed)))}).WithFix("run `slipway generate`"))
	}
	return p, nil
}
