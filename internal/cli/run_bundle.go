package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/olm/manage"
	"github.com/slipway-dev/slipway/internal/olm/why"
)

// emptyIndex is what operator-sdk has for --index-image when there is none.
const emptyIndex = "quay.io/operator-framework/opm"

// registryPodFlags are operator-sdk's for the pod that it runs in place of a catalog image.
var registryPodFlags = []string{"service-account", "ca-secret-name", "decompression-image", "image-pull-policy", "mode"}

func newRunBundleCommand(s streams) *cobra.Command {
	var t manage.Trial
	cmd := &cobra.Command{
		Use: "bundle IMAGE|DIR", Short: "Install a bundle under OLM",
		Long: `Bundle makes a catalog for the bundle, subscribes to it, and waits until the operator runs or cannot.
For a sandbox nothing is pushed. For another cluster, the catalog is pushed below --registry, or else under a new
tag into the repository of the bundle's image.`,
		Example: `  slipway cluster up && slipway run bundle ./bundle
  slipway run bundle quay.io/acme/operator-bundle:v1.0.0 --context staging -n acme --install-mode OwnNamespace`,
	}
	modeFlag(cmd, &t.Mode)
	return trialCommand(s, cmd, "Installing in", &t, (*manage.Manager).Run)
}

func newRunUpgradeCommand(s streams) *cobra.Command {
	return trialCommand(s, &cobra.Command{
		Use: "bundle-upgrade IMAGE|DIR", Short: "Upgrade an installed operator to a bundle",
		Long:    "Bundle-upgrade makes a catalog in which the bundle upgrades what is installed, in the bundle's own channels, and\nmoves the Subscription to it. The catalog is pushed as for `slipway run bundle`.",
		Example: "  slipway run bundle-upgrade quay.io/acme/operator-bundle:v1.1.0 -n acme",
	}, "Upgrading in", &manage.Trial{}, (*manage.Manager).Upgrade)
}

func trialCommand(s streams, cmd *cobra.Command, doing string, t *manage.Trial, run func(*manage.Manager, context.Context, manage.Trial) (why.Diagnosis, error)) *cobra.Command {
	var remote remoteFlags
	flags := cmd.Flags()
	flags.StringVar(&t.Registry, "registry", "", "push the bundle and its catalog below this `prefix`, such as quay.io/acme")
	flags.StringVar(&t.Index, "index-image", "", "a `catalog` with the operators that the bundle depends on")
	flags.StringVar(&t.PullSecret, "pull-secret-name", "", "the `Secret` in the namespace with which OLM pulls the bundle and the catalog")
	flags.StringVar((*string)(&t.SecurityContext), "security-context-config", "", "the catalog pod's `kind` of security context: legacy or restricted (default: as the namespace demands)")
	remote.add(flags)
	acceptStrings(flags, registryPodFlags...)
	sdkFlags(cmd)
	cmd.Args = cobra.ExactArgs(1)
	c := &changer{streams: s}
	return c.namespaced(cmd, doing, func() error {
		if !slices.Contains([]v1alpha1.SecurityConfig{"", v1alpha1.Legacy, v1alpha1.Restricted}, t.SecurityContext) {
			return fmt.Errorf("--security-context-config %q: choose legacy or restricted", t.SecurityContext)
		}
		if t.Registry = strings.TrimSuffix(t.Registry, "/"); t.Registry != "" {
			if _, err := name.NewRepository(t.Registry+"/bundle", name.StrictValidation); err != nil {
				return fmt.Errorf("--registry %q is not a registry with a path, such as quay.io/acme or localhost:5000", t.Registry)
			}
		}
		return nil
	}, func(ctx context.Context, m *manage.Manager, ref string) error {
		for _, name := range registryPodFlags {
			if flags.Changed(name) {
				fmt.Fprintf(s.Err, "--%s has no effect, since OLM runs the catalog's pod itself.\n", name)
			}
		}
		if source, err := bundle.Read(ref); err == nil && t.Registry != "" { // anything else is no directory, or is reported below
			if err := refuseIgnored(source); err != nil {
				return err
			}
		}
		t.Bundle, t.Remote = ref, remote.get()
		if bundle.Repository(t.Index) == emptyIndex {
			t.Index = ""
		}
		d, err := run(m, ctx, *t)
		if err = s.outcome(d, err); err == nil && d.State != why.Installed {
			return exitCode(exitIncomplete)
		}
		return err
	})
}
