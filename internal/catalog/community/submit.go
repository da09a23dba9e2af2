package community

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/edit"
	"github.com/slipway-dev/slipway/internal/catalog/template"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// Submission is the files that put one bundle into a checkout of a community repository.
type Submission struct {
	// PackageDir is operators/NAME there.
	PackageDir string
	// Files are those that the checkout lacks, by path.
	Files map[string][]byte
}

// Submit returns a bundle's submission. reviewers go into the ci.yaml of a package that is new.
func Submit(checkout string, source bundle.Source, reviewers []string) (*Submission, error) {
	b, err := source.Bundle()
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(filepath.Join(checkout, OperatorsDir)); err != nil || !info.IsDir() {
		return nil, finding.Reject(finding.Submission, finding.Position{File: checkout}, "this is no community repository: it has no "+OperatorsDir+"/",
			"name your clone of k8s-operatorhub/community-operators, or of redhat-openshift-ecosystem/community-operators-prod")
	}
	if name := b.Package(); !filepath.IsLocal(name) || filepath.Base(name) != name {
		return nil, finding.Reject(finding.Submission, b.AnnotationPosition(bundle.PackageKey), fmt.Sprintf("the package name %q cannot name a directory", name), "use lower-case letters, digits and dashes")
	}
	s := &Submission{PackageDir: filepath.Join(checkout, OperatorsDir, b.Package()), Files: map[string][]byte{}}
	dir := filepath.Join(s.PackageDir, b.CSV.Spec.Version.String())
	if err := s.addBundle(dir, source); err != nil {
		return nil, err
	}
	p, err := Open(s.PackageDir)
	if err != nil {
		return nil, err
	}
	if p.WithPending = true; !HasPackage(s.PackageDir) {
		p.config = newConfig(p, b, reviewers)
		if err := s.add(filepath.Join(s.PackageDir, ConfigFile), p.config); err != nil {
			return nil, err
		}
	}
	if file := filepath.Join(dir, releaseConfigFile); p.config.FBC.Enabled && !manifest.Exists(file) {
		config, err := p.releaseConfigOf(b)
		if err != nil {
			return nil, err
		}
		return s, s.add(file, config)
	}
	return s, nil
}

func (s *Submission) add(file string, content any) error {
	text, err := yaml.Marshal(content)
	s.Files[file] = append([]byte("---\n"), text...)
	return err
}

// addBundle refuses to change a version that the checkout has.
func (s *Submission) addBundle(dir string, source bundle.Source) error {
	present, err := bundle.Read(dir)
	if err != nil {
		return err
	}
	for name, data := range source.Files {
		if !bundle.IsContent(name) && !strings.HasPrefix(name, "tests/") {
			continue
		}
		if data = manifest.Normalize(data); bytes.Equal(manifest.Normalize(present.Files[name]), data) {
			continue
		}
		if len(present.Files) > 0 {
			return finding.Reject(finding.Submission, finding.Position{File: dir}, "the checkout has this version already, with other content",
				"give the change a new version; if this one was never merged, delete its directory first")
		}
		s.Files[present.Path(name)] = data
	}
	return nil
}

// newConfig is file-based where the repository has catalogs, which is what its maintainers ask of new packages.
func newConfig(p *Package, b *bundle.Bundle, reviewers []string) config {
	c := config{Reviewers: reviewers}
	m := mapping{Template: "basic.yaml", Type: template.BasicSchema}
	entries, _ := os.ReadDir(p.catalogsDir()) // OperatorHub's repository has none
	for _, e := range entries {
		if version, isValid := bundle.ParseOpenShift(e.Name()); isValid && b.OpenShift().Has(version) {
			m.Catalogs = append(m.Catalogs, e.Name())
		}
	}
	if slices.SortFunc(m.Catalogs, func(a, b string) int { return newestFirst(b, a) }); len(m.Catalogs) == 0 {
		c.UpdateGraph = "replaces-mode"
		return c
	}
	c.FBC.Enabled, c.FBC.Mapping = true, []mapping{m}
	return c
}

// releaseConfigOf places a bundle in each template that goes to one of its versions of OpenShift.
func (p *Package) releaseConfigOf(b *bundle.Bundle) (c releaseConfig, err error) {
	for _, m := range p.config.FBC.Mapping {
		isWanted := slices.ContainsFunc(m.Catalogs, func(name string) bool {
			version, _ := bundle.ParseOpenShift(name)
			return b.OpenShift().Has(version)
		})
		if !isWanted || slices.ContainsFunc(c.Templates, func(at placement) bool { return at.Template == m.Template }) {
			continue
		}
		if m.Type == template.SemverSchema {
			c.Templates = append(c.Templates, placement{Template: m.Template, Channels: []string{semverListOf(b)}})
			continue
		}
		g, err := p.fromTemplate(m)
		if err != nil {
			return c, err
		}
		for _, channel := range edit.Channels(g.Catalog, b.Package(), b.Channels()) {
			entry, err := edit.Join(g.Catalog, b.Package(), channel, b.CSV.Spec.Version.Version, catalog.Entry{}, b.Edges())
			if err != nil {
				return c, err
			}
			ch, _ := g.Channel(b.Package(), channel)
			if graph := g.Graph(ch); graph.Versions[graph.Head].GT(b.CSV.Spec.Version.Version) {
				return c, finding.Reject(finding.Submission, finding.Position{File: g.Source}, fmt.Sprintf("%s is lower than %s, the head of channel %s", b.CSV.Name, graph.Head, channel),
					"give the bundle a channel of its own, since "+releaseConfigFile+" cannot change another version's edges")
			}
			c.Templates = append(c.Templates, placement{Template: m.Template, Channels: []string{channel}, Replaces: entry.Replaces, Skips: entry.Skips, SkipRange: entry.SkipRange})
		}
	}
	if len(c.Templates) == 0 {
		return c, finding.Reject(finding.Submission, p.config.source.At("fbc"), "no template here goes to a version of OpenShift that the bundle is for",
			"map a template to those catalogs under fbc.catalog_mapping, or widen the bundle's "+bundle.OpenShiftKey)
	}
	return c, nil
}

// semverListOf is the list of a semver template that a bundle's channel is named after, or else the stable one.
func semverListOf(b *bundle.Bundle) string {
	for _, list := range []string{"Candidate", "Fast"} {
		if strings.HasPrefix(b.Channel(), strings.ToLower(list)) {
			return list
		}
	}
	return "Stable"
}
