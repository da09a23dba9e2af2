package manage

import (
	"context"
	"fmt"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/olm/why"
)

// Trial is a bundle to install from a catalog that is made for it.
type Trial struct {
	// Bundle is a directory or an image. Index, if set, is a catalog with its dependencies.
	Bundle, Index string
	Mode          Mode
	// Registry is the prefix of the repositories to push to. Without it, the catalog goes into the repository of the bundle's image.
	Registry string
	Remote   store.Remote
	// PullSecret is in the namespace, and lets OLM pull the bundle and the catalog.
	PullSecret      string
	SecurityContext v1alpha1.SecurityConfig
}

// changesCatalogs reports whether a second try has settings that the first may have lacked.
func (t Trial) changesCatalogs() bool {
	return t.Index != "" || t.PullSecret != "" || t.SecurityContext != ""
}

// Run installs a bundle. Run again with the same one, it goes on waiting.
func (m *Manager) Run(ctx context.Context, t Trial) (d why.Diagnosis, err error) {
	r, s, err := m.prepare(ctx, t)
	if err != nil {
		return d, err
	}
	pkg, csv := r.Package(), r.CSV
	sub := s.SubscriptionTo(pkg)
	if sub != nil && sub.Spec.CatalogSource != r.catalogName() || sub == nil && len(s.CSVsOf(pkg)) > 0 {
		return d, refuse(fmt.Sprintf("upgrade it with `slipway run bundle-upgrade`, or first remove it with `slipway cleanup %s -n %s`", pkg, m.Namespace), "namespace %s has package %s already", m.Namespace, pkg)
	}
	group, err := m.planGroup(ctx, s, pkg, csv.Name, csv.Spec.InstallModes, t.Mode)
	if err != nil {
		return d, err
	}
	if sub == nil || t.changesCatalogs() {
		if err := m.serve(ctx, s, r, r.Edges()); err != nil {
			return d, err
		}
	}
	if err := m.createGroup(ctx, group); err != nil {
		return d, err
	}
	if sub == nil {
		sub = &v1alpha1.Subscription{ObjectMeta: m.meta(pkg), Spec: &v1alpha1.SubscriptionSpec{
			Package: pkg, Channel: r.channel(), CatalogSource: r.catalogName(), CatalogSourceNamespace: m.Namespace, InstallPlanApproval: v1alpha1.ApprovalAutomatic,
		}}
		if err := m.Client.Create(ctx, sub); err != nil {
			return d, fmt.Errorf("subscribing to %s: %w", pkg, err)
		}
	}
	return m.finish(ctx, "Installing "+csv.Name, r, sub)
}

// Upgrade moves an operator, however it was subscribed to, to a bundle. Its Subscription then follows that bundle's catalog.
func (m *Manager) Upgrade(ctx context.Context, t Trial) (d why.Diagnosis, err error) {
	r, s, err := m.prepare(ctx, t)
	if err != nil {
		return d, err
	}
	sub := s.SubscriptionTo(r.Package())
	if sub == nil {
		return d, refuse("install it with `slipway run bundle`, or name its namespace with -n", "namespace %s has no Subscription to package %s", m.Namespace, r.Package())
	}
	if sub.Spec.CatalogSource == r.catalogName() {
		if installed := s.CSV(sub.Status.InstalledCSV); t.changesCatalogs() && installed != nil && installed.Name != r.CSV.Name {
			if err := m.serveUpgrade(ctx, s, r, installed); err != nil {
				return d, err
			}
		}
		return m.finish(ctx, "Upgrading to "+r.CSV.Name, r, sub)
	}
	// OLM upgrades only from a CSV that runs. A plan that waits for approval would hide the new catalog.
	if d, err = m.await(ctx, "Checking what is installed", func(now *why.Snapshot) (why.Diagnosis, error) {
		if s, sub = now, now.SubscriptionTo(r.Package()); sub == nil {
			return s.Diagnose(why.Question{Name: r.Package()}), nil
		}
		return s.Diagnose(why.Question{Name: sub.Name, CSV: sub.Status.InstalledCSV}), nil
	}); err != nil || d.State != why.Installed {
		return d, err
	}
	installed := s.CSV(sub.Status.InstalledCSV)
	if installed == nil || sub.Status.CurrentCSV != installed.Name {
		return d, refuse("finish that first: `slipway olm why "+sub.Name+" -n "+m.Namespace+"` says how", "Subscription %s is on its way to %s", sub.Name, sub.Status.CurrentCSV)
	}
	if err := m.serveUpgrade(ctx, s, r, installed); err != nil {
		return d, err
	}
	if err := m.moveSubscription(ctx, s, r, sub); err != nil {
		return d, err
	}
	return m.finish(ctx, fmt.Sprintf("Upgrading %s to %s", installed.Name, r.CSV.Name), r, sub)
}

