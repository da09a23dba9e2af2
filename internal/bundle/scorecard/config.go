package scorecard

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/operator-framework/api/pkg/apis/scorecard/v1alpha3"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// Test is one test of a configuration, and where it is written.
type Test struct {
	v1alpha3.TestConfiguration
	Position finding.Position
}

// Config is the tests of all the stages, in order.
type Config []Test

// Select returns the tests whose labels match.
func (c Config) Select(selector labels.Selector) (selected Config) {
	for _, t := range c {
		if selector.Matches(labels.Set(t.Labels)) {
			selected = append(selected, t)
		}
	}
	return selected
}

// ReadConfig reads a configuration from a file.
func ReadConfig(file string) (Config, error) {
	d, err := manifest.ReadOne(file)
	if manifest.IsMissing(err) {
		return nil, finding.Reject(finding.Config, finding.Position{File: file}, "no such file", "name a scorecard configuration, or leave --config out for the bundle's own")
	} else if err != nil {
		return nil, err
	}
	return decode(d)
}

// ConfigOf returns a bundle's own configuration. A bundle with none gets the six default tests, and a note that says so.
func ConfigOf(s bundle.Source) (Config, []finding.Finding, error) {
	b, faults := s.Parse()
	if b == nil {
		return nil, nil, finding.Invalid(faults)
	}
	dir := b.Annotations[bundle.TestConfigKey]
	name := strings.TrimPrefix(path.Join(cmp.Or(dir, path.Dir(bundle.ScorecardFile)), path.Base(bundle.ScorecardFile)), "/")
	text, found := s.Files[name]
	for _, other := range slices.Sorted(maps.Keys(s.Files)) {
		if !found && manifest.HasExtension(other) && strings.TrimSuffix(other, path.Ext(other)) == strings.TrimSuffix(name, path.Ext(name)) {
			return nil, nil, finding.Reject(finding.Config, finding.Position{File: s.Path(other)}, "scorecard does not read this file", "rename it to "+path.Base(name))
		}
	}
	switch {
	case found:
		d, err := manifest.ParseOne(s.Path(name), manifest.Normalize(text))
		if err != nil {
			return nil, nil, err
		}
		c, err := decode(d)
		return c, nil, err
	case dir == "":
		return defaults(), []finding.Finding{finding.New(finding.Info, finding.Config, "the bundle has no %s: using the six default tests", name)}, nil
	case strings.HasPrefix(name, "tests/"):
		return defaults(), []finding.Finding{finding.New(finding.Warning, finding.Config, "the bundle lacks %s, which it names: using the six default tests", name).
			At(b.AnnotationPosition(bundle.TestConfigKey)).WithFix("generate the bundle again, or name a configuration with --config")}, nil
	}
	return nil, nil, finding.Reject(finding.Config, b.AnnotationPosition(bundle.TestConfigKey), "the scorecard configuration is not below tests/", "move it there, or name it with --config")
}

func decode(d manifest.Document) (c Config, err error) {
	var file v1alpha3.Configuration
	if err := d.Decode(finding.Config, &file); err != nil {
		return nil, err
	}
	// Some other file would otherwise pass, with no test run.
	if file.Kind != v1alpha3.ConfigurationKind && file.Stages == nil {
		return nil, finding.Reject(finding.Config, d.At("kind"), "this is not a scorecard configuration", "give it kind: Configuration, and stages that hold tests")
	}
	for i, stage := range file.Stages {
		for j, t := range stage.Tests {
			at := d.At("stages", strconv.Itoa(i), "tests", strconv.Itoa(j))
			if t.Image == "" {
				return nil, finding.Reject(finding.Config, at, "this test has no image", "set image, to "+defaultImage+" for a default test")
			}
			t.Storage = cmp.Or(t.Storage, file.Storage)
			c = append(c, Test{t, at})
		}
	}
	return c, nil
}

func defaults() (c Config) {
	for _, t := range builtins {
		suite, _, _ := strings.Cut(t.name, "-")
		c = append(c, Test{TestConfiguration: v1alpha3.TestConfiguration{
			Image: defaultImage, Entrypoint: []string{program, t.name}, Labels: map[string]string{"suite": suite, "test": t.name + "-test"},
		}})
	}
	return c
}
