package community

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/blang/semver/v4"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/template"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// This file derives the graphs of a package whose ci.yaml enables file-based catalogs.

// releaseConfig is release-config.yaml, by which the repository's pipeline puts a new bundle into the templates.
type releaseConfig struct {
	Templates []placement `json:"catalog_templates"`
}

type placement struct {
	Template       string   `json:"template_name"`
	Channels       []string `json:"channels"`
	DefaultChannel string   `json:"defaultChannel,omitempty"`
	Replaces       string   `json:"replaces,omitempty"`
	Skips          []string `json:"skips,omitempty"`
	SkipRange      string   `json:"skipRange,omitempty"`
}

// newestFirst orders the names of catalogs, which are versions of OpenShift.
func newestFirst(a, b string) int {
	x, _ := bundle.ParseOpenShift(a)
	y, _ := bundle.ParseOpenShift(b)
	return y.Compare(x)
}

func (p *Package) catalogsDir() string { return filepath.Join(p.Dir, "..", "..", catalogsDir) }

// publishedIn names the repository's catalogs that have the package, newest first.
func (p *Package) publishedIn() (names []string) {
	entries, _ := os.ReadDir(p.catalogsDir()) // OperatorHub's repository has none
	for _, e := range entries {
		if manifest.Exists(filepath.Join(p.catalogsDir(), e.Name(), p.Name)) {
			names = append(names, e.Name())
		}
	}
	slices.SortFunc(names, newestFirst)
	return names
}

// Published returns the package as one of the repository's catalogs has it.
func (p *Package) Published(name string) (catalog.Catalog, error) {
	return catalog.Outline(catalog.Directory(filepath.Join(p.catalogsDir(), name, p.Name)), nil)
}

// fileBased returns a graph for each template that ci.yaml maps to a catalog. Where it maps none, the published catalogs are all there is to go by.
func (p *Package) fileBased() (graphs []Graph, err error) {
	for _, m := range p.config.FBC.Mapping {
		if i := slices.IndexFunc(graphs, func(g Graph) bool { return filepath.Base(g.Source) == m.Template }); i >= 0 {
			graphs[i].Catalogs = slices.SortedFunc(slices.Values(slices.Concat(graphs[i].Catalogs, m.Catalogs)), newestFirst)
			continue
		}
		g, err := p.fromTemplate(m)
		if err != nil {
			return nil, err
		}
		if len(g.Channels) > 0 && len(g.Catalogs) > 0 {
			graphs = append(graphs, g)
		}
	}
	if len(graphs) > 0 {
		slices.SortStableFunc(graphs, func(a, b Graph) int { return newestFirst(a.Catalogs[0], b.Catalogs[0]) })
		return graphs, nil
	}
	for _, name := range p.publishedIn() {
		content, err := p.Published(name)
		if err != nil {
			return nil, err
		}
		if len(content.Channels) > 0 {
			graphs = append(graphs, Graph{Source: filepath.Join(p.catalogsDir(), name, p.Name), Catalogs: []string{name}, Catalog: content})
		}
	}
	return graphs, nil
}

// fromTemplate returns what a template renders to, once the pipeline has added the bundles that are still on their way into it.
func (p *Package) fromTemplate(m mapping) (g Graph, err error) {
	g = Graph{Source: filepath.Join(p.Dir, templatesDir, m.Template), Catalogs: slices.SortedFunc(slices.Values(m.Catalogs), newestFirst)}
	if !filepath.IsLocal(m.Template) {
		return g, finding.Reject(finding.Config, p.config.source.At("fbc", "catalog_mapping"), fmt.Sprintf("%q names no template", m.Template), "set template_name to a file in "+templatesDir)
	}
	document, isThere, err := p.document(g.Source) // the pipeline makes one that is missing
	if err != nil {
		return g, err
	}
	if isThere && template.SchemaOf(document) == template.SemverSchema || !isThere && m.Type == template.SemverSchema {
		if g.Catalog, err = p.fromSemver(document, g); err != nil {
			return g, err
		}
		// Each release of opm has joined these versions in a way of its own, so what has been rendered counts.
		if published := p.newestPublished(g); len(published.Bundles) == len(g.Bundles) && !slices.ContainsFunc(g.Bundles, func(b catalog.Bundle) bool { return !published.Lists(b.Name) }) {
			g.Catalog = published
		}
		return g, nil
	}
	if !isThere {
		if g.Catalog = p.newestPublished(g); len(g.Packages) == 0 {
			g.Packages = []catalog.Package{{Schema: catalog.PackageSchema, Name: p.packageName()}}
		}
	} else {
		if g.Catalog, _, err = template.ParseBasic(document); err != nil {
			return g, err
		}
	}
	g.Bundles = nil
	err = p.eachPending(m.Template, g.Lists, func(v *Version, at placement) {
		for _, channel := range at.Channels {
			g.Catalog = g.WithEntry(p.packageName(), channel, catalog.Entry{Name: v.Name, Replaces: at.Replaces, Skips: at.Skips, SkipRange: at.SkipRange})
		}
		if len(g.Packages) > 0 && len(at.Channels) > 0 {
			g.Packages[0].DefaultChannel = cmp.Or(at.DefaultChannel, g.Packages[0].DefaultChannel, at.Channels[0])
		}
	})
	g.Catalog = g.WithStubs(func(name string) (version semver.Version, isKnown bool) {
		if v := p.Find(name); v != nil {
			return v.Version, true
		}
		return version, false
	})
	return g, err
}

