package chart

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	repo "helm.sh/helm/v4/pkg/repo/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/stall"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// MissingError says that a chart depends on another, which could not be had. That is no fault of the chart.
type MissingError struct{ finding.Finding }

func (e *MissingError) Error() string { return e.Message }

// maxDepth bounds a chain of dependencies in other directories, which may be a cycle.
const maxDepth = 8

// WithDependencies returns the chart with those that its charts/ lacks, as `helm dependency build` would put them there.
// Given any sets of values, it passes over one that each of them turns off. remote says which hosts may be asked.
func (c *Chart) WithDependencies(ctx context.Context, remote store.Remote, values ...Values) (*Chart, error) {
	return c.withDependencies(ctx, remote, values, 0)
}

func (c *Chart) withDependencies(ctx context.Context, remote store.Remote, values []Values, depth int) (*Chart, error) {
	loaded, err := c.Load()
	if err != nil {
		return nil, err
	}
	next := c.clone()
	for i, d := range c.Dependencies {
		isThere := slices.ContainsFunc(loaded.Dependencies(), func(other *helmchart.Chart) bool { return other.Name() == d.Name })
		isNeeded := len(values) == 0 || slices.ContainsFunc(values, func(v Values) bool { return isEnabled(loaded, d, v) })
		if isThere || !isNeeded {
			continue
		}
		at := c.At(MetadataFile, "dependencies", strconv.Itoa(i))
		var dependency *Chart
		if dir, isLocal := strings.CutPrefix(d.Repository, "file://"); !isLocal {
			dependency, err = fetchDependency(ctx, remote, d.Repository, d.Name, lockedVersion(loaded, d), at)
		} else if depth >= maxDepth || !Is(c.Path(dir)) {
			err = finding.Reject(finding.Chart, at, "dependency "+d.Name+" is not in "+dir+", or depends on itself", "correct its repository")
		} else if dependency, err = Read(filepath.Clean(c.Path(dir))); err == nil {
			dependency, err = dependency.withDependencies(ctx, remote, nil, depth+1)
		}
		if err != nil {
			return nil, err
		}
		for name, data := range dependency.files {
			next.files["charts/"+d.Name+"/"+name] = data
		}
	}
	return next, nil
}

// isEnabled follows a dependency's condition, of which the first path that holds a boolean decides.
func isEnabled(c *helmchart.Chart, d *helmchart.Dependency, values Values) bool {
	merged, err := commonutil.CoalesceValues(c, values.Table())
	if err != nil {
		return true
	}
	for path := range strings.SplitSeq(d.Condition, ",") {
		value, _ := merged.PathValue(strings.TrimSpace(path)) // one that is absent decides nothing
		if isOn, decides := value.(bool); decides {
			return isOn
		}
	}
	return true
}

// SwitchOf returns the value that turns a dependency off, if the chart has that dependency and the values leave it on.
func (c *Chart) SwitchOf(name string, values Values) (path string) {
	loaded, err := c.Load()
	for _, d := range c.Dependencies {
		if err == nil && d.Name == name && isEnabled(loaded, d, values) {
			path, _, _ = strings.Cut(d.Condition, ",")
		}
	}
	return strings.TrimSpace(path)
}

func lockedVersion(c *helmchart.Chart, d *helmchart.Dependency) string {
	if c.Lock != nil {
		for _, locked := range c.Lock.Dependencies {
			if locked.Name == d.Name {
				return locked.Version
			}
		}
	}
	return d.Version
}

// Fetch gets a chart from a repository or a registry. version may be a range.
func Fetch(ctx context.Context, remote store.Remote, repository, name, version string) (*Chart, error) {
	if strings.HasPrefix(repository, Scheme) {
		return pullBest(ctx, remote, strings.TrimSuffix(repository, "/")+"/"+name, version)
	}
	return download(ctx, repository, name, version)
}

// fetchDependency is Fetch for the hosts that may be asked.
func fetchDependency(ctx context.Context, remote store.Remote, repository, name, version string, at finding.Position) (c *Chart, err error) {
	missing := func(why, fix string) error {
		f := finding.New(finding.Warning, finding.Chart, "the chart depends on %s %s, which is not in its charts/: %s", name, version, why)
		return &MissingError{f.At(at).WithFix("%s", fix)}
	}
	const build = "run `helm dependency build` in the chart"
	address, err := url.Parse(repository)
	switch {
	case err != nil || address.Host == "":
		return nil, missing("it names no repository by its URL", build)
	case !remote.MayAsk(address.Host):
		return nil, missing("slipway was not told to ask "+address.Host, "pass --online to fetch it, or "+build)
	}
	c, err = Fetch(ctx, remote, repository, name, version)
	if err != nil && ctx.Err() == nil {
		return nil, missing(err.Error(), "correct its repository and version, or "+build+" where that can be reached")
	}
	return c, err
}

// download gets a chart from a repository that is served over HTTP.
func download(ctx context.Context, repository, name, version string) (*Chart, error) {
	data, err := get(ctx, strings.TrimSuffix(repository, "/")+"/index.yaml")
	if err != nil {
		return nil, err
	}
	var index repo.IndexFile
	if err := yaml.Unmarshal(data, &index); err != nil {
		return nil, fmt.Errorf("%s is no chart repository: %w", repository, err)
	}
	index.Entries = map[string]repo.ChartVersions{name: slices.DeleteFunc(index.Entries[name], func(v *repo.ChartVersion) bool {
		return v == nil || v.Metadata == nil || len(v.URLs) == 0
	})}
	index.SortEntries()
	entry, err := index.Get(name, version)
	if err != nil {
		return nil, fmt.Errorf("%s does not have it", repository)
	}
	address, err := repo.ResolveReferenceURL(repository, entry.URLs[0])
	if err != nil {
		return nil, err
	}
	if data, err = get(ctx, address); err != nil {
		return nil, err
	}
	return unpack(address, data)
}

// silence is how long a repository may stay silent.
const silence = 30 * time.Second

func get(ctx context.Context, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Transport: stall.Transport(ctx, http.DefaultTransport, silence)}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s", address, response.Status)
	}
	return io.ReadAll(io.LimitReader(response.Body, manifest.MaxFileSize))
}

func unpack(origin string, archive []byte) (*Chart, error) {
	loaded, err := loader.LoadArchive(bytes.NewReader(archive))
	if err != nil {
		return nil, fmt.Errorf("%s is no chart: %w", origin, err)
	}
	return fromLoaded(origin, loaded), nil
}
