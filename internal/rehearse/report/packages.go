package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
)

// This file words the check of a community repository, which is a matrix with a run for each package.

// UnitPackage is the Unit of such a matrix.
const UnitPackage = "package"

// Checked counts what was looked at in a package. Ran counts the edges that were taken through OLM.
type Checked struct {
	Bundles int `json:"bundles"`
	Edges   int `json:"edges"`
	Ran     int `json:"ran"`
}

func (c Checked) String() string {
	return plural(c.Bundles, "bundle") + " and " + plural(c.Edges, "upgrade")
}

// packagesText has the warnings, then the errors, and then the totals.
func (m *Matrix) packagesText() string {
	var out strings.Builder
	counts := map[finding.Severity]int{}
	for _, severity := range []finding.Severity{finding.Info, finding.Warning, finding.Error} {
		for _, run := range m.Runs {
			for _, f := range run.Findings {
				if f.Severity != severity {
					continue
				}
				if counts[severity]++; severity != finding.Info { // which is what the baseline accepts
					writeFinding(&out, f)
				}
			}
		}
	}
	var total Checked
	var hasRun bool
	simulated := 0
	for _, run := range m.Runs {
		if c := run.Checked; c != nil {
			total = Checked{total.Bundles + c.Bundles, total.Edges + c.Edges, total.Ran + c.Ran}
		}
		if run.Verdict == Incomplete {
			fmt.Fprintf(&out, "incomplete: %s: %s\n", run.Name, run.Reason)
		}
		hasRun, simulated = hasRun || !run.Static, simulated+len(run.Simulated)
	}
	fmt.Fprintf(&out, "checked the files of %s: %s, %s", total, plural(counts[finding.Error], "error"), plural(counts[finding.Warning], "warning"))
	if n := counts[finding.Info]; n > 0 {
		fmt.Fprintf(&out, ", and %d that the baseline accepts", n)
	}
	switch {
	case !hasRun:
		out.WriteString("; nothing was run\n")
	case simulated > 0:
		fmt.Fprintf(&out, "\ntook %s through OLM; %s simulated (Ready, but no process ran)\n", plural(total.Ran, "upgrade"), plural(simulated, "image"))
	default:
		fmt.Fprintf(&out, "\ntook %s through OLM\n", plural(total.Ran, "upgrade"))
	}
	return out.String()
}

// OperatorCheck is skipped where there is no image for the manager.
const OperatorCheck = "operator"

// UpgradedWithoutManager reports whether the installer's side of an upgrade has passed, and only the manager was not tried.
func (r *Report) UpgradedWithoutManager() bool {
	has := func(name string, status Status) bool {
		return slices.ContainsFunc(r.Stages, func(s Stage) bool { return s.Status == status && (name == "" || s.Name == name) })
	}
	lacksManager := slices.ContainsFunc(r.Skipped, func(c Check) bool { return c.Check == OperatorCheck })
	return r.Verdict == Incomplete && lacksManager && has(StageUpgrade, Passed) && !has("", Failed)
}
