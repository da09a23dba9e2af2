package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/olm/manage"
	"github.com/slipway-dev/slipway/internal/olm/why"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// namespaced makes a command about the operators of one namespace. check, if set, judges its flags. run gets its argument, if it has one.
func (c *changer) namespaced(cmd *cobra.Command, doing string, check func() error, run func(context.Context, *manage.Manager, string) error) *cobra.Command {
	var namespace string
	c.olmFlags(cmd, func() error {
		if namespace != "" && validation.IsDNS1123Label(namespace) != nil {
			return fmt.Errorf("--namespace %q is not the name of a namespace", namespace)
		} else if slices.Contains(cmd.Flags().Args(), "") {
			return errors.New("the argument is empty")
		} else if check != nil {
			return check()
		}
		return nil
	})
	cmd.Flags().StringVarP(&namespace, "namespace", "n", "", "the operator's `namespace` (default: the context's)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return c.do(func(out *progress) error {
			cluster, err := c.connect(cmd.Context(), doing)
			if err != nil {
				return err
			}
			m, err := manage.New(cluster, cmp.Or(namespace, cluster.Namespace()), c.timeout, out)
			if err != nil {
				return err
			}
			return run(cmd.Context(), m, argAt(args, 0, ""))
		})
	}
	return cmd
}

func modeFlag(cmd *cobra.Command, mode *manage.Mode) {
	cmd.Flags().Var(mode, "install-mode", "AllNamespaces, OwnNamespace, SingleNamespace=NAME or MultiNamespace=NAME,NAME (default: that of the namespace's OperatorGroup, else the first that the operator supports)")
}

// printDiagnosis writes the sentence, then the evidence unless all is well, then the fix.
func (s streams) printDiagnosis(d why.Diagnosis) {
	lines := []string{fmt.Sprintf("%s: %s", d.State, d.Message)}
	if d.Cause != "" && d.State != why.Progressing {
		lines[0] += " [" + string(d.Cause) + "]"
	}
	advice := "note: " + d.Fix
	if d.State != why.Installed {
		advice = finding.FixLine(d.Fix)
		lines = append(lines, d.Evidence...)
	}
	if d.Fix != "" && d.State != why.Progressing {
		lines = append(lines, strings.Join(append([]string{advice}, d.Commands...), "\n  "))
	}
	fmt.Fprintln(s.Out, report.Printable(strings.ReplaceAll(strings.Join(lines, "\n"), "\n", "\n    ")))
}

// outcome prints how a wait for an operator has ended, unless that was in an error.
func (s streams) outcome(d why.Diagnosis, err error) error {
	if d.State == why.Installed {
		d.Fix = "" // which is for one who wonders why nothing happens
	}
	if err == nil {
		s.printDiagnosis(d)
	}
	return err
}

func newSubscribeCommand(s streams) *cobra.Command {
	var want manage.Subscription
	var approval string
	cmd := &cobra.Command{
		Use: "subscribe PACKAGE", Short: "Install an operator from a catalog, or change its Subscription",
		Long: `Subscribe finds the package in the catalogs that the namespace sees, creates an OperatorGroup if there is none, and
creates or changes the Subscription. It waits until the operator runs, needs approval, or is stuck.`,
		Example: `  slipway olm subscribe etcd -n operators
  slipway olm subscribe etcd -n db --channel stable --approval Manual --install-mode OwnNamespace

  # Start over after a failed upgrade, keeping the CRDs and their objects
  slipway olm subscribe etcd -n db --reinstall`,
		Args: cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	flags.StringVar(&want.Channel, "channel", "", "the `channel` (default: the package's)")
	flags.StringVar(&approval, "approval", "", "the `kind` of approval: Automatic, which is the default, or Manual")
	flags.StringVar(&want.Source, "source", "", "the `catalog`, as NAME or NAMESPACE/NAME, if several have the package")
	flags.StringVar(&want.StartingCSV, "starting-csv", "", "the `CSV` to install first, in place of the channel's head")
	flags.BoolVar(&want.Reinstall, "reinstall", false, "first delete the package's Subscription and CSVs")
	modeFlag(cmd, &want.Mode)
	c := &changer{streams: s}
	return c.namespaced(cmd, "Subscribing in", func() error {
		for _, kind := range []v1alpha1.Approval{"", v1alpha1.ApprovalAutomatic, v1alpha1.ApprovalManual} {
			if strings.EqualFold(approval, string(kind)) {
				want.Approval = kind
				return nil
			}
		}
		return fmt.Errorf("--approval %q: choose Automatic or Manual", approval)
	}, func(ctx context.Context, m *manage.Manager, pkg string) error {
		want.Package = pkg
		return s.outcome(m.Subscribe(ctx, want))
	})
}

func newApproveCommand(s streams) *cobra.Command {
	c := &changer{streams: s}
	return c.namespaced(&cobra.Command{
		Use: "approve [NAME]", Short: "Approve the InstallPlan that waits, and wait for its operator",
		Long:    "NAME is that of a Subscription, a package, an InstallPlan or a CSV. Each upgrade needs an approval of its own.",
		Example: "  slipway olm approve etcd -n db",
		Args:    cobra.MaximumNArgs(1),
	}, "Approving in", nil, func(ctx context.Context, m *manage.Manager, name string) error {
		return s.outcome(m.Approve(ctx, name))
	})
}

func newWhyCommand(s streams) *cobra.Command {
	cmd := &cobra.Command{
		Use: "why [NAME]", Short: "Say why an install or upgrade is stuck, and how to recover",
		Long: `Why follows a Subscription to its InstallPlan, CSV, Deployments and pods, and changes nothing. NAME is that of a
Subscription, a package, an InstallPlan or a CSV; without it, why explains every operator of the namespace.
Under OLM v1 it follows a ClusterExtension to its catalogs or its pods. NAME is then the extension's or its package's.

It exits with 0 if all is installed, 1 if something is stuck, and 3 if OLM is at work or waits for approval.`,
		Example: "  slipway olm why etcd -n db\n  slipway olm why -n db --format json",
		Args:    cobra.MaximumNArgs(1),
	}
	isJSON := formatFlag(cmd)
	c := &changer{streams: s}
	c.namespaced(cmd, "Asking", nil, func(ctx context.Context, m *manage.Manager, name string) error {
		all, err := m.ExplainAll(ctx, name)
		if err != nil {
			return err
		}
		if isJSON() {
			err = s.printJSON(all)
		} else if len(all) == 0 {
			fmt.Fprintf(s.Err, "Namespace %s has no operators. Name another with -n.\n", m.Namespace)
		}
		code := exitOK
		for _, d := range all {
			if !isJSON() {
				s.printDiagnosis(d)
			}
			if d.State == why.Stuck {
				code = exitFindings
			} else if d.State != why.Installed && code == exitOK {
				code = exitIncomplete
			}
		}
		return cmp.Or[error](err, exitCode(code))
	})
	hide(cmd.Flags(), "timeout") // it does not wait
	return cmd
}
