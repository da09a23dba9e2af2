package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/blang/semver/v4"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sandbox/registry"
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

func parseTag(what, text string) (name.Tag, error) {
	ref, err := name.NewTag(text)
	if err != nil {
		return ref, fmt.Errorf("%s %q is not an image reference: write registry/repository:tag, in lower case", what, text)
	}
	return ref, nil
}

// registries knows the user's logins, and those of the sandboxes that are up.
func registries() store.Remote {
	logins := map[string]authn.Basic{}
	all, _ := sandbox.List() // `slipway cluster list` reports a damaged one
	for _, n := range all {
		if n.Running {
			login := authn.Basic{Username: registry.User, Password: n.Password}
			logins[n.Address], logins[fmt.Sprint("localhost:", n.RegistryPort)] = login, login
		}
	}
	return store.Remote{Logins: logins}
}

// remoteFlags say how to reach registries, in opm's words.
type remoteFlags struct{ pull, useHTTP, skipTLSVerify, skipTLS bool }

func (r *remoteFlags) add(flags *pflag.FlagSet) {
	flags.BoolVar(&r.pull, "pull", false, "read images from their registries, even those that the local store has")
	flags.BoolVar(&r.useHTTP, "use-http", false, "allow registries with no TLS")
	flags.BoolVar(&r.skipTLSVerify, "skip-tls-verify", false, "do not verify the certificates of registries")
	flags.BoolVar(&r.skipTLS, "skip-tls", false, "an older way to give both")
	flags.Lookup("skip-tls").Hidden = true
}

func (r *remoteFlags) get() store.Remote {
	remote := registries()
	remote.Pull, remote.UseHTTP, remote.SkipTLSVerify = r.pull, r.useHTTP || r.skipTLS, r.skipTLSVerify || r.skipTLS
	return remote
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

// parseVersion returns nil for a flag that is not given.
func parseVersion(flag, text string) (*semver.Version, error) {
	if text == "" {
		return nil, nil
	}
	version, err := project.ParseVersion(text)
	if err != nil {
		return nil, fmt.Errorf("%s %q is not a semantic version, such as 1.2.0", flag, text)
	}
	return &version, nil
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

func (s streams) printYAML(value any) error {
	text, err := yaml.Marshal(value)
	if err == nil {
		_, err = fmt.Fprintf(s.Out, "%s\n", text)
	}
	return err
}

func (s streams) printJSON(value any) error {
	encoder := json.NewEncoder(s.Out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// refuseEmpty keeps an unset variable in a script from quietly choosing a default, such as another cluster.
func refuseEmpty(flags *pflag.FlagSet, names ...string) error {
	for _, name := range names {
		if flags.Changed(name) && flags.Lookup(name).Value.String() == "" {
			return fmt.Errorf("--%s is empty: give it a value, or leave it out", name)
		}
	}
	return nil
}

// refuseDirectory checks a file to write before the work, and not after it.
func refuseDirectory(flag, path, example string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return fmt.Errorf("--%s %s is a directory: name a file, such as %s", flag, path, example)
	}
	return nil
}

func checkTimeout(timeout time.Duration) error {
	if timeout <= 0 {
		return errors.New("--timeout must be positive, such as 5m")
	}
	return nil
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