// newestPublished returns the first of a graph's catalogs that the repository has, or an empty one.
func (p *Package) newestPublished(g Graph) catalog.Catalog {
	for _, name := range g.Catalogs {
		if published, err := p.Published(name); err == nil && len(published.Channels) > 0 {
			return published
		}
	}
	return catalog.Catalog{}
}

// eachPending visits the versions whose release-config.yaml asks for a place in a template, and that are still to get it.
// One that the template lacks though it has a higher one has been taken out again, unless it is being submitted.
func (p *Package) eachPending(name string, isListed func(csv string) bool, visit func(*Version, placement)) error {
	if !p.WithPending {
		return nil
	}
	highest := -1
	for i, v := range p.Versions {
		if isListed(v.Name) {
			highest = i
		}
	}
	for i, v := range p.Versions {
		if v.Name == "" || isListed(v.Name) || i < highest && !v.IsSubmitted {
			continue
		}
		document, isThere, err := p.document(filepath.Join(v.Dir, releaseConfigFile))
		var config releaseConfig
		if isThere {
			err = document.Decode(finding.Config, &config)
		}
		if err != nil {
			return err
		}
		for _, at := range config.Templates {
			if at.Template == name {
				visit(v, at)
			}
		}
	}
	return nil
}

// fromSemver knows each image by its tag, or else by the name that a published catalog has for it.
func (p *Package) fromSemver(document manifest.Document, g Graph) (catalog.Catalog, error) {
	t := template.Semver{Minor: true}
	if document.JSON != nil {
		var err error
		if t, err = template.ParseSemver(document); err != nil {
			return catalog.Catalog{}, err
		}
	}
	published := sync.OnceValue(func() (all []catalog.Bundle) {
		for _, name := range g.Catalogs {
			content, _ := p.Published(name) // a new package has none
			all = append(all, content.Bundles...)
		}
		return all
	})
	bundles := map[string]catalog.Bundle{}
	for _, image := range t.Images() {
		tag := strings.TrimPrefix(image[strings.LastIndex(image, ":")+1:], "v")
		if i := slices.IndexFunc(p.Versions, func(v *Version) bool { return strings.TrimPrefix(filepath.Base(v.Dir), "v") == tag }); i >= 0 {
			bundles[image] = catalog.Stub(p.packageName(), p.Versions[i].Name, p.Versions[i].Version)
		} else if i := slices.IndexFunc(published(), func(b catalog.Bundle) bool { return b.Image == image }); i >= 0 {
			bundles[image] = published()[i]
		} else {
			return catalog.Catalog{}, finding.Reject(finding.Template, document.At(), "cannot tell which version "+image+" is without pulling it",
				"name it by the tag of its version, or render the template into catalogs/ first")
		}
	}
	isListed := func(name string) bool {
		return slices.ContainsFunc(t.Images(), func(image string) bool { return bundles[image].Name == name })
	}
	if err := p.eachPending(filepath.Base(g.Source), isListed, func(v *Version, at placement) {
		bundles[v.Dir] = catalog.Stub(p.packageName(), v.Name, v.Version)
		for _, list := range at.Channels {
			t.Add(list, v.Dir)
		}
	}); err != nil || len(bundles) == 0 {
		return catalog.Catalog{}, err
	}
	return t.Catalog(bundles)
}
