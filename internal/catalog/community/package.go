// Package community reads the layout of OperatorHub's and OpenShift's community repositories: operators/NAME has
// a directory for each version's bundle, and a ci.yaml that says how those are joined into an upgrade graph.
package community

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// The names in a repository.
const (
	OperatorsDir      = "operators"
	catalogsDir       = "catalogs"
	ConfigFile        = "ci.yaml"
	templatesDir      = "catalog-templates"
	releaseConfigFile = "release-config.yaml"
)

// Package is the directory of one operator.
type Package struct {
	Dir string
	// Name is the directory's.
	Name string
	// Versions are lowest first.
	Versions []*Version
	// WithPending puts into its graphs the versions that a release-config.yaml places, though the templates lack them so far.
	WithPending bool

	config config
	// read returns a file below Dir, or one of the repository's published catalogs.
	read func(path string) ([]byte, error)
}

// Version is the directory of one bundle, and what the graph needs of that.
type Version struct {
	Dir string
	// Entry has its CSV's name and edges. The name is empty if the CSV cannot be read.
	catalog.Entry
	Version semver.Version
	// These are from its annotations.
	Package        string
	Channels       []string
	DefaultChannel string
	OpenShift      bundle.OpenShiftRange
	// IsSubmitted is set by a caller who knows that it is new in the repository.
	IsSubmitted bool
}

// config is ci.yaml.
type config struct {
	UpdateGraph string `json:"updateGraph,omitempty"`
	FBC         struct {
		Enabled bool      `json:"enabled"`
		Mapping []mapping `json:"catalog_mapping"`
	} `json:"fbc,omitzero"`
	Reviewers []string `json:"reviewers,omitempty"`

	source manifest.Document
}

// mapping says which of the published catalogs are rendered from a template.
type mapping struct {
	Template string   `json:"template_name"`
	Catalogs []string `json:"catalog_names"`
	Type     string   `json:"type"`
}

// IsPackage reports whether a directory is laid out as operators/NAME. Without a ci.yaml, it has only bundles that are named for their versions.
func IsPackage(dir string) bool {
	entries, _ := os.ReadDir(dir) // what cannot be read is none
	hasBundle := false
	for _, e := range entries {
		if e.Name() == ConfigFile {
			return !manifest.Exists(filepath.Join(dir, "go.mod"))
		}
		if _, err := semver.ParseTolerant(e.Name()); err == nil && bundle.IsDir(filepath.Join(dir, e.Name())) {
			hasBundle = true
		}
	}
	return hasBundle && !slices.ContainsFunc(entries, func(e os.DirEntry) bool { return manifest.HasExtension(e.Name()) || e.Name() == "go.mod" })
}

// Packages returns the directories of the packages in a repository, in its operators/, or that one alone.
func Packages(dir string) (dirs []string, err error) {
	if IsPackage(dir) {
		return []string{dir}, nil
	}
	within := dir
	if manifest.Exists(filepath.Join(dir, OperatorsDir)) {
		within = filepath.Join(dir, OperatorsDir)
	}
	entries, err := os.ReadDir(within)
	if err != nil && !manifest.IsMissing(err) {
		return nil, manifest.Unreadable(within, err)
	}
	for _, e := range entries {
		if own := filepath.Join(within, e.Name()); !strings.HasPrefix(e.Name(), ".") && HasPackage(own) {
			dirs = append(dirs, own)
		}
	}
	if len(dirs) == 0 {
		return nil, finding.Reject(finding.Catalog, finding.Position{File: dir}, "found no package here, as operators/NAME/VERSION/manifests",
			"name a checkout of a community repository, or one package's directory; `slipway catalog validate` checks a file-based catalog")
	}
	return dirs, nil
}

// HasPackage reports whether a directory that should be a package's has a ci.yaml or a bundle.
func HasPackage(dir string) bool {
	return manifest.Exists(filepath.Join(dir, ConfigFile)) || len(bundleDirs(dir, 1)) > 0
}

