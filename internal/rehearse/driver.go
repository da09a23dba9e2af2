package rehearse

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// driver runs the stages that need a cluster.
type driver struct {
	*rehearsal
	cluster  Cluster
	client   client.Client
	olm      olm.Operator
	recorder *record.Recorder
	scraper  record.Scraper

	// step is the stage under way. Its release has been installed, or is being, since installed.
	step      step
	installed time.Time
	// leading is since when it is known to lead, where there is no audit stream to tell.
	leading time.Time
	// simulated is set when its manager has no process.
	simulated bool
	// mode is the install mode, and published the release whose catalog is served.
	mode      string
	published *plan.Release
	// rules is where that release's permissions are written, and leaderRules where those for leader election are.
	rules, leaderRules finding.Position
	// samples are the objects that exist now.
	samples []*sample
	// heldUp holds the samples that have been blocked or invalid, by cause.
	heldUp map[string][]heldUp
	// What earlier stages saw the operator do, which the new release is held to.
	watched map[schema.GroupResource]bool
	actedOn map[string]bool
	// substantial holds the samples for which it wrote more than their metadata, and proven the spec of each that the first release reconciled.
	substantial map[string]bool
	proven      map[string]any
	// ran is the last release that was seen at work, before the stage under way.
	ran *plan.Release
	// worked holds the samples that the fresh install reconciled, by which further modes are judged.
	worked     map[string]bool
	redirected map[types.UID]bool
	// restless is the release whose hot loop has been reported, and outOfScope is set once its watches have been.
	restless   *plan.Release
	outOfScope bool
	// inventedImages are those that only derived objects asked for.
	inventedImages []string
}

func (r *rehearsal) runStages(ctx context.Context, cluster Cluster) (err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	d := &driver{
		rehearsal: r, cluster: cluster, mode: r.setup.modes[0],
		watched: map[schema.GroupResource]bool{}, actedOn: map[string]bool{}, worked: map[string]bool{}, redirected: map[types.UID]bool{},
		heldUp: map[string][]heldUp{}, substantial: map[string]bool{}, proven: map[string]any{},
	}
	if d.client, err = client.New(cluster.Config(), client.Options{Scheme: olm.Scheme()}); err != nil {
		return err
	}
	d.olm = olm.Operator{Client: d.client, Namespace: r.setup.namespace, Package: r.report.Package, OwnCatalogOnly: true}
	var scope record.Scope
	if r.shared() {
		scope = record.Scope{Namespaces: r.setup.namespaces(), Groups: r.setup.groups()}
	}
	if d.recorder, err = record.Start(ctx, cluster.Config(), scope); err != nil {
		return err
	}
	go func() { cancel(cluster.Audit(ctx, d.recorder.Audit)) }()
	r.secrets = d.recorder.Secrets
	defer func() {
		all := d.recorder.Snapshot()
		r.report.Simulated = slices.DeleteFunc(all.Simulated(), func(image string) bool { return slices.Contains(d.inventedImages, image) })
		r.describeRuns(all)
	}()
	if r.Cover != "" { // the counters are written as the manager ends
		defer func() {
			if stopped := d.removeOperator(ctx); err == nil {
				err = stopped
			}
		}()
	}

	newest := r.plan.Newest()
	if err := d.upgradePath(ctx); err != nil {
		if !d.step.excuses(err) {
			return err
		}
		r.report.Reason = fmt.Sprintf("the upgrade could not be tried, because the earlier release %s has a fault of its own", d.step.release)
		r.report.Next = "pass a release that works to --from; if this one does work for its users, supply what the warning about it names"
	} else if err := d.runStep(ctx, stageUninstall, newest, "Deleting the samples and uninstalling", d.uninstall); err != nil {
		return err
	}
	err = d.runStep(ctx, stageFreshInstall, newest, "Installing "+newest.String()+" on its own", d.freshInstall)
	for _, mode := range r.setup.modes[1:] {
		if err != nil {
			break
		}
		d.mode = mode
		err = d.runStep(ctx, stageInstallMode, newest, "Installing it in mode "+mode, d.tryMode)
	}
	return err
}

// upgradePath installs the oldest release, gives it its samples, and upgrades it one release at a time.
func (d *driver) upgradePath(ctx context.Context) error {
	first := d.plan.Releases[0]
	title := "Installing " + first.String()
	if first.Source != "" && first.Source != first.String() && !d.plan.SameSource {
		title += " from " + first.Source
	}
	if err := d.runStep(ctx, stageInstall, first, title, func(ctx context.Context) error {
		if err := d.prepare(ctx); err != nil {
			return err
		}
		return d.install(ctx)
	}); !d.canGoOn(ctx, err) {
		return err
	}
	if err := d.runStep(ctx, stageSamples, first, "Creating the samples", func(ctx context.Context) error {
		return d.trySamples(ctx, rounds(d.setup.samples[first])[0])
	}); !d.canGoOn(ctx, err) {
		return err
	}
	for _, next := range d.plan.Releases[1:] {
		if err := d.runStep(ctx, stageUpgrade, next, "Upgrading to "+next.String(), d.upgrade); !d.canGoOn(ctx, err) {
			return err
		}
	}
	return nil
}

// canGoOn reports whether the chain continues after a stage. It does past an earlier release's
// fault if OLM is content with that release: the new one may be the cure.
func (d *driver) canGoOn(ctx context.Context, err error) bool {
	if !d.step.excuses(err) {
		return err == nil
	}
	progress, err := d.olm.Progress(ctx, d.csv())
	return err == nil && progress.Done && !slices.ContainsFunc(d.subject(d.recorder.Snapshot()).Runs, func(run record.Run) bool { return run.Exit != nil && run.Exit.ExitCode != 0 })
}

func (d *driver) runStep(ctx context.Context, name string, r *plan.Release, title string, body func(context.Context) error) error {
	d.step = step{
		name: name, title: title, mode: d.mode, release: r,
		earlier: r != d.plan.Newest() && !d.plan.SameSource, optional: name == stageInstallMode && !d.setup.namedModes,
	}
	d.rules, d.leaderRules = r.Bundle.RulesPosition(), r.Bundle.RolePosition("leader-election-role")
	err := d.stage(ctx, d.step, func(ctx context.Context) error {
		err := body(ctx)
		hindered, _ := errors.AsType[*hindrance](err)
		if err != nil && finding.From(err) == nil && hindered == nil {
			// A request fails an instant before the sandbox says which part of it died.
			sleep(ctx, time.Second)
		} else if !d.step.earlier && (err == nil || hindered != nil) {
			d.addWarnings()
		}
		return err
	})
	if again := d.rerunFor(ctx, err); again != nil && ctx.Err() == nil {
		return again
	}
	if err == nil && !d.simulated && (name == stageInstall || name == stageUpgrade) {
		d.ran = r
	}
	return err
}

func (d *driver) csv() string { return d.step.release.Bundle.CSV.Name }

func (d *driver) targets() []string { return d.setup.targets(d.mode) }

func (d *driver) note(findings ...finding.Finding) { d.report.Add(d.step.name, findings...) }