// moveSubscription points a Subscription at the bundle's catalog, and at a channel that has the bundle.
func (m *Manager) moveSubscription(ctx context.Context, s *why.Snapshot, r *release, sub *v1alpha1.Subscription) error {
	next := sub.DeepCopy()
	next.Spec.CatalogSource, next.Spec.CatalogSourceNamespace, next.Spec.StartingCSV = r.catalogName(), m.Namespace, ""
	if !slices.Contains(r.channels(), sub.Spec.Channel) {
		next.Spec.Channel = r.channel()
		m.tell("%s is not in channel %s, so the Subscription moves to %s, as its users would have to", r.CSV.Name, sub.Spec.Channel, next.Spec.Channel)
	}
	if !slices.ContainsFunc(s.Catalogs, func(c v1alpha1.CatalogSource) bool {
		return c.Name == sub.Spec.CatalogSource && c.Labels[olm.TrialLabel] != ""
	}) {
		m.tell("Subscription %s no longer follows catalog %s/%s", sub.Name, sub.Spec.CatalogSourceNamespace, sub.Spec.CatalogSource)
	}
	if err := m.Client.Patch(ctx, next, client.MergeFrom(sub)); err != nil {
		return fmt.Errorf("changing Subscription %s: %w", sub.Name, err)
	}
	return nil
}

func (m *Manager) prepare(ctx context.Context, t Trial) (r *release, s *why.Snapshot, err error) {
	t.Remote.Note = m.report.Note
	if r, err = m.open(ctx, t); err == nil {
		s, err = m.Snapshot(ctx)
	}
	if err == nil {
		err = m.needNamespaces(ctx, m.Namespace)
	}
	return r, s, err
}

// serveUpgrade is serve, with an edge from the installed CSV.
func (m *Manager) serveUpgrade(ctx context.Context, s *why.Snapshot, r *release, installed *v1alpha1.ClusterServiceVersion) error {
	entry, err := m.edgeFrom(installed, r.Bundle)
	if err != nil {
		return err
	}
	return m.serve(ctx, s, r, entry)
}

// edgeFrom returns the bundle's channel entry: with its own edges if one leads from the installed CSV, and otherwise replacing that.
func (m *Manager) edgeFrom(installed *v1alpha1.ClusterServiceVersion, b *bundle.Bundle) (catalog.Entry, error) {
	entry, from := b.Edges(), installed.Spec.Version.Version
	switch {
	case installed.Name == entry.Name:
		return entry, refuse(fmt.Sprintf("give the bundle a new version, or install it afresh after `slipway cleanup %s -n %s --delete-all=false`", b.Package(), m.Namespace),
			"%s is installed already, and OLM never reads a version twice", entry.Name)
	case entry.Upgrades(installed.Name, from):
		return entry, nil
	case b.CSV.Spec.Version.LT(from):
		return entry, refuse("name a later bundle", "%s is older than %s, which is installed", entry.Name, installed.Name)
	case entry.Replaces != "" || entry.SkipRange != "" || entry.Skips != nil:
		m.report.Note(finding.New(finding.Warning, finding.Graph, "%s declares no edge from %s (%s), so this upgrade adds one", entry.Name, installed.Name, entry.Edges()).
			At(b.Position("spec", "replaces")).WithFix("check with `slipway catalog graph` that the catalog you publish leads from there"))
	}
	entry.Replaces = installed.Name
	return entry, nil
}

// finish waits for the bundle's CSV, and then deletes the catalogs of earlier trials.
func (m *Manager) finish(ctx context.Context, title string, r *release, sub *v1alpha1.Subscription) (why.Diagnosis, error) {
	d, err := m.awaitOperator(ctx, title, why.Question{Name: sub.Name, CSV: r.CSV.Name, Properties: r.rendered.Properties}, true)
	if err != nil || d.State != why.Installed {
		return d, err
	}
	s, err := m.Snapshot(ctx)
	if err != nil {
		return d, err
	}
	return d, m.dropCatalogs(ctx, s, r)
}
