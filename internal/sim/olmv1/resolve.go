package olmv1

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	ranges "github.com/Masterminds/semver/v3"
	"github.com/blang/semver/v4"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/olm/extension"
)

// Catalog is one that an extension selects.
type Catalog struct {
	catalog.Catalog
	Name     string
	Priority int32
}

// Choice is the bundle that an extension should have, and the catalog that it is from.
type Choice struct {
	Bundle catalog.Bundle
	From   Catalog
}

func (c Choice) isDeprecated() bool {
	_, isDeprecated := c.From.Deprecation(c.Bundle.Package, catalog.Reference{Schema: catalog.BundleSchema, Name: c.Bundle.Name})
	return isDeprecated
}

// Resolve takes one step from the bundle that is installed, if any. There is no solver: OLM v1 knows of no dependencies. The errors have upstream's words.
func Resolve(filter extension.Filter, installed extension.Bundle, catalogs []Catalog) (Choice, error) {
	isInRange := func(semver.Version) bool { return true }
	if filter.Version != "" {
		wanted, err := ranges.NewConstraint(filter.Version)
		if err != nil {
			return Choice{}, fmt.Errorf("desired version range %q is invalid: %w", filter.Version, err)
		}
		isInRange = func(v semver.Version) bool {
			version, err := ranges.NewVersion(v.String())
			return err == nil && wanted.Check(version)
		}
	}

	var best []Choice
	for _, c := range catalogs {
		if choices := c.choices(filter, installed, isInRange); len(choices) > 0 {
			best = append(best, slices.MaxFunc(choices, func(a, b Choice) int {
				return cmp.Or(byDeprecation(a, b), a.Bundle.Version().Compare(b.Bundle.Version()))
			}))
		}
	}
	// Versions are not compared between catalogs.
	byCatalog := func(a, b Choice) int {
		return cmp.Or(byDeprecation(a, b), cmp.Compare(a.From.Priority, b.From.Priority))
	}
	if len(best) > 0 {
		winner := slices.MaxFunc(best, byCatalog)
		if tied := slices.DeleteFunc(slices.Clone(best), func(c Choice) bool { return byCatalog(c, winner) < 0 }); len(tied) == 1 {
			return winner, refuseDependencies(winner.Bundle)
		}
		best = slices.DeleteFunc(best, func(c Choice) bool { return byDeprecation(c, winner) < 0 })
	}
	return Choice{}, unresolved(filter, installed, best)
}

// byDeprecation orders a bundle that is deprecated before one that is not.
func byDeprecation(a, b Choice) int {
	switch {
	case a.isDeprecated() == b.isDeprecated():
		return 0
	case a.isDeprecated():
		return -1
	}
	return 1
}

// choices returns the bundles of a catalog that an extension may have next. With no channel named, all of them count, and the default one plays no part.
func (c Catalog) choices(filter extension.Filter, installed extension.Bundle, isInRange func(semver.Version) bool) (all []Choice) {
	var entries []catalog.Entry
	for _, channel := range c.Channels {
		if channel.Package == filter.PackageName && (len(filter.Channels) == 0 || slices.Contains(filter.Channels, channel.Name)) {
			entries = append(entries, channel.Entries...)
		}
	}
	current, _ := semver.Parse(installed.Version) // it was a bundle's
	for _, b := range c.Bundles {
		isListed := slices.ContainsFunc(entries, func(e catalog.Entry) bool { return e.Name == b.Name })
		if b.Package != filter.PackageName || len(filter.Channels) > 0 && !isListed || !isInRange(b.Version()) {
			continue
		}
		isFree := installed.Name == "" || filter.UpgradeConstraintPolicy == extension.SelfCertified
		follows := func(e catalog.Entry) bool { return e.Name == b.Name && e.Upgrades(installed.Name, current) }
		if isFree || b.Version().String() == installed.Version || slices.ContainsFunc(entries, follows) {
			all = append(all, Choice{b, c})
		}
	}
	return all
}

// refuseDependencies fails the winner. The runner-up is not tried.
func refuseDependencies(b catalog.Bundle) error {
	for _, kind := range []string{catalog.RequiredPackageProperty, catalog.RequiredGVKProperty, catalog.ConstraintProperty} {
		if b.Has(kind) {
			return fmt.Errorf("validating bundle %q: bundle %[1]q has a dependency declared via property %q which is currently not supported", b.Name, kind)
		}
	}
	return nil
}

func unresolved(filter extension.Filter, installed extension.Bundle, tied []Choice) error {
	text := fmt.Sprintf("no bundles found for package %q", filter.PackageName)
	if len(tied) > 0 {
		text = fmt.Sprintf("found bundles for package %q", filter.PackageName)
	}
	if installed.Name != "" {
		text = fmt.Sprintf("error upgrading from currently installed version %q: %s", installed.Version, text)
	}
	if filter.Version != "" {
		text += fmt.Sprintf(" matching version %q", filter.Version)
	}
	if len(filter.Channels) > 0 {
		text += fmt.Sprintf(" in channels %v", filter.Channels)
	}
	if len(tied) > 0 {
		var names []string
		for _, c := range tied {
			names = append(names, c.From.Name)
		}
		slices.Sort(names)
		text += fmt.Sprintf(" in multiple catalogs with the same priority %v", names)
	}
	return errors.New(text)
}
