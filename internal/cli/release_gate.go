package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/rehearse"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/release"
)

// gateFlags are about the rehearsals that stand before a change to what is published.
type gateFlags struct {
	options     rehearse.Options
	forms       reportFlags
	isSkipped   bool
	failOn      *string
	olmVersions func() []plan.Via
	// printsReport is set if the user has asked for the report on stdout.
	printsReport bool
}

func (g *gateFlags) add(cmd *cobra.Command) {
	flags, o := cmd.Flags(), &g.options
	flags.BoolVar(&g.isSkipped, "skip-rehearsal", false, "go on without a rehearsal")
	flags.StringArrayVar(&o.Dependencies, "dependency", nil, "for the rehearsal, a bundle or catalog that is a `source` of operators which this one depends on")
	flags.DurationVar(&o.Timeout, "timeout", rehearse.DefaultTimeout, "the most time for each rehearsal's stages in the cluster")
	flags.BoolVar(&o.Online, "online", false, "in the rehearsal, pull the images that pods ask for")
	flags.StringArrayVar(&o.Archives, "image-archive", nil, "a tar `file` with an image that should really run in the rehearsal; may be repeated")
	g.failOn = choiceFlag(cmd, "fail-on", "", "the least `severity` that fails the rehearsal", "error", "warning")
	g.olmVersions = olmFlag(cmd)
	isolationFlag(cmd, &o.Isolation)
	g.forms.add(cmd)
	flags.Lookup("format").Usage = "print the rehearsals' report on stdout, in this `form`: text, json, junit or sarif"
}

func (g *gateFlags) check(cmd *cobra.Command) error {
	o := &g.options
	o.OLMVersions, o.FailOnWarning, o.LookUpImages = g.olmVersions(), *g.failOn == "warning", o.Online
	g.printsReport = cmd.Flags().Changed("format")
	if g.isSkipped && (g.printsReport || g.forms.page != "") {
		return errors.New("--skip-rehearsal leaves no report, so it does not go with --format or --html")
	}
	return cmp.Or(checkTimeout(o.Timeout), g.forms.check(cmd))
}

// listing returns the streams for what has been pushed and written, which gives way to a report.
func (g *gateFlags) listing(s streams) streams {
	if g.printsReport {
		s.Out = s.Err
	}
	return s
}

// show returns a function that prints each rehearsal as it ends.
func (g *gateFlags) show(s streams, out *progress) func(*report.Report) {
	return func(r *report.Report) { _ = r.WriteText(out.above(s.Err)) } // stderr may be closed
}

// judge writes the report, and returns an error unless it is a pass.
func (g *gateFlags) judge(s streams, result *report.Matrix) error {
	if !g.printsReport {
		s.Out = io.Discard
	}
	if err := g.forms.write(s, result, result.Verdict); !errors.Is(err, exitCode(exitOK)) {
		fmt.Fprintln(s.Err, "Nothing was pushed or written.")
		return err
	}
	return nil
}

func (g *gateFlags) rehearseUpgrades(ctx context.Context, s streams, out *progress, upgrades []release.Upgrade, remote store.Remote) error {
	if g.isSkipped {
		for _, u := range upgrades {
			out.Note(finding.New(finding.Warning, finding.Release, "the upgrade from %s to %s was not rehearsed", u.From.Name, u.To.Name))
		}
		return nil
	}
	o := g.options
	o.Dir, o.Remote, o.Progress = ".", remote, out
	result, err := release.RehearseUpgrades(ctx, upgrades, o, g.show(s, out))
	if err != nil {
		return err
	}
	return g.judge(s, result)
}
