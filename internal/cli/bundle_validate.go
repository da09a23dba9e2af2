package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"text/tabwriter"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-dev/slipway/internal/bundle/validate"
	"github.com/slipway-dev/slipway/internal/catalog/artifact"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
)

func newBundleValidateCommand(s streams, remote *remoteFlags) *cobra.Command {
	o := validate.Options{Advice: true}
	var selector, external string
	var list bool
	var output *string
	cmd := &cobra.Command{
		Use: "validate [DIR|IMAGE]", Short: "Check a bundle with upstream's validators and slipway's rules",
		Long: `Validate reports each fault with its file, line and fix. The optional validators of the suite
operatorframework always run, and give warnings; those that --select-optional chooses give errors.`,
		Example: `  slipway bundle validate
  slipway bundle validate quay.io/acme/operator-bundle:v1.2.0 --select-optional suite=operatorframework`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if list {
				return listOptional(s)
			}
			if selector != "" {
				o.Selector, err = labels.Parse(selector)
				if err != nil || !slices.ContainsFunc(validate.Optionals, func(v validate.Optional) bool { return o.Selector.Matches(v.Labels()) }) {
					return fmt.Errorf("--select-optional %q selects no validator: --list-optional shows their labels", selector)
				}
			}
			return s.do(func(out *progress) error {
				findings, err := validateBundle(cmd.Context(), out, remote, args, o, external, out.above(s.Err))
				if err != nil && finding.From(err) == nil {
					return err
				}
				findings = append(findings, finding.From(err)...)
				if *output != "text" {
					return printValidation(s, *output, findings)
				}
				if err = out.judge(findings); err == nil {
					fmt.Fprintln(s.Out, "All validation tests have completed successfully")
				}
				return err
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&selector, "select-optional", "", "a label `selector` for the optional validators whose errors count")
	flags.BoolVar(&list, "list-optional", false, "list the optional validators")
	flags.StringToStringVar(&o.Values, "optional-values", nil, "their `settings`, such as k8s-version=1.33")
	flags.StringVar(&external, "alpha-select-external", "", "validators of your own: `programs`, with colons")
	output = choiceFlag(cmd, "output", "o", "the result's `form`", "text", "json", "json-alpha1")
	engineFlag(cmd)
	return remote.addLocal(cmd)
}

func validateBundle(ctx context.Context, out *progress, remote *remoteFlags, args []string, o validate.Options, external string, stderr io.Writer) ([]finding.Finding, error) {
	source, err := remote.readBundle(ctx, out, args)
	if err != nil {
		return nil, err
	}
	o.Architectures = func(image string) ([]string, error) {
		ref, err := name.ParseReference(image)
		if err != nil {
			return nil, err
		}
		return remote.noting(out).Architectures(ctx, ref)
	}
	findings := validate.Bundle(source, o)
	if _, isImage := artifact.ParseImage(source.Name); isImage && !manifest.Exists(source.Name) || !project.Is(".") && !project.Is(filepath.Dir(source.Name)) {
		findings = finding.ForBundleAlone(findings)
	}
	for _, program := range filepath.SplitList(external) {
		more, failed := validate.External(ctx, program, source, stderr)
		findings, err = append(findings, more...), errors.Join(err, failed)
	}
	return findings, err
}

func listOptional(s streams) error {
	table := tabwriter.NewWriter(s.Out, 0, 4, 4, ' ', 0)
	fmt.Fprintln(table, "NAME\tLABELS\tDESCRIPTION")
	for _, v := range validate.Optionals {
		fmt.Fprintf(table, "%s\t%s\t%s\n", v.Name, v.Labels(), v.Description)
	}
	return table.Flush()
}

// bundleValidation is a verdict in JSON.
type bundleValidation struct {
	Passed   bool              `json:"passed"`
	Findings []finding.Finding `json:"findings"`
}

// printValidation prints findings whole, or in operator-sdk's form.
func printValidation(s streams, form string, findings []finding.Finding) (err error) {
	type sdkOutput struct {
		Type    finding.Severity `json:"type"`
		Message string           `json:"message"`
	}
	passed, outputs := finding.Errors(findings) == nil, []sdkOutput{}
	for i, f := range findings {
		findings[i].Position.File = finding.Relative(f.Position.File)
		outputs = append(outputs, sdkOutput{f.Severity, findings[i].String()})
	}
	if form == "json" {
		err = s.printJSON(bundleValidation{passed, append([]finding.Finding{}, findings...)})
	} else {
		encoder := json.NewEncoder(s.Out)
		encoder.SetIndent("", "    ")
		err = encoder.Encode(struct {
			Passed  bool        `json:"passed"`
			Outputs []sdkOutput `json:"outputs"`
		}{passed, outputs})
	}
	if err == nil && !passed {
		return exitCode(exitFindings)
	}
	return err
}
