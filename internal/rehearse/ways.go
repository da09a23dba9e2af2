package rehearse

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// This file chooses the ways of installing to rehearse. Each gets a rehearsal of its own, and their reports are joined.

// chooseWays returns them in the order of the report, and those that the options rule out, with the reason.
func (o *Options) chooseWays(ctx context.Context) (ways []plan.Via, skipped []report.Check) {
	ways = slices.Clone(o.Ways)
	if len(ways) == 0 {
		var isChosen bool
		if ways, isChosen = plan.Ways(o.Options); !isChosen {
			ways, skipped = o.withoutBrokenScaffold(ctx, ways)
			ways = o.withImpliedWays(ways)
		}
	}
	// On a user's cluster, only OLM v0 runs. What OLM v1 would refuse is then known from the files.
	if len(o.OLMVersions) > 0 && !o.shared() {
		ways = slices.Concat(slices.DeleteFunc(ways, plan.Via.HasBundle), o.OLMVersions)
		if len(o.InstallModes) > 0 { // which only v0 has
			ways = append(ways, plan.OLM)
		}
	}
	ways = slices.DeleteFunc(slices.Clone(plan.Vias), func(v plan.Via) bool { return !slices.Contains(ways, v) })

	if slices.ContainsFunc(ways, plan.Via.HasBundle) {
		skipped = nil // an option asks for it, so its fault is reported
	}

	only, reason := ways[0], ""
	switch {
	case o.Deep != nil && (o.Deep.Only != nil || o.Deep.Shard > 1):
		return ways[:1], nil
	case o.Suite != nil && len(o.Ways) == 0:
		return []plan.Via{o.firstWayFor(ways)}, nil
	case o.shared():
		only, reason = plan.OLM, "--kubeconfig rehearses only under OLM"
	case o.Picks != nil:
		reason = "--all-edges follows the edges of OLM"
	case o.Keep:
		reason = "--keep leaves one sandbox up"
	case o.Cover != "":
		reason = "--cover measures one manager"
	case o.Survey:
		reason = "a survey of permissions needs only one"
	default:
		return ways, skipped
	}
	for _, way := range ways {
		if way != only {
			skipped = append(skipped, report.Check{Check: "via " + string(way), Reason: reason})
		}
	}
	return []plan.Via{only}, skipped
}

// withoutBrokenScaffold leaves out OLM if the project ships in another way, and cannot have shipped a bundle.
func (o *Options) withoutBrokenScaffold(ctx context.Context, ways []plan.Via) ([]plan.Via, []report.Check) {
	if len(ways) < 2 || ways[0] != plan.OLM {
		return ways, nil
	}
	faults := plan.BrokenScaffold(ctx, o.Options)
	if len(faults) == 0 {
		return ways, nil
	}
	reason := fmt.Sprintf("the project has no bundle, and %s keeps config/manifests from building (--via olm says why)", finding.Relative(faults[0].Position.File))
	return ways[1:], []report.Check{{Check: "via " + string(plan.OLM), Reason: reason}}
}

// firstWayFor is the one way in which a suite runs by default: the first, unless an option is about the chart.
func (o *Options) firstWayFor(ways []plan.Via) plan.Via {
	if len(o.Values) > 0 || len(o.Set) > 0 {
		return plan.Helm
	}
	return ways[0]
}

// withImpliedWays adds to those that the files show the ways without which an option has no meaning.
func (o *Options) withImpliedWays(ways []plan.Via) []plan.Via {
	var implied []plan.Via
	if len(o.InstallModes) > 0 || len(o.Dependencies) > 0 || len(o.OLMVersions) > 0 || o.Bundle != nil || o.shared() || o.Picks != nil {
		implied = append(implied, plan.OLM)
	}
	if len(o.Values) > 0 || len(o.Set) > 0 {
		implied = append(implied, plan.Helm)
	}
	for _, source := range o.From {
		if way := plan.WayOf(o.Dir, source); way != "" {
			implied = append(implied, way)
		}
	}
	if len(implied) > 0 && plan.IsOnlyKustomization(o.Options) {
		return implied
	}
	return append(ways, implied...)
}

// fileOf names one way's record, in a rehearsal of several.
func fileOf(file string, way plan.Via) string {
	if file == "" {
		return ""
	}
	dir, name := filepath.Split(file)
	return dir + string(way) + "-" + name
}

// podSuffix is the end of a pod's name, behind that of its Deployment.
var podSuffix = regexp.MustCompile(`(<name>)-[a-z0-9]{6,10}-[a-z0-9]{5}\b`)

// sameness returns what two findings of different ways have in common if they tell of one fault: their
// rule, and their message without the names that each way gives to the operator and to itself.
func (r *rehearsal) sameness() func(finding.Finding) string {
	names := []string{"the bundle", "the chart", "the installer"}
	for _, way := range plan.Vias {
		names = append(names, check.InstallerName(way))
	}
	if r.plan.Settings != nil {
		names = append(names, r.plan.Settings.Namespace)
		for _, release := range r.plan.Releases {
			for _, d := range release.Deployments() {
				names = append(names, d.Name, cmp.Or(d.Pod.ServiceAccountName, d.Name))
			}
		}
	}
	slices.SortFunc(names, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, name := range names {
		pairs = append(pairs, name, "<name>")
	}
	replacer := strings.NewReplacer(pairs...)
	return func(f finding.Finding) string {
		return string(f.Rule) + " " + podSuffix.ReplaceAllString(replacer.Replace(f.Message), "$1")
	}
}
