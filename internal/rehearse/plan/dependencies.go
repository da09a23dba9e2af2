package plan

import (
	"context"
	"fmt"
	"slices"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/render"
	"github.com/slipway-dev/slipway/internal/finding"
)

// Dependency is a bundle of another operator, which the rehearsal's catalogs offer beside the releases.
type Dependency struct {
	Bundle *bundle.Bundle
	entry  catalog.Bundle
}

// offer is a bundle of a catalog that the user names. Its files are read only if it is wanted.
type offer struct {
	entry catalog.Bundle
	files func() (*bundle.Source, error)
}

// requirement is one API or one package that a bundle asks for.
type requirement struct {
	API     *catalog.GVK             `json:"gvk"`
	Package *catalog.RequiredPackage `json:"package"`
}

// constraint is the value of olm.constraint, as far as it names bundles that may help.
type constraint struct {
	requirement
	All constraints `json:"all"`
	Any constraints `json:"any"`
}

type constraints struct {
	Constraints []constraint `json:"constraints"`
}

func (c constraint) leaves() (all []requirement) {
	if c.requirement != (requirement{}) {
		all = append(all, c.requirement)
	}
	for _, inner := range slices.Concat(c.All.Constraints, c.Any.Constraints) {
		all = append(all, inner.leaves()...)
	}
	return all
}

func (r requirement) String() string {
	if r.API != nil {
		return fmt.Sprintf("API %s/%s %s", r.API.Group, r.API.Version, r.API.Kind)
	}
	return fmt.Sprintf("package %s %s", r.Package.PackageName, r.Package.VersionRange)
}

func (r requirement) isMetBy(b catalog.Bundle) bool {
	if r.API != nil {
		return slices.Contains(catalog.Values[catalog.GVK](b.Properties, catalog.GVKProperty), *r.API)
	}
	return b.Package == r.Package.PackageName && catalog.InRange(b.Version(), r.Package.VersionRange)
}

// requirements returns what some properties demand outright.
func requirements(properties ...catalog.Property) (all []requirement) {
	for _, api := range catalog.Values[catalog.GVK](properties, catalog.RequiredGVKProperty) {
		all = append(all, requirement{API: &api})
	}
	for _, p := range catalog.Values[catalog.RequiredPackage](properties, catalog.RequiredPackageProperty) {
		all = append(all, requirement{Package: &p})
	}
	return all
}

// loadDependencies takes each bundle that the user names, and of each catalog the bundles that are needed, directly or not.
func (p *Plan) loadDependencies(ctx context.Context, o Options) error {
	var offers []offer
	for _, source := range o.Dependencies {
		opener := o.opener(source)
		found, err := opener.Open(ctx, source)
		if err != nil {
			return err
		}
		if found.Bundle != nil {
			if err := p.addDependency(found.Bundle, nil); err != nil {
				return err
			}
			continue
		}
		content, err := catalog.Load(*found.Catalog)
		if err != nil {
			return err
		} else if len(content.Bundles) == 0 {
			return finding.Reject(finding.Catalog, finding.Position{File: source}, "there is no bundle here", "pass a bundle or a catalog to --dependency")
		}
		for _, entry := range preferred(content) {
			offers = append(offers, offer{entry, func() (*bundle.Source, error) { return filesOf(ctx, opener, *found.Catalog, entry) }})
		}
	}
	if len(offers) == 0 {
		return nil
	}
	for _, r := range p.Releases {
		entry, err := render.Bundle(r.Bundle, "")
		if err == nil {
			err = p.supply(entry, offers)
		}
		if err != nil {
			return err
		}
	}
	for i := 0; i < len(p.Dependencies); i++ { //nolint:intrange // the list grows
		if err := p.supply(p.Dependencies[i].entry, offers); err != nil {
			return err
		}
	}
	return nil
}

// preferred lists a catalog's bundles as OLM would try them: default channels first, each from its head.
func preferred(content catalog.Catalog) []catalog.Bundle {
	var defaults, others []catalog.Bundle
	for _, channel := range content.Channels {
		list := &others
		if pkg, _ := content.Package(channel.Package); pkg.DefaultChannel == channel.Name {
			list = &defaults
		}
		entries, _ := channel.Order() // OLM takes nothing from a broken channel
		for _, e := range entries {
			if b, ok := content.Bundle(channel.Package, e.Name); ok {
				*list = append(*list, b)
			}
		}
	}
	return append(defaults, others...)
}

// supply adds an offer for each thing that a bundle asks for and nothing supplies yet.
func (p *Plan) supply(b catalog.Bundle, offers []offer) error {
	wanted := requirements(b.Properties...)
	for _, c := range catalog.Values[constraint](b.Properties, catalog.ConstraintProperty) {
		wanted = append(wanted, c.leaves()...)
	}
	for _, r := range wanted {
		i := slices.IndexFunc(offers, func(o offer) bool { return o.entry.Package != p.Newest().Bundle.Package() && r.isMetBy(o.entry) })
		if i < 0 || p.isSupplied(r, b) {
			continue
		}
		files, err := offers[i].files()
		if err == nil {
			err = p.addDependency(files, &offers[i].entry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) isSupplied(r requirement, asker catalog.Bundle) bool {
	return r.isMetBy(asker) || slices.ContainsFunc(p.Dependencies, func(d Dependency) bool { return r.isMetBy(d.entry) })
}

// addDependency adds a bundle, with its entry if it comes from a catalog.
func (p *Plan) addDependency(files *bundle.Source, entry *catalog.Bundle) error {
	b, err := files.Bundle()
	if err != nil {
		return err
	}
	if b.Package() == p.Newest().Bundle.Package() {
		return finding.Reject(finding.Version, finding.Position{File: files.Name}, "this is a release of "+b.Package()+" itself, and no dependency", "pass an earlier release to --from")
	}
	if entry == nil {
		rendered, err := render.Bundle(b, "")
		if err != nil {
			return err
		}
		entry = &rendered
	}
	if !slices.ContainsFunc(p.Dependencies, func(d Dependency) bool { return d.entry.Package == entry.Package && d.entry.Name == entry.Name }) {
		p.Dependencies = append(p.Dependencies, Dependency{b, *entry})
	}
	return nil
}

// Need is a dependency that no bundle supplies.
type Need struct {
	// Group is set for an API, and Package for an operator.
	Group, Package string
	Text           string
}

func (r requirement) need() Need {
	if r.API != nil {
		return Need{Group: r.API.Group, Text: r.String()}
	}
	return Need{Package: r.Package.PackageName, Text: r.String()}
}

// withoutUnmet returns an entry without the dependencies that nothing supplies, and those.
func (p *Plan) withoutUnmet(entry catalog.Bundle) (_ catalog.Bundle, unmet []Need) {
	prerequisitesStandIn := len(p.Dependencies) == 0 && len(p.Newest().Project.Config.Prerequisites) > 0
	asker := entry
	entry.Properties = slices.DeleteFunc(slices.Clone(entry.Properties), func(property catalog.Property) bool {
		if isConstraint(property) && prerequisitesStandIn {
			unmet = append(unmet, Need{Text: property.Type + " " + string(property.Value)})
			return true
		}
		r := requirements(property)
		if len(r) == 0 || p.isSupplied(r[0], asker) {
			return false
		}
		unmet = append(unmet, r[0].need())
		return true
	})
	return entry, unmet
}

// isConstraint reports whether only OLM can tell a property to be met.
func isConstraint(p catalog.Property) bool {
	return p.Type == catalog.ConstraintProperty || p.Type == catalog.RequiredLabelProperty
}
