package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/doctor"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

func newDoctorCommand(s streams) *cobra.Command {
	cmd := &cobra.Command{
		Use: "doctor", Short: "Say what this machine supports, and how to mend what it does not", Args: cobra.NoArgs,
		Long:    "Doctor checks Go, namespaces, the cache and the disk. It exits with 3 if a rehearsal could not run.",
		Example: "  slipway doctor",
	}
	isJSON := formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return s.do(func(*progress) (err error) {
			checks := doctor.Run(cmd.Context())
			if isJSON() {
				err = s.printJSON(checks)
			} else {
				for _, c := range checks {
					fmt.Fprintf(s.Out, "%-8s %-14s %s\n", c.Status, c.Name, report.Printable(c.Message))
					if c.Fix != "" {
						fmt.Fprintf(s.Out, "%-23s %s\n", "", finding.FixLine(c.Fix))
					}
				}
			}
			if err == nil && !doctor.CanRehearse(checks) {
				return exitCode(exitIncomplete)
			}
			return err
		})
	}
	return cmd
}
