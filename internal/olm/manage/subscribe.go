package manage

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/olm/why"
)

// listingLag is how long after OLM has connected to a catalog the PackageManifest API may lack its packages.
const listingLag = 30 * time.Second

// Subscription is what the user asks of one. What is empty stays as it is, or takes the catalog's default.
type Subscription struct {
	Package, Channel, StartingCSV string
	// Source is a CatalogSource, as NAME or NAMESPACE/NAME.
	Source   string
	Approval v1alpha1.Approval
	Mode     Mode
	// Reinstall first deletes the Subscription and the package's CSVs, which is the only way out of a failed upgrade.
	Reinstall bool
}

// Subscribe creates or changes the Subscription to a package, and waits until the operator runs or needs approval.
func (m *Manager) Subscribe(ctx context.Context, want Subscription) (d why.Diagnosis, err error) {
	if err := m.needNamespaces(ctx, m.Namespace); err != nil {
		return d, err
	}
	s, offer, err := m.findOffer(ctx, want)
	if err != nil {
		return d, err
	}
	existing := s.SubscriptionTo(want.Package)
	sub := &v1alpha1.Subscription{ObjectMeta: m.meta(want.Package), Spec: &v1alpha1.SubscriptionSpec{Package: want.Package, InstallPlanApproval: v1alpha1.ApprovalAutomatic}}
	if existing != nil {
		sub = existing.DeepCopy()
	} else if left := s.CSVsOf(want.Package); len(left) > 0 && !want.Reinstall {
		return d, refuse("pass --reinstall to replace it, which keeps its CRDs and their objects", "%s is left from an earlier Subscription, and OLM neither adopts it nor installs over it", left[0].Name)
	}
	spec := sub.Spec
	if want.Reinstall {
		spec.StartingCSV = "" // which would lead through the same upgrades again
	}
	spec.CatalogSource, spec.CatalogSourceNamespace = offer.Catalog, offer.CatalogNamespace
	spec.Channel, spec.StartingCSV = cmp.Or(want.Channel, spec.Channel, offer.DefaultChannel), cmp.Or(want.StartingCSV, spec.StartingCSV)
	spec.InstallPlanApproval = cmp.Or(want.Approval, spec.InstallPlanApproval)
	channel, ok := offer.Channel(spec.Channel)
	if !ok {
		return d, refuse("pass one of those as --channel", "package %s has no channel %s, only %s", want.Package, spec.Channel, offer.ChannelNames())
	}
	group, err := m.planGroup(ctx, s, want.Package, channel.Head, channel.Description.InstallModes, want.Mode)
	if err != nil {
		return d, err
	}
	if want.Reinstall {
		if err := m.report.Do("Removing what was installed", func(detail func(string)) error {
			_, err := m.uninstall(ctx, s, want.Package, nil, detail)
			return err
		}); err != nil {
			return d, err
		}
		existing = nil
	}
	if err := m.createGroup(ctx, group); err != nil {
		return d, err
	}
	if err := m.putSubscription(ctx, sub, existing); err != nil {
		return d, err
	}
	return m.awaitOperator(ctx, fmt.Sprintf("Installing %s from channel %s of %s", want.Package, spec.Channel, offer.Catalog), why.Question{Name: sub.Name}, false)
}

// putSubscription changes the existing Subscription, or with none creates one, without sub's status.
func (m *Manager) putSubscription(ctx context.Context, sub, existing *v1alpha1.Subscription) (err error) {
	if existing == nil {
		fresh := &v1alpha1.Subscription{ObjectMeta: m.meta(sub.Name), Spec: sub.Spec}
		fresh.Labels, fresh.Annotations = sub.Labels, sub.Annotations
		err = m.Client.Create(ctx, fresh)
	} else if !equality.Semantic.DeepEqual(sub.Spec, existing.Spec) {
		err = m.Client.Patch(ctx, sub, client.MergeFrom(existing))
	}
	if err != nil {
		return fmt.Errorf("subscribing to %s: %w", sub.Spec.Package, err)
	}
	return nil
}

// findOffer returns the one catalog that has the package. It waits for catalogs that are still starting.
func (m *Manager) findOffer(ctx context.Context, want Subscription) (s *why.Snapshot, offer olm.Offer, err error) {
	_, err = m.await(ctx, "Finding package "+want.Package, func(now *why.Snapshot) (why.Diagnosis, error) {
		s = now
		offers, err := olm.Offers(ctx, m.Client, m.Namespace, want.Package)
		if err != nil {
			return why.Diagnosis{}, finding.WithFix(err, "see what OLM lacks with `slipway olm status`")
		}
		isFrom := func(source, namespace, name string) bool { return source == name || source == namespace+"/"+name }
		source := want.Source
		if sub := s.SubscriptionTo(want.Package); sub != nil && source == "" {
			source = sub.Spec.CatalogSourceNamespace + "/" + sub.Spec.CatalogSource
		}
		var names []string
		for _, o := range offers {
			if source == "" || isFrom(source, o.CatalogNamespace, o.Catalog) {
				offer, names = o, append(names, o.CatalogNamespace+"/"+o.Catalog)
			}
		}
		if len(names) == 1 {
			return why.Diagnosis{State: why.Installed}, nil
		} else if len(names) > 1 {
			return why.Diagnosis{}, refuse("choose one with --source", "several catalogs have package %s: %s", want.Package, strings.Join(slices.Sorted(slices.Values(names)), ", "))
		}
		for _, c := range s.Catalogs {
			if source != "" && !isFrom(source, c.Namespace, c.Name) {
				continue
			} else if !olm.IsConnected(&c) {
				return s.DiagnoseCatalog(c.Namespace, c.Name), nil
			} else if s.Now.Sub(c.Status.GRPCConnectionState.LastConnectTime.Time) < listingLag && !m.isListed(ctx, &c) {
				return why.Diagnosis{State: why.Progressing, Message: "the packages of CatalogSource " + c.Name + " are not listed yet"}, nil
			}
		}
		fix := "`kubectl -n " + m.Namespace + " get packagemanifests` lists the packages and their catalogs"
		if source != "" {
			return why.Diagnosis{}, refuse(fix+"; choose one with --source", "namespace %s sees no catalog %s with package %s", m.Namespace, source, want.Package)
		}
		return why.Diagnosis{}, refuse(fix, "no catalog that namespace %s sees has package %s", m.Namespace, want.Package)
	})
	return s, offer, err
}

func (m *Manager) isListed(ctx context.Context, source *v1alpha1.CatalogSource) bool {
	offers, _ := olm.Offers(ctx, m.Client, m.Namespace, "") // the next look reports a failure
	return slices.ContainsFunc(offers, func(o olm.Offer) bool { return o.Catalog == source.Name && o.CatalogNamespace == source.Namespace })
}
