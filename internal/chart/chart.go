// Package chart reads, renders and packs Helm charts with Helm's own library. It gives Helm's
// errors, and each rendered object, a place in the chart's files.
package chart

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// The files that Helm gives a meaning to.
const (
	MetadataFile = "Chart.yaml"
	ValuesFile   = "values.yaml"
	schemaFile   = "values.schema.json"
)

// Chart is a chart's files. A change returns a new one.
type Chart struct {
	// Origin is its directory, its archive, or its reference in a registry.
	Origin string
	helmchart.Metadata

	// files are by their path in the chart, with slashes. Those of its dependencies are below charts/.
	files map[string][]byte
}

// Is reports whether a path is a chart's directory or archive.
func Is(path string) bool {
	return manifest.Exists(filepath.Join(path, MetadataFile)) || strings.HasSuffix(path, ".tgz") && manifest.Exists(path)
}

// Read reads a directory or an archive.
func Read(path string) (*Chart, error) {
	loaded, err := loader.Load(path)
	if errors.Is(err, fs.ErrNotExist) && !manifest.Exists(path) {
		return nil, finding.Reject(finding.Chart, finding.Position{File: path}, "there is no such chart", "name the directory that has Chart.yaml, or a .tgz archive")
	}
	if err != nil {
		return nil, unloadable(path, err)
	}
	return fromLoaded(path, loaded), nil
}

func fromLoaded(origin string, loaded *helmchart.Chart) *Chart {
	c := &Chart{Origin: origin, Metadata: *loaded.Metadata, files: map[string][]byte{}}
	for _, file := range loaded.Raw {
		c.files[file.Name] = file.Data
	}
	return c
}

// unloadable explains why Helm cannot load a chart. Its own errors give no line.
func unloadable(dir string, err error) error {
	for _, name := range []string{MetadataFile, ValuesFile} {
		if _, readErr := manifest.ReadFile(filepath.Join(dir, name)); finding.From(readErr) != nil {
			return readErr
		}
	}
	at := finding.Position{File: dir}
	if metadata, readErr := manifest.ReadOne(filepath.Join(dir, MetadataFile)); readErr == nil {
		_, field, _ := strings.Cut(err.Error(), "chart.metadata.")
		field, _, _ = strings.Cut(field, " ")
		at = metadata.At(field)
	}
	return finding.Reject(finding.Chart, at, "Helm cannot load the chart: "+err.Error(), "correct it; `helm lint` fails for the same reason")
}

// Load returns the chart as Helm takes it. Helm changes what it is given, so each call makes a new one.
func (c *Chart) Load() (*helmchart.Chart, error) {
	var files []*archive.BufferedFile
	for _, name := range slices.Sorted(maps.Keys(c.files)) {
		files = append(files, &archive.BufferedFile{Name: name, Data: c.files[name]})
	}
	loaded, err := loader.LoadFiles(files)
	if err != nil {
		return nil, unloadable(c.Origin, err)
	}
	loaded.Metadata.Version, loaded.Metadata.AppVersion = c.Version, c.AppVersion
	return loaded, nil
}

// Path names one of the chart's files for the user.
func (c *Chart) Path(name string) string { return filepath.Join(c.Origin, filepath.FromSlash(name)) }

// At is the place of a field in Chart.yaml or values.yaml, or else of the nearest one above it.
func (c *Chart) At(file string, field ...string) finding.Position {
	document, err := c.document(file)
	if err != nil {
		return finding.Position{File: c.Path(file)}
	}
	return document.At(field...)
}

func (c *Chart) document(file string) (manifest.Document, error) {
	return manifest.ParseOne(c.Path(file), manifest.Normalize(c.files[file]))
}

func (c *Chart) clone() *Chart {
	next := *c
	next.files = maps.Clone(c.files)
	return &next
}

// Stamped returns the chart as `helm package --version --app-version` would pack it.
func (c *Chart) Stamped(version, appVersion string) *Chart {
	next := *c
	next.Version, next.AppVersion = version, appVersion
	return &next
}

func (c *Chart) String() string { return fmt.Sprintf("%s %s", c.Name, c.Version) }

// relative turns the name by which Helm knows a file, which begins with the chart's, into its path in the chart.
func relative(helmName string) string {
	_, rest, _ := strings.Cut(path.Clean(filepath.ToSlash(helmName)), "/")
	return rest
}
