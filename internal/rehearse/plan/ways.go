package plan

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/artifact"
	"github.com/slipway-dev/slipway/internal/catalog/community"
	"github.com/slipway-dev/slipway/internal/chart"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/gitrepo"
)

// Via is a way in which an operator ships, and so is installed.
type Via string

// The ways. OLM is its version 0.
const (
	OLM       Via = "olm"
	OLMv1     Via = "olm-v1"
	Helm      Via = "helm"
	Manifests Via = "manifests"
)

// Vias are all of them, in the order of a report.
var Vias = []Via{OLM, OLMv1, Helm, Manifests}

// HasBundle reports whether it is a bundle that is installed this way.
func (v Via) HasBundle() bool { return v == OLM || v == OLMv1 }

// Title names the way for people.
func (v Via) Title() string {
	return map[Via]string{OLM: "OLM", OLMv1: "OLM v1", Helm: "Helm", Manifests: "plain manifests"}[v]
}

// Ways returns those in which the new release ships: the ones that slipway.yaml lists, or else that the options and the files show.
// A project that cannot be read gets OLM, and Load then says what is wrong with it.
func Ways(o Options) (ways []Via, isChosen bool) {
	for _, given := range []struct {
		source string
		way    Via
	}{{o.BundleSource, OLM}, {o.ChartSource, Helm}, {o.ManifestsSource, Manifests}} {
		if given.source != "" {
			ways = append(ways, given.way)
		}
	}
	if len(ways) > 0 {
		return ways, true
	}
	p := o.Project
	if p == nil {
		var err error
		if p, err = OpenProject(o.Dir); err != nil {
			return []Via{OLM}, false
		}
	}
	for _, name := range p.Config.Via {
		ways = append(ways, Via(name))
	}
	if len(ways) > 0 {
		return ways, true
	}
	return WaysOf(p), false
}

// WaysOf returns those that a project's files show.
func WaysOf(p *project.Project) (ways []Via) {
	if p.ShipsForOLM() {
		ways = append(ways, OLM)
	}
	if p.FindCharts().Operator != "" {
		ways = append(ways, Helm)
	}
	if p.Installer() != "" || len(ways) == 0 && len(p.Deployed()) > 0 {
		ways = append(ways, Manifests)
	}
	if len(ways) == 0 {
		return []Via{OLM}
	}
	return ways
}

// BrokenScaffold returns why no bundle can be made of a project whose only sign of OLM is config/manifests.
// operator-sdk writes that directory into every project, and one that ships only in other ways often lets it rot.
func BrokenScaffold(ctx context.Context, o Options) []finding.Finding {
	p, err := OpenProject(o.Dir)
	if err != nil || !p.HasOnlyScaffoldForOLM() {
		return nil
	}
	_, err = p.Render(ctx)
	return finding.From(err)
}

// IsOnlyKustomization reports whether the project has config/default, and no form of its own for any way.
func IsOnlyKustomization(o Options) bool {
	p, err := OpenProject(o.Dir)
	return err == nil && !p.ShipsForOLM() && p.Installer() == "" && p.FindCharts().Operator == ""
}

// OpenProject reads the project in a directory or below it, and knows the repository around that.
func OpenProject(dir string) (*project.Project, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	root := dir
	if repo, err := gitrepo.Open(dir); err == nil {
		root = above(dir, repo.Subdir)
	}
	return project.LoadIn(root, project.Locate(dir))
}

// above returns the directory of which dir is a path below.
func above(dir, path string) string {
	if path == "." {
		return dir
	}
	return filepath.Join(dir, strings.Repeat("../", strings.Count(path, "/")+1))
}

// isChart reports whether an argument of --from is a chart, by its form alone.
func isChart(source string) bool { return strings.HasPrefix(source, chart.Scheme) || chart.Is(source) }

// WayOf returns the way that an argument of --from belongs to. It is empty for source, which serves every way.
func WayOf(dir, source string) Via {
	if isChart(source) {
		return Helm
	}
	if isManifests(source) {
		return Manifests
	}
	if isDirectory(source) {
		if project.Is(source) || !bundle.IsDir(source) && !isCatalog(source) {
			return ""
		}
		return OLM
	}
	if repo, err := gitrepo.Open(dir); err == nil {
		if _, err := repo.Resolve(source); err == nil {
			return ""
		}
	}
	if _, isImage := artifact.ParseImage(source); isImage {
		return OLM
	}
	return ""
}

func isCatalog(dir string) bool {
	if manifest.Exists(filepath.Join(dir, "go.mod")) {
		return false
	}
	if community.IsPackage(dir) {
		return true
	}
	content, err := catalog.Outline(catalog.Directory(dir), nil)
	return err == nil && len(content.Bundles) > 0
}

// Serving returns those arguments of --from that a way can upgrade from.
func (v Via) Serving(dir string, from []string) []string {
	return slices.DeleteFunc(slices.Clone(from), func(source string) bool {
		way := WayOf(dir, source)
		return way != "" && way != v && (way != OLM || v != OLMv1)
	})
}
