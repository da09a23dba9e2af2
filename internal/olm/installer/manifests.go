package installer

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/blang/semver/v4"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

const (
	// Pinned is the release that is installed unless the user names another.
	Pinned = "0.46.0"
	// Latest stands for whichever release is the newest.
	Latest = "latest"
	// ReleasesURL is where upstream publishes them.
	ReleasesURL = "https://github.com/operator-framework/operator-lifecycle-manager/releases"

	downloadTimeout = 2 * time.Minute
)

// Source says where OLM's manifests are: in Dir, or else in a release.
type Source struct {
	Dir string
	// Version is empty if the user has named none.
	Version string
	// URL has the layout of ReleasesURL.
	URL string
}

// sameVersion ignores a leading v.
func sameVersion(a, b string) bool { return strings.TrimPrefix(a, "v") == strings.TrimPrefix(b, "v") }

// read returns the objects, which must be OLM's.
func (s Source) read(ctx context.Context) (objects []manifest.Object, err error) {
	from := s.Dir
	if from != "" {
		objects, err = readDir(from)
	} else {
		from = s.releaseURL()
		for _, file := range []string{"crds.yaml", "olm.yaml"} {
			more, err := download(ctx, from+"/"+file)
			if err != nil {
				return nil, err
			}
			objects = append(objects, more...)
		}
	}
	if err != nil {
		return nil, err
	}
	for _, needed := range []string{"CustomResourceDefinition subscriptions.operators.coreos.com", "Deployment olm-operator", "Deployment catalog-operator", "ClusterServiceVersion packageserver"} {
		if !slices.ContainsFunc(objects, func(o manifest.Object) bool { return o.String() == needed }) {
			return nil, finding.Reject(finding.Manifest, finding.Position{File: from}, "these are not all of OLM's manifests: there is no "+needed, "give crds.yaml and olm.yaml of a release, or all that its chart renders")
		}
	}
	return objects, nil
}

func (s Source) releaseURL() string {
	base, tag := strings.TrimSuffix(s.URL, "/"), strings.TrimPrefix(s.Version, "v")
	if tag == Latest {
		return base + "/latest/download"
	}
	if version, err := semver.Parse(tag); err != nil || version.GE(semver.Version{Minor: 17}) { // earlier tags have no v
		tag = "v" + tag
	}
	return base + "/download/" + tag
}

func readDir(dir string) (objects []manifest.Object, err error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, finding.Reject(finding.Manifest, finding.Position{File: dir}, "no such directory", "name the directory that holds crds.yaml and olm.yaml")
	}
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") || !manifest.HasExtension(name) {
			return err
		}
		more, err := manifest.ReadObjects(filepath.Join(dir, filepath.FromSlash(name)))
		objects = append(objects, more...)
		return err
	})
	return objects, err
}

func download(ctx context.Context, url string) ([]manifest.Object, error) {
	const offline = "download crds.yaml and olm.yaml elsewhere, and pass their directory as --manifests"
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, finding.WithFix(fmt.Errorf("downloading OLM: %w", err), offline)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return nil, finding.Reject(finding.Version, finding.Position{}, url+" does not exist", "name a release of OLM, such as --version "+Pinned)
	} else if response.StatusCode != http.StatusOK {
		return nil, finding.WithFix(fmt.Errorf("downloading %s: %s", url, response.Status), offline)
	}
	text, err := manifest.ReadAll(url, response.Body)
	if err != nil {
		return nil, finding.WithFix(fmt.Errorf("downloading %s: %v", url, err), offline) //nolint:errorlint // a broken connection is no fault of the input
	}
	return manifest.ParseObjects(url, manifest.Normalize(text))
}
