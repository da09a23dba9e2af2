package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/target"
)

var isolations = []string{string(sandbox.Auto), string(sandbox.Namespaces), string(sandbox.None)}

type isolationValue sandbox.Isolation

func (v *isolationValue) String() string { return string(*v) }
func (v *isolationValue) Type() string   { return "kind" }

func (v *isolationValue) Set(text string) error {
	if !slices.Contains(isolations, text) {
		return errors.New("choose auto, namespaces or none")
	}
	*v = isolationValue(text)
	return nil
}

func isolationFlag(cmd *cobra.Command, isolation *sandbox.Isolation) {
	cmd.Flags().Var((*isolationValue)(isolation), "isolation", "the sandbox's: namespaces, none, or auto to take namespaces where they work (default auto)")
	_ = cmd.RegisterFlagCompletionFunc("isolation", cobra.FixedCompletions(isolations, cobra.ShellCompDirectiveNoFileComp))
}

func targetFlags(cmd *cobra.Command, choice *target.Choice) {
	cmd.Flags().StringVar(&choice.Kubeconfig, "kubeconfig", "", "the kubeconfig `file` (default: KUBECONFIG, else the default sandbox if it is up, else ~/.kube/config)")
	cmd.Flags().StringVar(&choice.Context, "context", "", "the kubeconfig's `context`")
}

// sdkFlags accepts the flags that every command of operator-sdk has.
func sdkFlags(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.Bool("verbose", false, "")
	flags.StringSlice("plugins", nil, "")
	flags.Lookup("verbose").Hidden, flags.Lookup("plugins").Hidden = true, true
}

func engineFlag(cmd *cobra.Command) {
	choiceFlag(cmd, "image-builder", "b", "has no effect, since slipway needs no container `engine`", "none", "docker", "podman")
}

type choice struct {
	value   string
	choices []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return "name" }

func (c *choice) Set(text string) error {
	if !slices.Contains(c.choices, text) {
		return errors.New("choose " + strings.Join(c.choices, " or "))
	}
	c.value = text
	return nil
}

// choiceFlag defines a flag that takes one of a few words. The first is its default.
func choiceFlag(cmd *cobra.Command, name, short, usage string, choices ...string) *string {
	c := &choice{choices[0], choices}
	cmd.Flags().VarP(c, name, short, usage+": "+strings.Join(choices, ", "))
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
	return &c.value
}

// formatFlag returns whether the user asked for JSON.
func formatFlag(cmd *cobra.Command) (isJSON func() bool) {
	format := choiceFlag(cmd, "format", "", "the result's `form`", "text", "json")
	return func() bool { return *format == "json" }
}

// profileValue is empty until it is set.
type profileValue sandbox.Profile

func (p *profileValue) String() string { return string(*p) }
func (p *profileValue) Type() string   { return "profile" }

func (p *profileValue) Set(value string) error {
	if !slices.Contains(project.Profiles, value) {
		return fmt.Errorf("choose %s", strings.Join(project.Profiles, " or "))
	}
	*p = profileValue(value)
	return nil
}

func profileFlag(cmd *cobra.Command, profile *sandbox.Profile, fallback string) {
	cmd.Flags().Var((*profileValue)(profile), "profile", "the kind of cluster: kubernetes, or a simulated openshift (default: "+fallback+")")
	_ = cmd.RegisterFlagCompletionFunc("profile", cobra.FixedCompletions(project.Profiles, cobra.ShellCompDirectiveNoFileComp))
}
