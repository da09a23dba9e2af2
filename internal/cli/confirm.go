package cli

import (
	"bufio"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/slipway-dev/slipway/internal/deploy"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// yesFlag is for a command that can delete users' custom resources.
func (c *changer) yesFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "delete custom resources outside a sandbox without asking")
}

// confirm lists the custom resources that a command is about to delete, and asks whether it may.
func (c *changer) confirm(ctx context.Context, lost []deploy.Resource) error {
	fmt.Fprintln(c.Err, "These custom resources would be deleted with their CRDs:")
	for _, resource := range lost {
		fmt.Fprintln(c.Err, " ", report.Printable(resource.String()))
	}
	if c.yes || c.dryRun {
		return nil
	}
	if c.In == nil || !term.IsTerminal(int(c.In.Fd())) {
		return finding.Reject(finding.Ownership, finding.Position{}, "nothing was deleted, since there is no terminal to ask on", "pass --yes to delete them")
	}
	fmt.Fprint(c.Err, "Delete them? [y/N] ")
	answers := make(chan string, 1)
	go func() { // a read cannot be interrupted
		line, _ := bufio.NewReader(c.In).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
		return finding.Reject(finding.Ownership, finding.Position{}, "nothing was deleted", "")
	}
}
