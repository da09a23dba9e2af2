package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
)

// WriteText writes the report for a person, with the gravest findings and the verdict last,
// where a terminal leaves them in view.
func (r *Report) WriteText(w io.Writer) error {
	_, err := io.WriteString(w, r.text())
	return err
}

func (r *Report) text() string {
	var out strings.Builder
	for _, severity := range []finding.Severity{finding.Info, finding.Warning, finding.Error} {
		for _, f := range r.Findings {
			if f.Severity == severity {
				writeFinding(&out, f)
				if ways := r.waysOf(f); ways != "" && severity != finding.Info {
					fmt.Fprintln(&out, "    via: "+ways)
				}
			}
		}
		if severity == finding.Info {
			r.writeSources(&out)
			r.writeSamples(&out)
			r.writeCoverage(&out)
		}
	}
	r.writeOLMv1(&out)
	if r.Suggestion != nil {
		fmt.Fprintf(&out, "\n%s\n", cmp.Or(*r.Suggestion, "No setting is known that would take this rehearsal further.\n"))
	}
	if r.Kept != nil {
		fmt.Fprintf(&out, "The sandbox is still up.\n    use it:  export KUBECONFIG=%s\n    stop it: kill %d\n", ShellQuote(r.Kept.Kubeconfig), r.Kept.PID)
	}
	for _, line := range slices.Concat(r.basis(), r.Deep.lines(), r.wayLines()) {
		fmt.Fprintln(&out, line)
	}
	if r.Next != "" {
		fmt.Fprintln(&out, "to get further:", r.Next)
	}
	fmt.Fprintln(&out, r.summary())
	return Printable(out.String())
}

// Text is a finding as a person reads it.
func Text(f finding.Finding) string {
	var out strings.Builder
	writeFinding(&out, f)
	return Printable(out.String())
}

func writeFinding(out io.Writer, f finding.Finding) {
	fmt.Fprintln(out, strings.ReplaceAll(f.String(), "\n", "\n    "))
	for line := range strings.Lines(f.Evidence) {
		fmt.Fprintln(out, "    "+strings.TrimSuffix(line, "\n"))
	}
	if f.Accepted != "" {
		fmt.Fprintln(out, "    accepted: "+f.Accepted)
	} else if f.Fix != "" {
		fmt.Fprintln(out, "    "+finding.FixLine(f.Fix))
	}
}

// writeSources says which of a project's files each release was taken from.
func (r *Report) writeSources(out io.Writer) {
	for i, way := range r.Ways {
		if way.Via != "olm-v1" || i == 0 { // which has the bundles of OLM v0
			way.writeSources(out)
		}
	}
}

func (w Way) writeSources(out io.Writer) {
	for i, release := range w.Releases {
		switch {
		case w.SameSource && i == 0:
		case release.Chart != "":
			fmt.Fprintf(out, "manifests of v%s: the chart in %s\n", release.Version, release.Chart)
		case release.Bundle != "":
			fmt.Fprintf(out, "manifests of v%s: the bundle in %s\n", release.Version, release.Bundle)
		case release.Kustomization != "":
			fmt.Fprintf(out, "manifests of v%s: made from the kustomization in %s\n", release.Version, release.Kustomization)
		case release.Manifests != "":
			fmt.Fprintf(out, "manifests of v%s: %s\n", release.Version, release.Manifests)
		}
	}
}

func (r *Report) writeSamples(out io.Writer) {
	var lines []string
	stages := map[string][]string{}
	for _, s := range r.Samples {
		line := fmt.Sprintf("sample: %s %s (%s) is %s", s.Kind, s.Name, s.APIVersion, s.Outcome)
		if stages[line] == nil {
			lines = append(lines, line)
		}
		if !slices.Contains(stages[line], s.Stage) {
			stages[line] = append(stages[line], s.Stage)
		}
	}
	for _, line := range lines {
		fmt.Fprintf(out, "%s in %s\n", line, strings.Join(stages[line], ", "))
	}
	if len(r.Simulated) > 0 {
		fmt.Fprintf(out, "simulated (Ready, but no process ran): %s\n", strings.Join(r.Simulated, ", "))
	}
}

