package controller

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/slipway-dev/slipway/internal/catalog"
)

// hop is the bundle that a Subscription installs next.
type hop struct {
	bundle   catalog.Bundle
	replaces string
}

type resolutionError struct{ reason, message string }

func (e *resolutionError) Error() string { return e.message }

func unsatisfiable(format string, args ...any) error {
	return &resolutionError{"ConstraintsNotSatisfiable", "constraints not satisfiable: " + fmt.Sprintf(format, args...)}
}

func prevented(err error) error { return &resolutionError{"ErrorPreventedResolution", err.Error()} }

// resolve returns the Subscription's next hop, or nil when there is none to take now.
func (c *controllers) resolve(sub *v1alpha1.Subscription, source *v1alpha1.CatalogSource, csvs installed) (*hop, error) {
	if source == nil {
		return nil, unsatisfiable("no operators found from catalog %s in namespace %s referenced by subscription %s", sub.Spec.CatalogSource, sub.Spec.CatalogSourceNamespace, sub.Name)
	}
	content, loaded := c.catalogs.get(source)
	if !loaded {
		if source.Status.Reason != "" {
			return nil, prevented(fmt.Errorf("failed to populate resolver cache from source %s/%s: %s", source.Name, source.Namespace, source.Status.Message))
		}
		return nil, nil // the CatalogSource's next status wakes us
	}
	entries, err := candidates(content, sub)
	if err != nil {
		return nil, err
	}

	current := csvs.named(sub.Status.InstalledCSV)
	if current == nil {
		return firstHop(content, sub, entries, csvs)
	}
	if old := csvs.named(current.Spec.Replaces); old != nil && old != current {
		// Upstream reports this during any resolution in mid-upgrade, but for sure only once it is stuck.
		if sub.Status.GetCondition(v1alpha1.SubscriptionInstallPlanFailed).Reason != "" || slices.ContainsFunc(current.Status.Conditions,
			func(c v1alpha1.ClusterServiceVersionCondition) bool { return c.Phase == v1alpha1.CSVPhaseFailed }) {
			return nil, orphaned(old.Name)
		}
		return nil, nil
	}
	for _, e := range entries {
		b, ok := content.Bundle(sub.Spec.Package, e.Name)
		if ok && e.Upgrades(current.Name, current.Spec.Version.Version) && unmetDependency(b, csvs) == "" {
			return &hop{b, current.Name}, nil
		}
	}
	return nil, nil
}

func orphaned(csv string) error {
	return unsatisfiable("clusterserviceversion %s exists and is not referenced by a subscription", csv)
}

func firstHop(content catalog.Catalog, sub *v1alpha1.Subscription, entries []catalog.Entry, csvs installed) (*hop, error) {
	for _, b := range content.Bundles {
		if b.Package == sub.Spec.Package && csvs.named(b.Name) != nil {
			return nil, orphaned(b.Name)
		}
	}
	var first error
	for _, e := range entries {
		b, ok := content.Bundle(sub.Spec.Package, e.Name)
		if !ok || sub.Spec.StartingCSV != "" && sub.Spec.StartingCSV != e.Name {
			continue
		}
		missing := unmetDependency(b, csvs)
		if missing == "" {
			return &hop{b, e.Replaces}, nil
		}
		first = cmp.Or(first, unsatisfiable("bundle %s requires an operator %s", b.Name, missing))
	}
	return nil, cmp.Or(first, unsatisfiable("no operators found with name %s in channel %s of package %s in the catalog referenced by subscription %s",
		sub.Spec.StartingCSV, sub.Spec.Channel, sub.Spec.Package, sub.Name))
}

// candidates returns the entries that a Subscription may use, best first.
func candidates(content catalog.Catalog, sub *v1alpha1.Subscription) (entries []catalog.Entry, err error) {
	pkg, ok := content.Package(sub.Spec.Package)
	if !ok {
		return nil, unsatisfiable("no operators found in package %s in the catalog referenced by subscription %s", sub.Spec.Package, sub.Name)
	}
	channels := slices.DeleteFunc(slices.Clone(content.Channels), func(ch catalog.Channel) bool {
		return ch.Package != pkg.Name || sub.Spec.Channel != "" && ch.Name != sub.Spec.Channel
	})
	if len(channels) == 0 {
		return nil, unsatisfiable("no operators found in channel %s of package %s in the catalog referenced by subscription %s", sub.Spec.Channel, pkg.Name, sub.Name)
	}
	rank := func(ch catalog.Channel) string {
		if ch.Name == pkg.DefaultChannel {
			return ""
		}
		return ch.Name
	}
	slices.SortFunc(channels, func(a, b catalog.Channel) int { return strings.Compare(rank(a), rank(b)) })
	for _, ch := range channels {
		order, err := ch.Order()
		if err != nil {
			return nil, prevented(err)
		}
		entries = append(entries, order...)
	}
	return entries, nil
}

// unmetDependency describes the first dependency of b that neither it nor an installed CSV meets.
func unmetDependency(b catalog.Bundle, csvs installed) string {
	all := slices.Clone(b.Properties)
	for i := range csvs {
		all = append(all, propertiesOf(&csvs[i])...)
	}
	for _, need := range catalog.Values[catalog.GVK](b.Properties, catalog.RequiredGVKProperty) {
		if !slices.Contains(catalog.Values[catalog.GVK](all, catalog.GVKProperty), need) {
			return fmt.Sprintf("providing an API with group: %s, version: %s, kind: %s", need.Group, need.Version, need.Kind)
		}
	}
	for _, need := range catalog.Values[catalog.RequiredPackage](b.Properties, catalog.RequiredPackageProperty) {
		if !slices.ContainsFunc(catalog.Values[catalog.PackageVersion](all, catalog.PackageProperty), func(have catalog.PackageVersion) bool {
			version, err := semver.Parse(have.Version)
			return have.PackageName == need.PackageName && err == nil && catalog.InRange(version, need.VersionRange)
		}) {
			return fmt.Sprintf("with package: %s and with version in range: %s", need.PackageName, need.VersionRange)
		}
	}
	return ""
}
