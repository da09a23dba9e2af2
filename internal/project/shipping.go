package project

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project/gitrepo"
)

// This file finds the forms in which a project ships its operator. It goes by the files' text, so that it finds a broken one too.

// InstallerFile is what kubebuilder's `make build-installer` writes, for users to apply.
const InstallerFile = "dist/install.yaml"

// ShipsForOLM reports whether the project has a bundle, or the files to make one of.
func (p *Project) ShipsForOLM() bool { return p.declaresOLM() || p.Has("config/manifests") }

// HasOnlyScaffoldForOLM reports whether nothing but config/manifests shows that the project ships for OLM.
func (p *Project) HasOnlyScaffoldForOLM() bool { return !p.declaresOLM() && p.Has("config/manifests") }

// declaresOLM reports whether the project has a bundle, or a setting for one.
func (p *Project) declaresOLM() bool {
	return p.Config.Manifests.Kustomize != "" || p.Config.Install.Mode != "" || p.BundleDir() != ""
}

var (
	deploymentLine = regexp.MustCompile(`(?m)^kind: *["']?Deployment\b`)
	roleLine       = regexp.MustCompile(`(?m)^kind: .*Role`)
	crdLine        = regexp.MustCompile(`(?m)^kind: *["']?CustomResourceDefinition\b`)
	groupLine      = regexp.MustCompile(`(?m)^  group: *["']?([a-z][a-z0-9.-]*\.[a-z0-9-]+)`)
	// placeholder is what a template has, or a file that a script fills in.
	placeholder = regexp.MustCompile(`(?m)^\s*(- )?(name|namespace|image): .*(\{\{|\$\{?[A-Z])`)
)

// Installer returns the committed file that users apply to get the whole operator, or "".
func (p *Project) Installer() string {
	if named := p.Config.Manifests.Installer; named != "" {
		return p.Path(named)
	}
	if p.Has(InstallerFile) && isCommitted(p.Path(InstallerFile)) {
		return p.Path(InstallerFile)
	}
	var found []string
	for _, pattern := range []string{"*.y*ml", "dist/*.y*ml", "deploy/*.y*ml", "manifests/*.y*ml", "install/*.y*ml"} {
		names, _ := fs.Glob(os.DirFS(p.Dir), pattern) // the patterns are valid
		for _, name := range names {
			text, _ := manifest.ReadText(p.Path(name)) // one that cannot be read is no installer
			isWhole := deploymentLine.Match(text) && crdLine.Match(text) && roleLine.Match(text)
			if isWhole && !placeholder.Match(text) && !hasVersion.MatchString(name) && isCommitted(p.Path(name)) {
				found = append(found, p.Path(name))
			}
		}
	}
	if len(found) == 0 {
		return ""
	}
	// The others are variants of it, such as install-openshift.yaml.
	return slices.MinFunc(found, func(a, b string) int { return len(a) - len(b) })
}

// hasVersion matches the name of a file that is kept of some past release.
var hasVersion = regexp.MustCompile(`\d+\.\d+`)

// isCommitted is false for a file that git ignores. That is left from some earlier build.
func isCommitted(path string) bool {
	_, isIgnored := new(gitrepo.Ignores).Why(path)
	return !isIgnored
}

// Charts are those of a project that install its operator.
type Charts struct {
	// Operator is the directory of the chart with the manager, or "".
	Operator string
	// CRDs is that of a chart which has only its CRDs, or "".
	CRDs string
}

// FindCharts tells the operator's chart from those of its operands, of its tests and of other operators. It looks in the whole repository.
func (p *Project) FindCharts() (found Charts) {
	if named := p.Config.Manifests.Chart; named != "" {
		found.Operator = p.Path(named)
	}
	best := 0
	walk(cmp.Or(p.Root, p.Dir), 5, append(slices.Clone(notShipped), "hack", "example", "examples"), func(dir string, d fs.DirEntry) error {
		if !d.IsDir() || !manifest.Exists(filepath.Join(dir, "Chart.yaml")) {
			return nil
		}
		text := chartText(dir)
		switch rank := p.rankChart(dir, text); {
		case !isCommitted(filepath.Join(dir, "Chart.yaml")):
		case !deploymentLine.MatchString(text):
			if crdLine.MatchString(text) && p.isOwnGroupIn(text) {
				found.CRDs = cmp.Or(found.CRDs, dir)
			}
		case rank > best && p.Config.Manifests.Chart == "":
			found.Operator, best = dir, rank
		}
		return filepath.SkipDir // what is below are its dependencies
	})
	return found
}

// rankChart is higher the surer it is that a chart installs the project's manager, and 0 if nothing shows that.
func (p *Project) rankChart(dir, text string) (rank int) {
	var metadata struct {
		Name string `json:"name"`
	}
	if document, err := manifest.ReadOne(filepath.Join(dir, "Chart.yaml")); err == nil {
		_ = document.Decode(finding.Chart, &metadata) // Helm says what is wrong with it
	}
	name := cmp.Or(metadata.Name, filepath.Base(dir))
	if !roleLine.MatchString(text) {
		return 0 // an operator needs permissions
	}
	if p.isOwnGroupIn(text) {
		rank += 4
	}
	if bareName(name) == bareName(p.Name) {
		rank += 2
	}
	if rank > 0 && (strings.Contains(name, "operator") || strings.Contains(name, "controller") || crdLine.MatchString(text)) {
		rank++
	}
	// Outside the project's own directory there may be any other operator's chart, with the same roles.
	isOutside := !strings.HasPrefix(dir+string(filepath.Separator), p.Dir+string(filepath.Separator))
	if isOutside && (rank < 5 || !crdLine.MatchString(text) && rank < 7) {
		return 0
	}
	return rank
}

var nameEnding = regexp.MustCompile(`(-(operator|controller|helm|chart))+$`)

func bareName(name string) string { return nameEnding.ReplaceAllString(name, "") }

// chartText joins a chart's templates and CRDs.
func chartText(dir string) string {
	var all strings.Builder
	walk(dir, 6, []string{"tests"}, func(path string, d fs.DirEntry) error {
		isSubchart := strings.HasPrefix(path, filepath.Join(dir, "charts")+string(filepath.Separator))
		if !d.IsDir() && (manifest.HasExtension(path) || strings.HasSuffix(path, ".tpl")) && (!isSubchart || strings.Contains(path[len(dir):], "crd")) {
			text, _ := manifest.ReadText(path) // Helm says what is wrong with one that cannot be read
			all.Write(text)
			all.WriteByte('\n')
		}
		return nil
	})
	return all.String()
}

// isOwnGroupIn reports whether a text names one of the project's API groups: one that PROJECT lists, or a CRD's that its Go code has.
func (p *Project) isOwnGroupIn(text string) bool {
	for _, api := range p.APIs {
		if slices.Contains(p.ControlledKinds, api.Kind) && strings.Contains(api.Group, ".") && strings.Contains(text, api.Group) {
			return true
		}
	}
	seen := map[string]bool{}
	for _, m := range groupLine.FindAllStringSubmatch(text, -1) {
		if !seen[m[1]] && p.FindInSource(`"`+m[1]+`"`).File != "" {
			return true
		}
		seen[m[1]] = true
	}
	return false
}
