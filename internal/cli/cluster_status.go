package cli

import (
	"errors"
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/sandbox"
)

// clusterStatus is a sandbox in JSON. The addresses are empty unless it is running.
type clusterStatus struct {
	Name       string            `json:"name"`
	Status     string            `json:"status"`
	Kubernetes string            `json:"kubernetes"`
	Nodes      int               `json:"nodes"`
	Isolation  sandbox.Isolation `json:"isolation"`
	Profile    sandbox.Profile   `json:"profile"`
	Server     string            `json:"server"`
	Registry   string            `json:"registry"`
	Kubeconfig string            `json:"kubeconfig"`
}

func statusOf(n sandbox.Named) clusterStatus {
	status := clusterStatus{Name: n.Name, Status: "stopped", Kubernetes: n.Kubernetes, Nodes: n.Nodes, Isolation: n.Isolation, Profile: n.Profile}
	if n.Running {
		status.Status, status.Server, status.Registry, status.Kubeconfig = "running", n.Config().Host, n.Address, n.Kubeconfig()
	}
	return status
}

func newClusterStatusCommand(s streams) *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Describe a sandbox; exit with 3 unless it is running", Example: "  slipway cluster status --format json"}
	isJSON := formatFlag(cmd)
	return named(s, cmd, func(_ *progress, name string) error {
		n, err := sandbox.Open(name)
		if err != nil {
			return err
		}
		if c := statusOf(n); isJSON() {
			err = s.printJSON(c)
		} else {
			fmt.Fprintf(s.Out, "name:       %s\nstatus:     %s\nkubernetes: %s\nnodes:      %d (simulated)\nisolation:  %s\nprofile:    %s\n", c.Name, c.Status, c.Kubernetes, c.Nodes, c.Isolation, c.Profile)
			if n.Running {
				fmt.Fprintf(s.Out, "server:     %s\nregistry:   %s\nkubeconfig: %s\n", c.Server, c.Registry, c.Kubeconfig)
			}
		}
		if err == nil && !n.Running {
			return exitCode(exitIncomplete)
		}
		return err
	})
}

func newClusterListCommand(s streams) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the sandboxes", Args: cobra.NoArgs, Example: "  slipway cluster list"}
	isJSON := formatFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		return s.do(func(*progress) error {
			all, damaged := sandbox.List()
			statuses := []clusterStatus{}
			for _, n := range all {
				statuses = append(statuses, statusOf(n))
			}
			if isJSON() {
				return errors.Join(s.printJSON(statuses), damaged)
			}
			table := tabwriter.NewWriter(s.Out, 0, 0, 2, ' ', 0)
			if len(all) == 0 {
				fmt.Fprintln(s.Err, "There are no clusters. `slipway cluster up` creates one.")
			} else if terminalOf(s.Out) != nil {
				fmt.Fprintln(table, "NAME\tSTATUS\tKUBERNETES\tNODES\tISOLATION")
			}
			for _, c := range statuses {
				fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\n", c.Name, c.Status, c.Kubernetes, c.Nodes, c.Isolation)
			}
			return errors.Join(table.Flush(), damaged)
		})
	}
	return cmd
}
