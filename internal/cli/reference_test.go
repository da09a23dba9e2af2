package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestTheReferenceIsCurrent(t *testing.T) {
	const page = "../../docs/commands.md"
	var want strings.Builder
	want.WriteString("<!-- Generated from the commands' help by go generate ./internal/cli. -->\n# Commands\n\n" +
		"`slipway COMMAND --help` adds examples. A command also takes the flags of those above it.\n\n```text\n" + exitCodesHelp + "\n```\n")
	var describe func(*cobra.Command)
	describe = func(cmd *cobra.Command) {
		fmt.Fprintf(&want, "\n%s `%s`\n\n%s.\n", "##"+strings.Repeat("#", min(1, strings.Count(cmd.CommandPath(), " ")-1)), strings.TrimSuffix(cmd.UseLine(), " [flags]"), cmd.Short)
		header := "\n| Flag | Meaning |\n|---|---|\n"
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if !f.Hidden {
				want.WriteString(header + flagRow(f))
				header = ""
			}
		})
		for _, child := range cmd.Commands() {
			if !child.Hidden {
				describe(child)
			}
		}
	}
	for _, cmd := range newRootCommand(streams{}).Commands() {
		if !cmd.Hidden {
			describe(cmd)
		}
	}
	testenv.Generated(t, *update, page, []byte(want.String()))
}

func flagRow(f *pflag.Flag) string {
	value, usage := pflag.UnquoteUsage(f)
	name := strings.TrimSpace("--" + f.Name + " " + strings.ToUpper(value))
	if f.Shorthand != "" {
		name = "-" + f.Shorthand + ", " + name
	}
	switch f.DefValue {
	case "", "false", "0", "0s", "[]":
	default:
		usage += " (default `" + f.DefValue + "`)"
	}
	return fmt.Sprintf("| `%s` | %s |\n", strings.ReplaceAll(name, "|", `\|`), strings.NewReplacer("|", `\|`, "<", `\<`, "\n", " ").Replace(usage))
}