// writeCoverage says in which install modes the release was tried, and what was not checked.
func (r *Report) writeCoverage(out io.Writer) {
	var modes []string
	statuses := map[string]Status{}
	for _, s := range r.Stages {
		if s.InstallMode != "" && statuses[s.InstallMode] == "" {
			modes = append(modes, s.InstallMode)
		}
		statuses[s.InstallMode] = s.Status // of its last stage
	}
	for i, mode := range modes {
		if statuses[mode] != Passed {
			modes[i] += " (" + string(statuses[mode]) + ")"
		}
	}
	if len(modes) > 0 {
		fmt.Fprintln(out, "install modes:", strings.Join(modes, ", "))
	}
	for _, line := range r.reach() {
		fmt.Fprintln(out, line)
	}
	for _, c := range r.Skipped {
		fmt.Fprintf(out, "skipped: %s: %s\n", c.Check, c.Reason)
	}
}

// reach says how much of the operator's code was tried.
func (r *Report) reach() (lines []string) {
	var active, idle []string
	for _, c := range r.Controllers {
		if c.Reconciles > 0 {
			active = append(active, c.Name)
		} else {
			idle = append(idle, c.Name)
		}
	}
	if len(active) > 0 {
		lines = append(lines, "controllers that reconciled: "+strings.Join(active, ", "))
	}
	if len(idle) > 0 {
		lines = append(lines, "controllers that never reconciled: "+strings.Join(idle, ", "))
	}
	if c := r.Coverage; c != nil {
		lines = append(lines, fmt.Sprintf("coverage: %.1f%% of %s, in %s", 100*float64(c.Covered)/float64(max(1, c.Statements)), plural(c.Statements, "statement"), c.Profile))
	}
	return lines
}

func (r *Report) writeOLMv1(out io.Writer) {
	install := map[Status]string{Passed: "would install this bundle", Failed: "would refuse this bundle"}[r.OLMv1.Install]
	upgrade := map[Status]string{
		Passed: "would allow the upgrade of its CRDs", Failed: "would refuse the upgrade of its CRDs", Skipped: "no earlier release to compare its CRDs with",
	}[r.OLMv1.Upgrade]
	hasRun := slices.ContainsFunc(r.Ways, func(w Way) bool { return w.Via == "olm-v1" }) && !r.Static
	if install != "" && !hasRun {
		fmt.Fprintf(out, "OLM v1: %s; %s\n", install, upgrade)
	}
}

func (r *Report) subject() string {
	var versions []string
	for _, release := range r.Releases {
		versions = append(versions, "v"+release.Version)
	}
	subject := strings.TrimSpace(r.Package + " " + strings.Join(versions, " → "))
	if r.SameSource {
		subject += " (same source)"
	}
	return subject
}

func (r *Report) summary() string {
	parts := []string{strings.ToUpper(string(r.Verdict)), r.subject()}
	switch {
	case r.Verdict == Pass && r.Checked != nil:
		parts = append(parts, "found no error in "+r.Checked.String())
	case r.Verdict == Pass && r.Static:
		parts = append(parts, "the files show no error, and nothing was run")
	case r.Verdict == Pass && r.isShard() && r.Deep.Shard > 1:
		parts = append(parts, fmt.Sprintf("shard %d of %d of the deep trials shows no fault", r.Deep.Shard, r.Deep.Shards))
	case r.Verdict == Pass && r.Deep != nil && !slices.ContainsFunc(r.Stages, func(s Stage) bool { return s.Name == StageInstall }):
		parts = append(parts, "the trial shows no fault")
	case r.Verdict == Pass && r.Suite != nil:
		parts[1] += " passes its tests" + r.through()
	case r.Verdict == Pass:
		parts[1] += " installs, upgrades and uninstalls" + r.through()
	case r.Verdict == Incomplete:
		parts = append(parts, r.Reason)
	case r.count(finding.Error) == 0:
		parts = append(parts, "--fail-on warning is set")
	default:
		parts = append(parts, plural(r.count(finding.Error), "error"))
	}
	line := strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ": ")
	if n := r.count(finding.Warning); n > 0 && !strings.Contains(line, "\n") {
		line += ", " + plural(n, "warning")
	}
	return line
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
