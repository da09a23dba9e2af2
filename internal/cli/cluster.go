package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sandbox/kubebin"
	"github.com/slipway-dev/slipway/internal/sandbox/node"
	"github.com/slipway-dev/slipway/internal/sim/certmanager"
)

func newClusterCommand(s streams) *cobra.Command {
	cmd := parent("cluster", "Manage sandboxes that stay up between commands",
		newClusterUpCommand(s), newClusterDownCommand(s), newClusterStatusCommand(s), newClusterListCommand(s), newClusterEnvCommand(s))
	cmd.Example = `  slipway cluster up
  eval "$(slipway cluster env)"
  slipway kubectl get nodes
  slipway cluster down`
	return cmd
}

// named gives a command its --name, and runs work with it.
func named(s streams, cmd *cobra.Command, work func(out *progress, name string) error) *cobra.Command {
	name := cmd.Flags().String("name", sandbox.DefaultName, "the sandbox's `name`")
	_ = cmd.RegisterFlagCompletionFunc("name", func(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
		all, _ := sandbox.List()
		for _, n := range all {
			names = append(names, n.Name)
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	})
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(*cobra.Command, []string) error {
		if err := sandbox.CheckName(*name); err != nil {
			return err
		}
		return s.do(func(out *progress) error {
			err := work(out, *name)
			if errors.Is(err, sandbox.ErrNone) {
				return finding.WithFix(err, "create it with `%s`", clusterCommand("up", *name))
			}
			if conflict, ok := errors.AsType[sandbox.Conflict](err); ok {
				return finding.Reject(finding.Config, finding.Position{}, conflict.Error(), "")
			}
			return err
		})
	}
	return cmd
}

func clusterCommand(verb, name string) string {
	if name == sandbox.DefaultName {
		return "slipway cluster " + verb
	}
	return "slipway cluster " + verb + " --name " + name
}

func newClusterUpCommand(s streams) *cobra.Command {
	var o sandbox.Options
	var merge, withCertManager, online bool
	cmd := &cobra.Command{
		Use: "up", Short: "Create a sandbox, or start one again with its objects",
		Example: `  slipway cluster up

  # A second one, with an older Kubernetes and three nodes
  slipway cluster up --name old --kubernetes v1.35.4 --nodes 3

  # A simulated OpenShift
  slipway cluster up --name openshift --profile openshift`,
		PreRunE: func(cmd *cobra.Command, _ []string) (err error) {
			if cmd.Flags().Changed("nodes") && (o.Nodes < 1 || o.Nodes > node.MaxNodes) {
				return fmt.Errorf("--nodes must be from 1 to %d", node.MaxNodes)
			}
			if cmd.Flags().Changed("kubernetes") {
				o.Kubernetes, err = kubebin.ParseVersion(o.Kubernetes)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Kubernetes, "kubernetes", "", "the `version` of Kubernetes, compiled on first use (default "+kubebin.Version+")")
	flags.IntVar(&o.Nodes, "nodes", 0, "how many simulated nodes to have (default 1, or 3 with --profile openshift)")
	flags.BoolVar(&merge, "merge-kubeconfig", false, "add it to your own kubeconfig too, as the current context")
	flags.BoolVar(&withCertManager, "cert-manager", false, "simulate cert-manager from now on, so that Certificates are issued and injected")
	flags.BoolVar(&online, "online", false, "pull the images that pods ask for, from any registry, until it is stopped")
	flags.BoolVar(&o.SimulateNothing, "simulate-nothing", false, "have a pod wait for an image that is not at hand, until it is stopped")
	isolationFlag(cmd, &o.Isolation)
	profileFlag(cmd, &o.Profile, "kubernetes")
	return named(s, cmd, func(out *progress, name string) error {
		images, err := store.Default()
		if err != nil {
			return err
		}
		o.Store = images.Dir
		if online {
			o.Online = &sandbox.Online{}
		}
		if withCertManager {
			o.With = []string{certmanager.AddOn.Name}
		}
		var box *sandbox.Handle
		state := "is ready"
		if err := out.Do("Starting cluster "+name, func(detail func(string)) (err error) {
			var wasUp bool
			if box, wasUp, err = sandbox.Up(cmd.Context(), name, o, detail); wasUp {
				state = "was up already"
			}
			return err
		}); err != nil {
			return err
		}
		out.Note(box.Limits()...)
		if merge {
			own, err := box.Merge()
			if err != nil {
				return err
			}
			fmt.Fprintf(s.Err, "The current context of %s is now %s.\n", own, box.Context())
		}
		fmt.Fprintf(s.Err, "Cluster %s %s. To use it: eval \"$(%s)\"\n", name, state, clusterCommand("env", name))
		return nil
	})
}

func newClusterDownCommand(s streams) *cobra.Command {
	cmd := &cobra.Command{Use: "down", Short: "Stop a sandbox; it keeps its objects and images", Example: "  slipway cluster down\n  slipway cluster down --delete"}
	deleteIt := cmd.Flags().Bool("delete", false, "delete its objects and images too")
	return named(s, cmd, func(_ *progress, name string) error {
		err := sandbox.Down(cmd.Context(), name, *deleteIt)
		switch {
		case errors.Is(err, sandbox.ErrNone):
			fmt.Fprintf(s.Err, "There is no cluster %s.\n", name)
		case err != nil:
			return err
		case *deleteIt:
			fmt.Fprintf(s.Err, "Cluster %s is deleted.\n", name)
		default:
			fmt.Fprintf(s.Err, "Cluster %s is stopped. `%s` brings it back, with its objects.\n", name, clusterCommand("up", name))
		}
		return nil
	})
}

func newClusterEnvCommand(s streams) *cobra.Command {
	cmd := &cobra.Command{Use: "env", Short: "Print shell commands that export KUBECONFIG and SLIPWAY_REGISTRY", Example: `  eval "$(slipway cluster env)"`}
	return named(s, cmd, func(_ *progress, name string) error {
		n, err := sandbox.Open(name)
		if err != nil {
			return err
		}
		if !n.Running {
			return finding.WithFix(fmt.Errorf("cluster %s is stopped", name),
				"start it with `%s`", clusterCommand("up", name))
		}
		fmt.Fprintf(s.Out, "export KUBECONFIG=%s\nexport SLIPWAY_REGISTRY=%s\n", report.ShellQuote(n.Kubeconfig()), n.Address)
		return nil
	})
}
