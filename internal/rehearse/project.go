package rehearse

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/report"
	"github.com/slipway-dev/slipway/internal/sandbox/node"
)

// readProject plans the releases, and settles all that can be known before a cluster starts.
func (r *rehearsal) readProject(ctx context.Context) (err error) {
	r.Scratch = r.scratch
	run := "slipway-" + rand.String(8)
	if r.shared() {
		r.Destination = release.Destination{Prefix: r.Registry, Tag: run + "-"}
	}
	if err := r.plan.Load(ctx, r.Options.Options); err != nil {
		return err
	}
	newest := r.plan.Newest()
	r.report.Package, r.report.SameSource = newest.Bundle.Package(), r.plan.SameSource
	for _, rel := range r.plan.Releases {
		r.report.Releases = append(r.report.Releases, report.Release{Version: rel.Version.String(), Source: rel.Source})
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
		r.chooseProfile()
	}
	r.chooseSimulations()
	if r.Keep && len(r.setup.modes) > 1 {
		r.report.Skipped = append(r.report.Skipped, report.Check{Check: stageInstallMode, Reason: "--keep leaves the fresh install in place, so it rules out " + strings.Join(r.setup.modes[1:], ", ")})
		r.setup.modes = r.setup.modes[:1]
	}
	r.report.Add(stageProject, slices.Concat(r.plan.Notes, stale)...)
	return r.checkManagers()
}

// checkManagers returns an obstacle if the image that is built for a release would run in none of its containers.
func (r *rehearsal) checkManagers() error {
	for _, rel := range slices.Backward(r.plan.Releases) {
		if !r.Static && len(rel.ManagerContainers()) == 0 && (rel.HasSource() || r.BundleSource == "") {
			return obstacle(finding.New(finding.Warning, finding.Simulated, "no container of %s runs the image that the project builds, so its manager would only be simulated", rel).
				At(rel.Bundle.DeploymentPosition("")).WithFix("set build.name in slipway.yaml to the manager's image, as the manifests write it"))
		}
	}
	return nil
}
