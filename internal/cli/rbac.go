package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/kubeapi/permission"
	"github.com/slipway-dev/slipway/internal/rehearse"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// rbacResult is what `slipway rbac` prints. docs/rbac.md describes it.
type rbacResult struct {
	// Complete is set if the rehearsal passed, and so the lists are of every stage.
	Complete bool                `json:"complete"`
	Missing  []permission.Marker `json:"missing"`
	Unused   []permission.Marker `json:"unused"`
	// Written is the file that --write added markers to.
	Written string `json:"written"`
}

func newRBACCommand(s streams) *cobra.Command {
	options := rehearse.Options{Options: plan.Options{Dir: "."}, Survey: true}
	var write bool
	var isJSON func() bool
	var suite func([]string) error
	cmd := &cobra.Command{
		Use:   "rbac [DIR] [-- COMMAND...]",
		Short: "Compare the permissions that an operator has with those that it uses",
		Long: `Rbac rehearses the operator in DIR and denies it nothing, so that one run shows every
permission that it lacks. It prints those, and the ones that it never used, as markers.

It never removes a marker: a rehearsal does not reach every path.
A missing permission counts as an error, unless --write adds it.

` + exitCodesHelp,
		Example: `  slipway rbac

  # Add the missing markers, and bring the role up to date
  slipway rbac --write && slipway generate

  # Count what your own tests reach, in place of the samples
  slipway rbac -- go test -tags e2e ./test/e2e/`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := suite(args); err != nil {
				return err
			}
			if options.Suite != nil {
				options.Suite.OnlyStderr = true
			}
			if err := checkRehearseFlags(cmd.Flags(), &options); err != nil {
				return err
			}
			options.Remote = registries()
			options.Builder.Base = options.Remote.Base
			progress := newProgress(s.Err)
			options.Progress = progress
			rehearsal := rehearse.Run(cmd.Context(), options)
			progress.stop()
			return progress.explain(s.reportPermissions(rehearsal, write, isJSON()))
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&write, "write", false, "add the manager's missing markers to the Go source")
	stageFlags(cmd, &options)
	suite = suiteFlags(cmd, &options)
	isJSON = formatFlag(cmd)
	return cmd
}

func (s streams) reportPermissions(rehearsal *report.Report, write, asJSON bool) error {
	p := rehearsal.Details.Permissions
	result := rbacResult{Complete: rehearsal.Verdict == report.Pass, Missing: permission.Markers(p.Missing), Unused: []permission.Marker{}}
	code := verdictCodes[rehearsal.Verdict]
	if result.Complete {
		result.Unused = permission.Markers(permission.Unused(p.Granted, p.Used))
	} else if err := rehearsal.WriteText(s.Err); err != nil {
		return err
	}
	var added []permission.Marker
	for _, m := range result.Missing {
		if write && m.Account == p.Manager && p.Markers.File != "" {
			added = append(added, m)
		} else {
			code = exitFindings
		}
	}
	if len(added) > 0 {
		if err := permission.Insert(p.Markers, added); err != nil {
			return err
		}
		result.Written = finding.Relative(p.Markers.File)
		fmt.Fprintf(s.Err, "Added the markers to %s. Run `slipway generate`, and `slipway generate bundle` if a bundle is committed.\n", result.Written)
	}
	if write && len(added) < len(result.Missing) {
		fmt.Fprintln(s.Err, "Add the permissions that were not written to the roles in config/rbac: markers are only for the manager of a project that has some.")
	}
	if asJSON {
		if err := s.printJSON(result); err != nil {
			return err
		}
		return code
	}
	s.printMarkers("Missing from", result.Missing)
	s.printMarkers("Not used in this rehearsal by", result.Unused)
	if len(result.Unused) > 0 && len(rehearsal.Simulated) > 0 {
		fmt.Fprintf(s.Out, "These were simulated, so what they need counts as not used: %s.\n", report.Printable(strings.Join(rehearsal.Simulated, ", ")))
	}
	if !result.Complete {
		fmt.Fprintln(s.Out, "The rehearsal did not pass, so more may be missing, and nothing is listed as unused.")
	} else if len(result.Missing) == 0 {
		fmt.Fprintln(s.Out, "No permission is missing.")
	}
	return code
}

func (s streams) printMarkers(title string, markers []permission.Marker) {
	for i, m := range markers {
		if i == 0 || m.Account != markers[i-1].Account {
			fmt.Fprintf(s.Out, "%s ServiceAccount %s:\n", title, report.Printable(m.Account))
		}
		fmt.Fprintln(s.Out, "  "+report.Printable(m.String()))
	}
}
