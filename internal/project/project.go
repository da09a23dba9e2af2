// Package project reads a kubebuilder or operator-sdk project as it is: PROJECT, slipway.yaml and config/.
package project

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// Project is an operator's source on disk.
type Project struct {
	Dir string
	// Root is the repository around it, in which its chart and its examples may be. It is empty if that is not known.
	Root string
	// Name is the OLM package's name, unless a committed bundle says otherwise.
	Name string
	// Module is the Go module's path, and ModuleDir the directory of its go.mod.
	Module, ModuleDir string
	// ControlledKinds are the kinds for which PROJECT lists a controller.
	ControlledKinds []string
	// Layout names the plugins that scaffolded it.
	Layout []string
	// APIs are the kinds whose Go types PROJECT lists.
	APIs   []schema.GroupVersionKind
	Config Config
	// Overlay holds files that are yet to be written, by absolute path. The manifests are rendered as if they were.
	Overlay map[string][]byte
}

type projectFile struct {
	ProjectName string `json:"projectName"`
	Layout      any    `json:"layout"` // a list, or in older projects one name
	Resources   []struct {
		Kind       string `json:"kind"`
		Controller bool   `json:"controller"`
		Group      string `json:"group"`
		Domain     string `json:"domain"`
		Version    string `json:"version"`
	} `json:"resources"`
}

// Is reports whether a directory is laid out as a project. A Go module that only has a chart or an installer is one too, for Load.
func Is(dir string) bool {
	return slices.ContainsFunc([]string{"PROJECT", ConfigFile, "config/default", "config/manifests", "bundle/manifests"}, (&Project{Dir: dir}).Has)
}

// Load reads the project in dir, which must have Go source.
func Load(dir string) (*Project, error) { return LoadIn("", dir) }

// LoadIn is Load for a project in a repository, whose directory is root.
func LoadIn(root, dir string) (*Project, error) {
	p, err := open(root, dir)
	if err == nil && p.ModuleDir == "" {
		return nil, finding.Reject(finding.Project, finding.Position{File: p.Dir}, "not a Go operator project: there is no go.mod",
			"slipway compiles the manager itself, so run it on the Go source; rehearse any other operator with --bundle")
	}
	return p, err
}

// Open is Load for a project that may have only manifests.
func Open(dir string) (*Project, error) { return open("", dir) }

func open(root, dir string) (*Project, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	const fix = "use the directory that holds the operator's go.mod and config/"
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, finding.Reject(finding.Project, finding.Position{File: dir}, "no such directory", fix)
	}
	p := &Project{Dir: dir, Root: root}
	if err := p.readModule(); err != nil {
		return nil, err
	}
	if err := p.readProjectFile(); err != nil {
		return nil, err
	}
	if p.Config, err = loadConfig(p.Path(ConfigFile)); err != nil {
		return nil, err
	}
	if !Is(dir) && (p.ModuleDir != dir || p.FindCharts().Operator == "" && p.Installer() == "") {
		return nil, finding.Reject(finding.Project, finding.Position{File: dir},
			"not an operator project: there is no PROJECT, slipway.yaml, config/default or bundle/, and no go.mod with a chart or an installer", fix)
	}
	return p, nil
}

// Settings returns a project that has nothing but the slipway.yaml of dir, if there is one.
func Settings(dir string) (p *Project, err error) {
	p = &Project{}
	if p.Dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if !p.Has(".") {
		return nil, finding.Reject(finding.Project, finding.Position{File: p.Dir}, "no such directory", "name the directory that holds "+ConfigFile+", or none")
	}
	p.Config, err = loadConfig(p.Path(ConfigFile))
	return p, err
}

// Path returns the absolute path of a file of the project.
func (p *Project) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(p.Dir, filepath.FromSlash(name))
}

// Has reports whether the project has the file or directory.
func (p *Project) Has(name string) bool {
	_, err := os.Stat(p.Path(name))
	return err == nil
}

func (p *Project) readModule() error {
	for dir := p.Dir; ; dir = filepath.Dir(dir) {
		file := filepath.Join(dir, "go.mod")
		text, err := manifest.ReadText(file)
		if err == nil {
			if p.Module, p.ModuleDir = modfile.ModulePath(text), dir; p.Module == "" {
				return finding.Reject(finding.Project, finding.Position{File: file, Line: 1}, "go.mod names no module", "add a module line")
			}
			return nil
		}
		if !manifest.IsMissing(err) {
			return fmt.Errorf("reading %s: %w", file, err)
		}
		if dir == filepath.Dir(dir) {
			return nil
		}
	}
}

func (p *Project) readProjectFile() error {
	var file projectFile
	document, err := manifest.ReadOne(p.Path("PROJECT"))
	if err == nil {
		err = document.Decode(finding.Project, &file)
	}
	if err != nil && !manifest.IsMissing(err) {
		return err
	}
	unversioned, _, _ := module.SplitPathVersion(p.Module)
	p.Name = cmp.Or(file.ProjectName, strings.ToLower(path.Base(cmp.Or(unversioned, filepath.ToSlash(p.Dir)))))
	if file.Layout != nil {
		p.Layout = strings.Fields(strings.Trim(fmt.Sprint(file.Layout), "[]"))
	}
	for _, r := range file.Resources {
		if api := (schema.GroupVersionKind{Group: strings.Trim(r.Group+"."+r.Domain, "."), Version: r.Version, Kind: r.Kind}); !slices.Contains(p.APIs, api) {
			p.APIs = append(p.APIs, api)
		}
		if r.Controller {
			p.ControlledKinds = append(p.ControlledKinds, r.Kind)
		}
	}
	return nil
}

// CatalogDir is where the project keeps its file-based catalog, or would.
func (p *Project) CatalogDir() string { return cmp.Or(p.Config.Publish.Catalog, "catalog") }
