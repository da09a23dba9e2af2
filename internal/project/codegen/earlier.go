package codegen

import (
	"os"
	"regexp"

	"golang.org/x/mod/semver"
	"sigs.k8s.io/controller-tools/pkg/genall"
	"sigs.k8s.io/controller-tools/pkg/markers"
)

// VersionAnnotation is where a CRD says which controller-gen wrote it.
const VersionAnnotation = "controller-gen.kubebuilder.io/version"

var stamp = regexp.MustCompile(`(?m)^ +` + regexp.QuoteMeta(VersionAnnotation) + `: *"?([^"\s]+)`)

// writerOf returns the version of controller-gen that wrote the CRD in a file, or "".
func writerOf(path string) string {
	text, _ := os.ReadFile(path) // a new file has no writer
	if match := stamp.FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return ""
}

// isBefore reports whether a writer is known to be older than a version.
func isBefore(writer, version string) bool {
	return semver.IsValid(writer) && semver.Compare(writer, version) < 0
}

// markerSince gives the first controller-gen that acts on a marker. It lists those that source may
// have had for other tools' sake long before, as Kubernetes' own types do.
var markerSince = map[string]string{
	"default":  "v0.16.0",
	"required": "v0.16.0",
	// Until then, omitempty overruled it.
	"kubebuilder:validation:Required": "v0.16.0",

	"k8s:optional":   "v0.20.0",
	"k8s:required":   "v0.20.0",
	"k8s:enum":       "v0.21.0",
	"k8s:immutable":  "v0.21.0",
	"k8s:listType":   "v0.22.0",
	"k8s:listMapKey": "v0.22.0",
	"k8s:maxItems":   "v0.23.0",
	"k8s:minimum":    "v0.23.0",
	"k8s:maximum":    "v0.23.0",
}

// earlierCRD is a CRD as the controller-gen that wrote its file would generate it now.
type earlierCRD struct {
	Writer string
	// Content is nil if that reads the same markers as this one.
	Content []byte
}

// generateAsEarlier generates the CRDs again for each older controller-gen that wrote one of their
// files, with only the markers that it knew.
func (g *generation) generateAsEarlier(shared genall.GenerationContext, j job, files map[string][]byte) (err error) {
	all := shared.Collector.AllDefinitions()
	byWriter := map[string]map[string][]byte{}
	for path := range files {
		writer := writerOf(path)
		// Trimming has taken the comments out of the loaded packages.
		if byWriter[writer] == nil && isBefore(writer, Version) && !g.project.Config.Generators.TrimDescriptions {
			shared.Collector, err = collectorOf(writer, all)
			if err != nil {
				return err
			}
			byWriter[writer], err = g.capture(shared, j)
			if err != nil {
				return err
			}
		}
		g.Earlier[path] = earlierCRD{writer, byWriter[writer][path]}
	}
	return nil
}

func collectorOf(writer string, all []*markers.Definition) (*markers.Collector, error) {
	known := &markers.Registry{}
	for _, definition := range all {
		if since, listed := markerSince[definition.Name]; listed && isBefore(writer, since) {
			continue
		}
		if err := known.Register(definition); err != nil {
			return nil, err
		}
	}
	return &markers.Collector{Registry: known}, nil
}
