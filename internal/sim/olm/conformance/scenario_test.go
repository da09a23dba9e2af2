package conformance

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/catalog"
)

// fields are an object of any kind, or a part of one. As a patch, they follow JSON merge patch.
type fields = map[string]any

// scenario is one entry of a file in testdata/scenarios. In all of it, $ stands for a prefix that is the run's alone.
type scenario struct {
	// Apart is why it cannot run beside others, if so.
	Apart string
	// Namespaces are those that it needs besides $home, with their labels.
	Namespaces map[string]map[string]string
	// Bundles are keyed PACKAGE.vN, for version N.0.0. The default is $app.v1 alone.
	Bundles map[string]release
	// Embedded leaves every bundle without an image, so that OLM takes its manifests from the catalog.
	// That spares upstream its slowest work, where unpacking is beside the point.
	Embedded bool
	Steps    []step
	// Finally puts back what the steps changed outside the scenario's own objects, even if they failed.
	Finally []step
	// Show names the kinds that snapshots have only on request.
	Show []string
}

// release says how a bundle differs from the one in testdata/defaults.yaml.
type release struct {
	// Channels are only stable, if none are given.
	Channels            []string
	Replaces, SkipRange string
	Skips               []string
	// API is the package whose CRD it owns, if not its own.
	API string
	// These are patches. Deployment is one of the Deployment's spec.
	CSV, CRD, Deployment, Container fields
	// Objects are further manifests.
	Objects    []fields
	Properties []catalog.Property
	// Unpushed leaves its image out of the registry.
	Unpushed bool
}

// step has one of its fields. An object is named KIND/NAME, or KIND/NAMESPACE/NAME outside $home; NAME may have a *.
type step struct {
	// Catalog publishes bundles. A scenario that subscribes and has no such step starts with one, for all its bundles.
	Catalog *publication
	// Group creates an OperatorGroup, as a patch of the default. A scenario that has no such step starts with one.
	Group fields
	// Subscribe creates a Subscription, as a patch of the default.
	Subscribe fields
	// Install subscribes to a bundle's package, and waits until that bundle has succeeded.
	Install string
	// Channel moves Subscription $app to a channel.
	Channel string
	// Approve approves the plan that has a CSV.
	Approve string
	// Apply creates a bundle's CRD and CSV, as one would by hand.
	Apply  string
	Create []fields
	// Refuse waits until the API server refuses to create an object, with these words.
	Refuse map[string]fields
	Patch  map[string]fields
	Delete []string

	// Await waits until each name has an object that matches.
	Await map[string]fields
	// Phase waits for each CSV to be in a PHASE or PHASE/REASON.
	Phase map[string]string
	Gone  []string
	// Snapshot takes one under this title. Every scenario ends with one.
	Snapshot string
}

// publication is a catalog image and its CatalogSource. A second one of the same name replaces the image.
type publication struct {
	// Name and Namespace are $main and $home, if not given.
	Name, Namespace string
	// Bundles are all of the scenario's, if not given.
	Bundles      []string
	Deprecations []catalog.Deprecation
	// Source is a patch of the CatalogSource.
	Source fields
	// Bare leaves the server out of the image.
	Bare bool
	// SameTag pushes over the last image, and leaves the CatalogSource as it is.
	SameTag bool
}

// source is a scenario whose $ is yet to be filled in.
type source struct {
	name, text string
	apart      bool
}

func (s source) parse(t *testing.T, fill func(string) string) (parsed scenario) {
	if err := yaml.UnmarshalStrict([]byte(fill(s.text)), &parsed); err != nil {
		t.Fatalf("scenario %s: %v", s.name, err)
	}
	return parsed
}

func (s source) snapshotFile() string { return filepath.Join("testdata", "snapshots", s.name+".txt") }

func loadScenarios(t *testing.T) (all []source) {
	files, err := filepath.Glob("testdata/scenarios/*.yaml")
	must(t, err)
	if len(files) == 0 {
		t.Fatal("no scenarios here: run the test in internal/sim/olm/conformance")
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		must(t, err)
		var texts map[string]json.RawMessage
		if err := yaml.UnmarshalStrict(data, &texts); err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		for _, name := range slices.Sorted(maps.Keys(texts)) {
			s := source{name: strings.TrimSuffix(filepath.Base(file), ".yaml") + "-" + name, text: string(texts[name])}
			s.apart = s.parse(t, strings.Clone).Apart != ""
			all = append(all, s)
		}
	}
	return all
}

// TestScenarios needs no cluster.
func TestScenarios(t *testing.T) {
	recorded, err := filepath.Glob("testdata/snapshots/*")
	must(t, err)
	for _, s := range loadScenarios(t) {
		recorded = slices.DeleteFunc(recorded, func(file string) bool { return file == s.snapshotFile() })
		parsed := s.parse(t, strings.Clone)
		for i, st := range slices.Concat(parsed.Steps, parsed.Finally) {
			if len(st.verbs()) != 1 {
				t.Errorf("%s: step %d must do one thing, and has %v", s.name, i+1, st.verbs())
			}
		}
	}
	for _, file := range recorded {
		t.Errorf("%s belongs to no scenario", file)
	}
}
