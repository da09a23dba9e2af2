package rehearse

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/slipway-dev/slipway/internal/bundle/static"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/rehearse/verdict"
	"github.com/slipway-dev/slipway/internal/sandbox/node"
)

// readProject plans the releases, and settles all that can be known before a cluster starts.
func (r *rehearsal) readProject(ctx context.Context, _ func(string)) error {
	run := "slipway-" + rand.String(8)
	if r.shared() {
		r.Destination = plan.Destination{Prefix: r.Registry, Tag: run + "-"}
	}
	if err := r.plan.Load(ctx, r.Options.Options); err != nil {
		return unbuildable(err)
	}
	r.listReleases()
	if r.plan.Via.HasBundle() && !r.OnlyNamed {
		r.judgeForOLMv1()
	}
	newest := r.plan.Newest()
	stale, err := newest.CompareWithConfig(ctx)
	if err != nil {
		return err
	}
	if err := r.readSettings(ctx); err != nil {
		return unbuildable(err)
	}
	if !r.OnlyNamed { // the verdict of a suite, or of one trial, is about what that reaches
		r.foreseen = check.Foresee(r.plan, newest)
		if r.plan.Via.HasBundle() {
			r.foreseen = append(r.foreseen, newest.Validate()...)
		}
	}
	verdict.DescribeReleases(r.report, r.plan)
	if r.Survey && newest.HasSource() {
		r.report.Details.Permissions.Markers = newest.Project.FindInSource("+kubebuilder:rbac:groups")
	}
	if r.Cover != "" {
		newest.Cover(node.KeptVolume)
	}
	if r.shared() {
		r.plan.Share(run)
	} else if !r.Static {
		if err := r.chooseSupplies(); err != nil {
			return err
		}
	}
	r.report.Add(report.StageProject, slices.Concat(r.plan.Notes, stale)...)
	if r.Static {
		return nil
	}
	if why := static.Of(newest.Bundle, newest.String()).NeedsOldKubernetes(); why != "" && !r.shared() {
		return check.Blocked(finding.Finding{Message: "no sandbox can install the bundle: " + why, Fix: "check its files with --static, or name such a cluster with --kubeconfig"})
	}
	if err := r.checkManagers(); err != nil {
		return err
	}
	return r.checkDependencies()
}

func (r *rehearsal) listReleases() {
	r.report.Package, r.report.SameSource = r.plan.Newest().Bundle.Package(), r.plan.SameSource
	for _, release := range r.plan.Releases {
		entry := report.Release{Version: release.Version.String(), Source: release.Source}
		switch path, isBundle := release.Origin(); {
		case path == "":
		case release.Chart != nil:
			entry.Chart = r.plan.Describe(path)
		case isBundle:
			entry.Bundle = r.plan.Describe(path)
		case manifest.HasExtension(path):
			entry.Manifests = r.plan.Describe(path)
		default:
			entry.Kustomization = r.plan.Describe(path)
		}
		r.report.Releases = append(r.report.Releases, entry)
	}
}

// readSettings reads the project's, and leaves out what the options rule out.
func (r *rehearsal) readSettings(ctx context.Context) error {
	if err := r.plan.ReadSettings(ctx, r.InstallModes, !r.shared()); err != nil {
		return err
	}
	settings := r.plan.Settings
	if r.Suite != nil {
		settings.Suite, settings.Modes = r.Suite.Command, settings.Modes[:1]
		// What is said of the samples does not apply, since none is created.
		r.plan.Notes = slices.DeleteFunc(r.plan.Notes, func(f finding.Finding) bool { return f.Rule == finding.Sample })
		return nil
	}
	if r.series != nil {
		settings.OnlyUpgrade, settings.Modes = true, settings.Modes[:1]
	}
	if r.Deep != nil && r.Deep.Only != nil {
		settings.OnlyDeep, settings.DeepLanes, settings.Modes = true, 1, settings.Modes[:1]
		return nil
	} else if r.Deep != nil {
		settings.DeepLanes = r.mostLanes()
	}
	if r.Deep != nil && r.Deep.Shard > 1 { // the first has the usual stages
		settings.OnlyDeep, settings.Modes = true, settings.Modes[:1]
		return nil
	}
	assertions, err := r.plan.ReadAssertions(ctx, !r.Static && !r.Survey)
	if !r.Survey {
		settings.Assertions = assertions
	}
	if r.Keep && r.plan.Via == plan.Helm {
		settings.EndsWithFreshInstall = true
		r.report.Skipped = append(r.report.Skipped, report.Check{Check: report.StageRollback, Reason: "--keep leaves the fresh install in place, so it rules out the trials after that"})
	}
	if r.Keep && len(settings.Modes) > 1 {
		reason := "--keep leaves the fresh install in place, so it rules out " + strings.Join(settings.Modes[1:], ", ")
		r.report.Skipped = append(r.report.Skipped, report.Check{Check: report.StageInstallMode, Reason: reason})
		settings.Modes = settings.Modes[:1]
	}
	return err
}

// checkManagers returns an obstacle if the image that is built for a release would run in none of its containers.
func (r *rehearsal) checkManagers() error {
	for _, rel := range slices.Backward(r.plan.Releases) {
		containers := rel.ManagerContainers()
		if len(containers) == 0 && (rel.HasSource() || r.plan.Newest().HasSource()) {
			return check.Blocked(finding.New(finding.Warning, finding.Simulated, "no container of %s runs the image that the project builds, so its manager would only be simulated", rel).
				At(rel.DeploymentPosition("")).WithFix("set build.name in slipway.yaml to the manager's image, as the manifests write it"))
		}
		// Where the image is whole, a wrong command is the release's own fault, and the run shows it.
		starts := slices.ContainsFunc(containers, func(c *corev1.Container) bool { return rel.Manager.Runs(rel.Command(c)) })
		if rel.Manager.Partial && rel.Manager.Base == "" && !starts {
			return check.Blocked(finding.New(finding.Warning, finding.Build, "the manager of %s starts %s, which the image that slipway builds cannot run", rel, strings.Join(rel.Command(containers[0]), " ")).
				At(rel.DeploymentPosition("")).WithEvidence("it has only the programs that are compiled, such as "+rel.Manager.Binaries[0].Path).
				WithFix("if that is the manager, name it as build.entrypoint in slipway.yaml; otherwise %s", check.BaseFix))
		}
	}
	return nil
}

// tellForeseen says what the files show before the minutes of compiling, though the report will say it again.
func (r *rehearsal) tellForeseen() {
	if r.Foreseen == nil || r.Static {
		return
	}
	known := slices.Concat(r.report.Findings, r.foreseen)
	if newest := r.plan.Newest(); len(newest.Samples) == 0 && len(newest.CRDs) > 0 {
		known = append(known, check.NoSample)
	}
	var told []finding.Finding
	for _, f := range known {
		f = verdict.Accepted(r.plan, f)
		f.Position.File = r.plan.Describe(f.Position.File)
		if f.Severity != finding.Info || f.Rule == finding.Simulated {
			told = append(told, f)
		}
	}
	r.Foreseen(told)
}
