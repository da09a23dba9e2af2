package builtin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/chart"
	"github.com/slipway-dev/slipway/internal/fn/krm"
)

// helmConfig is a RenderHelmChart, with the fields that the built-in function has.
type helmConfig struct {
	APIVersion string          `json:"apiVersion"`
	Kind       string          `json:"kind"`
	Metadata   json.RawMessage `json:"metadata"`
	Globals    struct {
		ChartHome string `json:"chartHome"`
	} `json:"helmGlobals"`
	Charts []helmChart `json:"helmCharts"`
}

type helmChart struct {
	Source struct {
		Name    string `json:"name"`
		Version string `json:"version"`
		Repo    string `json:"repo"`
	} `json:"chartArgs"`
	Options struct {
		ReleaseName string `json:"releaseName"`
		Namespace   string `json:"namespace"`
		IncludeCRDs bool   `json:"includeCRDs"`
		SkipTests   bool   `json:"skipTests"`
		Values      struct {
			Files  []string        `json:"valuesFiles"`
			Inline json.RawMessage `json:"valuesInline"`
		} `json:"values"`
	} `json:"templateOptions"`
}

var helmKeys = []string{"chartHome", "name", "version", "repo", "releaseName", "namespace", "includeCRDs", "skipTests", "valuesFile"}

// helmConfigOf fails for a setting that only the image has.
func helmConfigOf(config *yaml.Node) (c helmConfig, err error) {
	data, err := settings(config, []string{"RenderHelmChart"})
	if err != nil {
		return c, err
	}
	if krm.Text(krm.Field(config, "kind")) != "ConfigMap" {
		text, err := krm.JSON(config)
		if err != nil {
			return c, err
		}
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		return c, decoder.Decode(&c)
	}
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if !slices.Contains(helmKeys, key) {
			return c, fmt.Errorf("unknown key %q", key)
		}
	}
	var one helmChart
	one.Source.Name, one.Source.Version, one.Source.Repo = data["name"], data["version"], data["repo"]
	one.Options.ReleaseName, one.Options.Namespace = data["releaseName"], data["namespace"]
	one.Options.IncludeCRDs, one.Options.SkipTests = data["includeCRDs"] == "true", data["skipTests"] == "true"
	if file := data["valuesFile"]; file != "" {
		one.Options.Values.Files = []string{file}
	}
	c.Globals.ChartHome, c.Charts = data["chartHome"], []helmChart{one}
	return c, nil
}

func helmNeeds(config *yaml.Node) string {
	c, err := helmConfigOf(config)
	if err != nil {
		return fmt.Sprintf("all of this config (%s)", err)
	}
	for _, one := range c.Charts {
		if slices.ContainsFunc(one.Options.Values.Files, func(file string) bool { return strings.Contains(file, "://") }) {
			return "values from a URL"
		}
	}
	return ""
}

// renderHelmChart adds what `helm template` gives. An object that the package has already stays as it is.
func renderHelmChart(ctx context.Context, host Host, list *krm.List) error {
	c, err := helmConfigOf(list.Config)
	if err != nil {
		return err
	}
	present := map[identity]bool{}
	for _, item := range list.Items {
		present[identityOf(item)] = true
	}
	for _, one := range c.Charts {
		rendering, err := one.render(ctx, host, cmp.Or(c.Globals.ChartHome, "tmp/charts"))
		if err != nil {
			return err
		}
		objects := slices.Concat(rendering.Manifest, rendering.Hooks)
		if one.Options.IncludeCRDs {
			objects = slices.Concat(rendering.CRDs, objects)
		}
		if !one.Options.SkipTests {
			objects = append(objects, rendering.Tests...)
		}
		for _, object := range objects {
			item, err := krm.FromObject(object)
			if err != nil {
				return err
			}
			if id := identityOf(item); !present[id] {
				present[id] = true
				list.Items = append(list.Items, item)
			}
		}
	}
	return nil
}

func (h helmChart) render(ctx context.Context, host Host, home string) (*chart.Rendering, error) {
	c, err := h.find(ctx, host, home)
	if err != nil {
		return nil, err
	}
	var values chart.Values
	for _, file := range h.Options.Values.Files {
		mounted := host.mounted(file)
		if mounted == "" {
			return nil, fmt.Errorf("no mount has the values %s: add one with --mount", file)
		}
		if values, err = values.WithFile(mounted); err != nil {
			return nil, err
		}
	}
	if values, err = values.WithJSON(h.Options.Values.Inline); err != nil {
		return nil, fmt.Errorf("valuesInline: %w", err)
	}
	return c.Render(ctx, chart.Options{Release: cmp.Or(h.Options.ReleaseName, "release-name"), Namespace: cmp.Or(h.Options.Namespace, "default"), Values: values})
}

func (h helmChart) find(ctx context.Context, host Host, home string) (*chart.Chart, error) {
	inside := path.Join("/", home, h.Source.Name)
	switch dir := host.mounted(inside); {
	case dir != "" && chart.Is(dir):
		return chart.Read(dir)
	case h.Source.Repo == "":
		return nil, fmt.Errorf("there is no chart at %s: put it there with --mount, or name its repo", inside)
	case !host.Network:
		return nil, fmt.Errorf("the chart %s is in %s: pass --network to fetch it", h.Source.Name, h.Source.Repo)
	}
	return chart.Fetch(ctx, host.Remote, h.Source.Repo, h.Source.Name, h.Source.Version)
}

// mounted returns the file on this machine that a container would see at a path, or "".
func (h Host) mounted(inside string) string {
	inside = path.Join("/", inside)
	for dir := inside; ; dir = path.Dir(dir) {
		if source, ok := h.Mounts[dir]; ok {
			// A container cannot follow a link out of its mounts.
			if file := filepath.Join(source, strings.TrimPrefix(inside, dir)); krm.Inside(source, file) {
				return file
			}
			return ""
		}
		if dir == "/" {
			return ""
		}
	}
}
