package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/finding/explain"
)

func newExplainCommand(s streams) *cobra.Command {
	var isJSON func() bool
	cmd := &cobra.Command{
		Use:   "explain [RULE]",
		Short: "Give the cause, an example and the cure of a finding",
		Example: `  # The rule is in brackets after each finding
  slipway explain selector

  # List the rules
  slipway explain`,
		Args: cobra.MaximumNArgs(1),
		ValidArgsFunction: func(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
			for _, g := range explain.Groups() {
				for _, e := range g.Rules {
					names = append(names, e.Rule)
				}
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 && isJSON() {
				return s.printJSON(explain.Groups())
			} else if len(args) == 0 {
				for _, g := range explain.Groups() {
					fmt.Fprintln(s.Out, g.Title+":")
					for _, e := range g.Rules {
						fmt.Fprintf(s.Out, "  %-18s %s\n", e.Rule, e.Summary)
					}
				}
				return nil
			}
			entry, known := explain.Rule(strings.ToLower(strings.Trim(args[0], "[]")))
			if !known {
				return fmt.Errorf("%q is not a rule: `slipway explain` lists them", args[0])
			} else if isJSON() {
				return s.printJSON(entry)
			}
			fmt.Fprint(s.Out, entry)
			return nil
		},
	}
	isJSON = formatFlag(cmd)
	return cmd
}