// bundleDirs returns those of a package: at most so many, or with -1 all.
func bundleDirs(dir string, most int) (dirs []string) {
	entries, _ := os.ReadDir(dir) // a file has none
	for _, e := range entries {
		if own := filepath.Join(dir, e.Name()); len(dirs) != most && (manifest.Exists(filepath.Join(own, "manifests")) || manifest.Exists(filepath.Join(own, "metadata"))) {
			dirs = append(dirs, own)
		}
	}
	return dirs
}

// Open reads a package's ci.yaml, and of each bundle only its annotations and its CSV.
func Open(dir string) (*Package, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	p := &Package{Dir: dir, Name: filepath.Base(absolute), read: manifest.ReadBytes}
	for _, own := range bundleDirs(dir, -1) {
		var files []string
		for _, sub := range []string{"manifests", "metadata"} {
			entries, _ := os.ReadDir(filepath.Join(own, sub)) // checking the bundle says what is wrong
			for _, e := range entries {
				files = append(files, filepath.Join(own, sub, e.Name()))
			}
		}
		p.Versions = append(p.Versions, p.readVersion(own, files))
	}
	return p, p.finish()
}

// finish reads ci.yaml, and puts the versions in order.
func (p *Package) finish() error {
	slices.SortFunc(p.Versions, func(a, b *Version) int { return cmp.Or(a.Version.Compare(b.Version), strings.Compare(a.Dir, b.Dir)) })
	p.config = config{}
	document, isThere, err := p.document(filepath.Join(p.Dir, ConfigFile))
	if !isThere {
		return err
	}
	p.config.source = document
	if err := document.Decode(finding.Config, &p.config); err != nil {
		return err
	}
	if mode := p.config.UpdateGraph; mode != "" && modes[mode] == nil {
		return finding.Reject(finding.Config, document.At("updateGraph"), fmt.Sprintf("%q is no way of joining versions", mode), "set updateGraph to replaces-mode or semver-mode")
	}
	return nil
}

// document reads the first one of a file. A file that is missing or empty is no error.
func (p *Package) document(file string) (d manifest.Document, isThere bool, err error) {
	data, err := p.read(file)
	if manifest.IsMissing(err) {
		return d, false, nil
	} else if err != nil {
		return d, false, err
	}
	documents, err := manifest.Parse(file, manifest.Normalize(data))
	if len(documents) == 0 {
		return d, false, err
	}
	return documents[0], true, nil
}

// Find returns the version with a CSV's name, or nil.
func (p *Package) Find(name string) *Version {
	if i := slices.IndexFunc(p.Versions, func(v *Version) bool { return v.Name == name && name != "" }); i >= 0 {
		return p.Versions[i]
	}
	return nil
}

// Earlier returns the package as it was before some changes. old has the files of each bundle's directory that has
// changed, as they were listed then, and read returns any file as it was.
func (p *Package) Earlier(old map[string][]string, read func(path string) ([]byte, error)) (*Package, error) {
	earlier := &Package{Dir: p.Dir, Name: p.Name, WithPending: p.WithPending, read: read}
	earlier.Versions = slices.DeleteFunc(slices.Clone(p.Versions), func(v *Version) bool { _, hasChanged := old[v.Dir]; return hasChanged })
	for dir, files := range old {
		if v := earlier.readVersion(dir, files); v.Name != "" {
			earlier.Versions = append(earlier.Versions, v)
		}
	}
	return earlier, earlier.finish()
}

// TemplatesOf returns the directory in which a package's graph is edited.
func TemplatesOf(dir string) (string, error) {
	templates := filepath.Join(dir, templatesDir)
	if !manifest.Exists(templates) {
		return "", finding.Reject(finding.Catalog, finding.Position{File: dir}, "this package's graph comes from its bundles, so there is no catalog to edit",
			"add a version with `slipway bundle submit`, or change spec.replaces and spec.skips in a ClusterServiceVersion")
	}
	return templates, nil
}
