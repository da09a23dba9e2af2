package rehearse

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/sandbox/node"
)

// readProject plans the releases, and settles all that can be known before a cluster starts.
func (r *rehearsal) readProject(ctx context.Context) (err error) {
	r.Scratch = r.scratch
	run := "slipway-" + rand.String(8)
	if r.shared() {
		r.Destination = plan.Destination{Prefix: r.Registry, Tag: run + "-"}
	}
	if err := r.plan.Load(ctx, r.Options.Options); err != nil {
		return r.unbuildable(err)
	}
	newest := r.plan.Newest()
	r.report.Package, r.report.SameSource = newest.Bundle.Package(), r.plan.SameSource
	for _, rel := range r.plan.Releases {
		entry := report.Release{Version: rel.Version.String(), Source: rel.Source}
		if dir, isBundle := rel.Manifests(); isBundle && dir != "" {
			entry.Bundle = r.plan.Describe(dir)
		} else if dir != "" {
			entry.Kustomization = r.plan.Describe(dir)
		}
		r.report.Releases = append(r.report.Releases, entry)
	}
	r.judgeForOLMv1()
	stale, err := newest.CompareWithConfig(ctx)
	if err != nil {
		return err
	}
	if r.setup, err = readSetup(ctx, &r.plan, r.InstallModes); err != nil {
		return err
	}
	if r.setup.assertions, err = readAssertions(ctx, newest.Project.Config, !r.Static && !r.Survey); err != nil {
		return err
	} else if r.Survey {
		r.setup.assertions = nil
	}
	r.foreseen = r.foresee(newest)
	r.describeReleases()
	if r.Cover != "" {
		newest.Cover(node.KeptVolume)
	}
	if r.shared() {
		r.setup.share(run)
	} else if !r.Static {
		if err := r.chooseSupplies(); err != nil {
			return err
		}
	}
	if r.Keep && len(r.setup.modes) > 1 {
		r.report.Skipped = append(r.report.Skipped, report.Check{Check: stageInstallMode, Reason: "--keep leaves the fresh install in place, so it rules out " + strings.Join(r.setup.modes[1:], ", ")})
		r.setup.modes = r.setup.modes[:1]
	}
	r.report.Add(stageProject, slices.Concat(r.plan.Notes, stale)...)
	if r.Static {
		return nil
	}
	if err := r.checkManagers(); err != nil {
		return err
	}
	return r.checkDependencies()
}

// checkManagers returns an obstacle if the image that is built for a release would run in none of its containers.
func (r *rehearsal) checkManagers() error {
	for _, rel := range slices.Backward(r.plan.Releases) {
		containers := rel.ManagerContainers()
		if len(containers) == 0 && (rel.HasSource() || r.BundleSource == "") {
			return obstacle(finding.New(finding.Warning, finding.Simulated, "no container of %s runs the image that the project builds, so its manager would only be simulated", rel).
				At(rel.Bundle.DeploymentPosition("")).WithFix("set build.name in slipway.yaml to the manager's image, as the manifests write it"))
		}
		// Where the image is whole, a wrong command is the release's own fault, and the run shows it.
		starts := slices.ContainsFunc(containers, func(c *corev1.Container) bool { return rel.Manager.Runs(rel.Command(c)) })
		if rel.Manager.Partial && rel.Manager.Base == "" && !starts {
			return obstacle(finding.New(finding.Warning, finding.Build, "the manager of %s starts %s, which the image that slipway builds cannot run", rel, strings.Join(rel.Command(containers[0]), " ")).
				At(rel.Bundle.DeploymentPosition("")).WithEvidence("it has only the programs that are compiled, such as "+rel.Manager.Binaries[0].Path).
				WithFix("if that is the manager, name it as build.entrypoint in slipway.yaml; otherwise %s", baseFix))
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
	if newest := r.plan.Newest(); len(r.setup.samples[newest]) == 0 && len(r.setup.crds[newest]) > 0 {
		known = append(known, noSample)
	}
	var told []finding.Finding
	for _, f := range known {
		f = r.accepted(f)
		f.Position.File = r.plan.Describe(f.Position.File)
		if f.Severity != finding.Info || f.Rule == finding.Simulated {
			told = append(told, f)
		}
	}
	r.Foreseen(told)
}
