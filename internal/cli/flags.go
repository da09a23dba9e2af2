package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/image/store"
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

// checkPushable keeps a bare name from being sent to Docker Hub's own library.
func checkPushable(ref name.Tag) error {
	if ref.RegistryStr() == name.DefaultRegistry && ref.RepositoryStr() == "library/"+path.Base(ref.RepositoryStr()) {
		return fmt.Errorf("%s names no registry to push to: write registry/repository:tag", ref)
	}
	return nil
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

// formatFlag returns whether the user asked for JSON.
func formatFlag(cmd *cobra.Command) (isJSON func() bool) {
	format := cmd.Flags().String("format", "text", "the result's `form`: text or json")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *format != "text" && *format != "json" {
			return fmt.Errorf("--format %q is not known: choose text or json", *format)
		}
		return nil
	}
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
	return func() bool { return *format == "json" }
}

func (s streams) printJSON(value any) error {
	encoder := json.NewEncoder(s.Out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
