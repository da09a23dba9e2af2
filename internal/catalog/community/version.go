package community

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// csvHead is the part of a ClusterServiceVersion that places it in the graph.
type csvHead struct {
	Kind     string `json:"kind"`
	Metadata struct {
		Name        string `json:"name"`
		Annotations struct {
			SkipRange string `json:"olm.skipRange"`
		} `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Version  json.RawMessage `json:"version"`
		Replaces string          `json:"replaces"`
		Skips    []string        `json:"skips"`
	} `json:"spec"`
}

// readVersion makes what it can of a bundle's files. Whatever is wrong with them shows when the bundle is parsed.
func (p *Package) readVersion(dir string, files []string) *Version {
	v := &Version{Dir: dir, OpenShift: bundle.AnyOpenShift}
	v.Version, _ = semver.ParseTolerant(filepath.Base(dir))
	// A file is told by its content, but the usual name spares reading the CRDs.
	isLikely := func(file string) int {
		if name := strings.ToLower(filepath.Base(file)); strings.Contains(name, "clusterserviceversion") || strings.Contains(name, "csv") {
			return 0
		}
		return 1
	}
	for _, file := range slices.SortedStableFunc(slices.Values(files), func(a, b string) int { return isLikely(a) - isLikely(b) }) {
		switch within := filepath.Dir(file); {
		case within == filepath.Join(dir, "manifests") && v.Name == "":
			p.readCSV(v, file)
		case within == filepath.Join(dir, "metadata") && v.Package == "" && manifest.HasExtension(file):
			data, _ := p.read(file)
			annotated := bundle.OfAnnotations(file, data)
			v.Package, v.Channels, v.DefaultChannel = annotated.Package(), annotated.Channels(), annotated.Annotations[bundle.DefaultChannelKey]
			v.OpenShift = annotated.OpenShift()
		}
	}
	return v
}

func (p *Package) readCSV(v *Version, file string) {
	data, _ := p.read(file)
	if data = manifest.Normalize(data); !bytes.Contains(data, []byte(v1alpha1.ClusterServiceVersionKind)) {
		return
	}
	documents, _ := manifest.Parse(file, data)
	var csv csvHead
	if len(documents) > 0 {
		_ = json.Unmarshal(documents[0].JSON, &csv) // a field of another type stays empty
	}
	if csv.Kind != v1alpha1.ClusterServiceVersionKind {
		return
	}
	v.Entry = catalog.Entry{Name: csv.Metadata.Name, Replaces: csv.Spec.Replaces, Skips: csv.Spec.Skips, SkipRange: csv.Metadata.Annotations.SkipRange}
	if version, err := semver.ParseTolerant(strings.Trim(string(csv.Spec.Version), `"`)); err == nil {
		v.Version = version
	}
}

// packageName is the one under which it is published, which need not be the directory's.
func (p *Package) packageName() (name string) {
	for _, v := range p.Versions {
		name = cmp.Or(v.Package, name)
	}
	return cmp.Or(name, p.Name)
}
