package bootstrap

import (
	"context"
	"fmt"
	"io/fs"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/rest"
)

// Apply makes the cluster have the manifests that [Load] finds in fsys. See [ApplyObjects].
func Apply(ctx context.Context, config *rest.Config, fsys fs.FS, options Options) ([]Result, error) {
	objects, err := Load(fsys, ".")
	if err != nil {
		return nil, err
	}
	return ApplyObjects(ctx, config, objects, options)
}

// ApplyObjects makes the cluster have the objects, by server-side apply, in the order of [Compare].
// It checks them all before it writes one, and writes none that is up to date.
//
// When it returns, the CRDs are established and discovery lists them. After a change to a CRD,
// an API server may go on with the old schema for a moment: nothing shows when it has stopped.
//
// With an error, the results are those of the objects that were done. No objects at all is [ErrAbsent].
func ApplyObjects(ctx context.Context, config *rest.Config, objects []Object, options Options) (results []Result, err error) {
	r := &run{Options: options.withDefaults()}
	if len(objects) == 0 {
		return nil, ErrAbsent
	}
	if _, err := version.ParseSemantic(r.Version); r.Version != "" && err != nil {
		return nil, fmt.Errorf("bootstrap.Options.Version: %w", err)
	}
	if r.steps, err = newSteps(objects); err != nil {
		return nil, err
	}
	if r.cluster, err = connect(config); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	err = retry(ctx, r.RetryFor, func() error { return r.attempt(ctx) })
	for _, s := range r.steps {
		if s.Action != "" {
			results = append(results, s.Result)
		}
	}
	return append(results, r.removed...), err
}

// run is one call of ApplyObjects.
type run struct {
	Options
	cluster
	steps   []*step
	removed []Result
}

// attempt starts from what the cluster has, and so completes whatever an earlier one began.
func (r *run) attempt(ctx context.Context) (err error) {
	if err := r.locate(ctx); err != nil {
		return err
	}
	if err := each(ctx, r.steps, r.survey); err != nil {
		return err
	}
	var inv *inventory
	if r.Inventory != "" {
		if inv, err = r.readInventory(ctx); err != nil {
			return err
		}
	}
	if err := r.preflight(ctx); err != nil {
		return err
	}
	if r.DryRun {
		return r.conclude(ctx, inv)
	}
	if err := r.layFoundations(ctx); err != nil {
		return err
	}
	if inv != nil {
		if err := r.list(ctx, inv, slices.Concat(inv.current, inv.stale)); err != nil {
			return err
		}
	}
	// One at a time, since a binding may need its role, and a pod its account.
	for _, s := range where(r.steps, func(s *step) bool { return !s.Object.isFoundation() }) {
		if err := r.write(ctx, s); err != nil {
			return s.Object.fail(err)
		}
	}
	return r.conclude(ctx, inv)
}

func (r *run) crds() []*step { return where(r.steps, func(s *step) bool { return s.crd != nil }) }

// layFoundations writes the namespaces and the CRDs, and waits until those can be used.
func (r *run) layFoundations(ctx context.Context) error {
	if err := each(ctx, where(r.steps, func(s *step) bool { return s.Object.isFoundation() }), r.write); err != nil {
		return err
	}
	// The API server establishes them in turn, and is only slowed by being asked about each. So the last goes first.
	crds := r.crds()
	for _, some := range [][]*step{crds[max(0, len(crds)-1):], crds} {
		if err := each(ctx, some, r.establish); err != nil {
			return err
		}
	}
	return r.awaitDiscovery(ctx, crds)
}

// conclude migrates and prunes. A migration comes this late because the set may hold its conversion webhook.
func (r *run) conclude(ctx context.Context, inv *inventory) error {
	for _, s := range where(r.steps, func(s *step) bool { return s.upToDate && r.DryRun }) {
		s.record(s.live)
	}
	if r.Migrate && !r.DryRun {
		if err := each(ctx, r.crds(), r.migrate); err != nil {
			return err
		}
	}
	if inv == nil {
		return nil
	}
	if err := r.prune(ctx, inv); err != nil || r.DryRun {
		return err
	}
	return r.list(ctx, inv, inv.current)
}
