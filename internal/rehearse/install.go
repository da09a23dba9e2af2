package rehearse

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/project/build"
	"github.com/slipway-dev/slipway/internal/sandbox/node"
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
	if err := d.pushImages(ctx, publication.Images); err != nil {
		return err
	}
	d.installed, d.published = time.Now(), r
	return d.olm.Publish(ctx, publication.Catalog.String())
}

func (d *driver) pushImages(ctx context.Context, images []build.Image) error {
	for _, image := range images {
		var err error
		switch {
		case image.Operand && !d.cluster.Isolated(): // on the host, an operand's replicas would fight over their ports
		case image.AnyTag:
			err = d.cluster.PushAsAnyTag(ctx, image.Name.Context(), image.Content)
		case image.Name == d.step.release.ManagerImage && !d.shared():
			err = d.pushManager(ctx, image.Content)
		default:
			err = d.cluster.Push(ctx, image.Name, image.Content)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pushManager gives a sandbox the manager's image, under its published names too, since it may also be an operand's.
func (d *driver) pushManager(ctx context.Context, img v1.Image) error {
	r := d.step.release
	if r.Manager.Partial && r.Manager.Base == "" {
		file, err := img.ConfigFile()
		if err != nil {
			return err
		}
		var programs []string
		for _, binary := range r.Manager.Binaries {
			programs = append(programs, path.Base(binary.Path))
		}
		config := *file.Config.DeepCopy()
		config.Labels = map[string]string{node.ProgramsLabel: strings.Join(programs, " ")}
		if img, err = mutate.Config(img, config); err != nil {
			return err
		}
	}
	names := []name.Tag{r.ManagerImage}
	if d.cluster.Isolated() {
		names = append(names, r.Aliases...)
	}
	for _, ref := range names {
		if r.Replaces(ref) {
			continue
		}
		if err := d.cluster.Push(ctx, ref, img); err != nil {
			return err
		}
	}
	return nil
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
