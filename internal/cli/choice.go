package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/sandbox"
)

// choice is the value of a flag that takes one of a few words.
type choice struct {
	value *string
	// noun stands for the value in help.
	noun  string
	words []string
}

func (c choice) String() string { return *c.value }
func (c choice) Type() string   { return c.noun }

func (c choice) Set(text string) error {
	if !slices.Contains(c.words, text) {
		last := len(c.words) - 1
		return fmt.Errorf("choose %s or %s", strings.Join(c.words[:last], ", "), c.words[last])
	}
	*c.value = text
	return nil
}

func (c choice) add(cmd *cobra.Command, name, short, usage string) {
	cmd.Flags().VarP(c, name, short, usage)
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(c.words, cobra.ShellCompDirectiveNoFileComp))
}

// choiceFlag defines a flag whose default is the first of its words.
func choiceFlag(cmd *cobra.Command, name, short, usage string, words ...string) *string {
	value := words[0]
	choice{&value, "name", words}.add(cmd, name, short, usage+": "+strings.Join(words, ", "))
	return &value
}

// choices is the value of a flag that takes some of a few words, with commas.
type choices struct {
	values *[]string
	words  []string
}

func (c choices) String() string { return strings.Join(*c.values, ",") }
func (c choices) Type() string   { return "names" }

func (c choices) Set(text string) error {
	for word := range strings.SplitSeq(text, ",") {
		var value string
		if err := (choice{value: &value, words: c.words}).Set(strings.TrimSpace(word)); err != nil {
			return err
		}
		*c.values = append(*c.values, value)
	}
	return nil
}

// choicesFlag defines such a flag, which is empty unless it is given.
func choicesFlag(cmd *cobra.Command, name, usage string, words ...string) *[]string {
	var values []string
	cmd.Flags().Var(choices{&values, words}, name, usage+": "+strings.Join(words, ", "))
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
	return &values
}

// formatFlag returns whether the user asked for JSON.
func formatFlag(cmd *cobra.Command) (isJSON func() bool) {
	format := choiceFlag(cmd, "format", "", "the result's `form`", "text", "json")
	return func() bool { return *format == "json" }
}

// isolationFlag leaves isolation empty unless it is given.
func isolationFlag(cmd *cobra.Command, isolation *sandbox.Isolation) {
	words := []string{string(sandbox.Auto), string(sandbox.Namespaces), string(sandbox.None)}
	choice{(*string)(isolation), "kind", words}.add(cmd, "isolation", "", "the sandbox's: namespaces, none, or auto to take namespaces where they work (default auto)")
}

// profileFlag leaves profile empty unless it is given.
func profileFlag(cmd *cobra.Command, profile *sandbox.Profile, fallback string) {
	choice{(*string)(profile), "profile", project.Profiles}.add(cmd, "profile", "", "the kind of cluster: kubernetes, or a simulated openshift (default: "+fallback+")")
}
