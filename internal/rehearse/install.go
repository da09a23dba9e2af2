package rehearse

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/olm"
)

// install subscribes to the stage's release and waits until it is at work.
func (d *driver) install(ctx context.Context) (err error) {
	if err := d.publish(ctx); err != nil {
		return err
	}
	if err := d.awaitCatalog(ctx); err != nil {
		return err
	}
	// Minutes may have passed since the cluster was checked, and from here on these count as the rehearsal's.
	if d.shared() && d.step.name == stageInstall {
		if d.footprint.claimed, err = d.footprint.vacancies(ctx, d.plan.Bundles()); err != nil {
			return err
		}
	}
	if err := d.olm.Subscribe(ctx, d.plan.Channel(), d.targets()); err != nil {
		return err
	}
	return d.awaitOperator(ctx)
}

// freshInstall installs the newest release as a new user would, and tries each round of its samples.
func (d *driver) freshInstall(ctx context.Context) error {
	if err := d.reset(ctx, false); err != nil {
		return err
	}
	if err := d.install(ctx); err != nil {
		return err
	}
	all := rounds(d.setup.samples[d.step.release])
	var hindered error
	for i, round := range all {
		err := d.trySamples(ctx, round)
		if i == 0 && err == nil {
			err = d.assert(ctx)
		}
		if h, ok := errors.AsType[*hindrance](err); err != nil && (!ok || !h.passable) {
			return err
		}
		if i == 0 || err == nil {
			hindered = err
		}
		if i < len(all)-1 || !d.Keep {
			if err := d.deleteSamples(ctx); err != nil {
				return err
			}
		}
	}
	if err := d.tryInvented(ctx); err != nil {
		return err
	}
	return hindered
}

// publish pushes the images of the stage's release and serves its catalog, unless that has been done.
func (d *driver) publish(ctx context.Context) error {
	r := d.step.release
	publication := d.publications[r]
	d.simulated = false
	if r.NoImage != "" && !d.shared() { // a shared cluster may be able to pull the manager's image by itself
		d.simulateManager()
	}
	if d.published == r {
		d.installed = time.Now()
		return nil
	}
	if needs := strings.Join(publication.Needs, ", "); needs != "" {
		if len(d.setup.prerequisites) == 0 {
			return obstacle(finding.New(finding.Warning, finding.OptionalAPI, "the bundle depends on %s, which nothing supplies", needs).WithFix("%s", d.orProfile(needs, supplyFix)))
		}
		d.note(finding.New(finding.Info, finding.Simulated, "the prerequisites stand in for what the bundle depends on: %s", needs))
	}
	for _, image := range publication.Images {
		// On the host, an operand's replicas would fight over their ports.
		if image.Further && !d.cluster.Isolated() {
			continue
		}
		push := d.cluster.Push
		if image.AnyTag {
			push = func(ctx context.Context, ref name.Tag, img v1.Image) error {
				return d.cluster.PushAsAnyTag(ctx, ref.Context(), img)
			}
		}
		if err := push(ctx, image.Name, image.Content); err != nil {
			return err
		}
	}
	d.installed, d.published = time.Now(), r
	return d.olm.Publish(ctx, publication.Catalog.String())
}

// awaitCatalog waits until OLM can read the catalog. A Subscription that comes sooner is told of a failure, and then waits for a retry.
func (d *driver) awaitCatalog(ctx context.Context) error {
	return d.await(ctx, func(now moment) (string, error) {
		trouble, err := d.olm.CatalogTrouble(ctx)
		if err != nil || trouble == "" {
			return "", err
		}
		if now.waited > d.setup.olmPatience {
			return "", d.unplanned(olm.Progress{Status: trouble})
		}
		return "OLM: " + trouble, d.unpullable(now, false)
	})
}

// awaitOperator waits for OLM to finish, and then for the operator to lead and to watch its kinds.
func (d *driver) awaitOperator(ctx context.Context) error {
	if err := d.awaitOLM(ctx); err != nil {
		return err
	}
	if d.step.name != stageInstallMode { // which keeps the CRDs
		if err := d.recorder.Discover(ctx, d.setup.groups()...); err != nil {
			return err
		}
	}
	if r := d.step.release; r.NoImage != "" && (len(r.Bundle.Containers()) == 0 || slices.Contains(d.recorder.Snapshot().Simulated(), r.ManagerName())) {
		d.simulateManager()
	}
	if err := d.bypassSimulatedWebhooks(ctx); err != nil || d.simulated {
		return err
	}
	return d.awaitControllers(ctx)
}
