package builtin

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/krm"
	"github.com/slipway-dev/slipway/internal/image/store"
)

// This file decides whether a built-in function gives what an image would.

// Catalog is where the functions' images are published, and so what a bare name is short for.
const Catalog = "ghcr.io/kptdev/krm-functions-catalog"

// Host is what a function's container would have been given.
type Host struct {
	// Env holds NAME=VALUE.
	Env []string
	// Mounts has the path on this machine of each path in the container.
	Mounts  map[string]string
	Network bool
	Remote  store.Remote
	Timeout time.Duration
	Stderr  io.Writer
}

// release is the behaviour that some tags of an image have.
type release struct {
	name string
	// tags is a regular expression. A tag with no patch number stands for the newest that has one.
	tags string
	run  func(context.Context, Host, *krm.List) error
	// fields are those that a config of the function's own kind may have. With nil, any config will do.
	fields []string
	// lacks, if set, names what a config asks for that only the image can do, or returns "".
	lacks func(config *yaml.Node) string
}

// orNewest adds the tags that follow the catalog's newest code.
const orNewest = `|latest|unstable|`

// The patch numbers are those that the catalog had in June 2025, since a later one may behave otherwise.
// Of the releases of one name, the first whose tags match is taken.
var releases = []release{
	{name: "set-namespace", tags: `v0\.3(\.4)?`, run: pure(setOnlyNamespace), fields: []string{"namespace"}},
	{name: "set-namespace", tags: `v0\.4\.[01]`, run: pure(setEveryNamespace), fields: []string{"namespace"}},
	{name: "set-namespace", tags: `v0\.4` + orNewest, run: pure(setNamespace), fields: []string{"namespace", "namespaceMatcher"}},
	{name: "set-labels", tags: `v0\.1(\.[3-5])?`, run: pure(setCommonLabels), fields: []string{"labels", "additionalLabelFields", "fieldSpecs"}},
	{name: "set-labels", tags: `v0\.2(\.[01])?` + orNewest, run: pure(setLabels), fields: []string{"labels"}},
	{name: "set-annotations", tags: `v0\.1(\.[34])?` + orNewest, run: pure(setAnnotations), fields: []string{"annotations", "additionalAnnotationFields", "fieldSpecs"}},
	{name: "set-image", tags: `v0\.1(\.[01])?` + orNewest, run: pure(setImage), fields: []string{"image", "additionalImageFields"}},
	{name: "apply-setters", tags: `v0\.1(\.1)?|v0\.2(\.[01])?` + orNewest, run: pure(applySetters)},
	{name: "create-setters", tags: `v0\.1(\.0)?` + orNewest, run: pure(createSetters)},
	{name: "list-setters", tags: `v0\.1(\.0)?` + orNewest, run: pure(listSetters)},
	{name: "apply-replacements", tags: `v0\.1\.[01]`, run: pure(applyFirstReplacements), fields: []string{"replacements"}, lacks: labelSelectors},
	{name: "apply-replacements", tags: `v0\.1(\.2)?` + orNewest, run: pure(applyReplacements), fields: []string{"replacements"}},
	{name: "search-replace", tags: `v0\.2(\.0)?` + orNewest, run: pure(searchReplace), lacks: braceGlobs},
	{name: "ensure-name-substring", tags: `v0\.2(\.0)?` + orNewest, run: pure(ensureNameSubstring), fields: []string{"substring", "editMode", "additionalNameFields", "fieldSpecs"}},
	{name: "upsert-resource", tags: `v0\.2(\.0)?` + orNewest, run: pure(upsertResource)},
	{name: "builtins/gen-pkg-context", run: pure(generatePackageContext)},
	{name: "starlark", tags: `v0\.4(\.[0-3])?|v0\.5(\.[01])?` + orNewest, run: runStarlark, lacks: starlarkNeeds},
	{name: "render-helm-chart", tags: `v0\.2(\.[0-2])?|v0\.3(\.0)?` + orNewest, run: renderHelmChart, lacks: helmNeeds},
	{name: "kubeval", tags: `v0\.[1-3](\.[0-2])?` + orNewest, run: pure(validate), lacks: schemaLocations},
	{name: "kubeconform", tags: `v0\.1` + orNewest, run: pure(validate), lacks: schemaLocations},
}

func pure(run func(*krm.List) error) func(context.Context, Host, *krm.List) error {
	return func(_ context.Context, _ Host, list *krm.List) error { return run(list) }
}

// Name returns an image without the catalog's repository, which has had two addresses.
func Name(image string) string {
	return strings.TrimPrefix(strings.TrimPrefix(image, Catalog+"/"), "gcr.io/kpt-fn/")
}

// Find returns the function that stands for an image with a config. If one of that name might give another
// result than the image, it returns nil and the reason. A digest always asks for that very image.
func Find(image string, config *yaml.Node, host Host) (_ krm.Function, whyNot string) {
	name, tag, _ := strings.Cut(Name(image), ":")
	if strings.Contains(image, "@") || !slices.ContainsFunc(releases, func(r release) bool { return r.name == name }) {
		return nil, ""
	}
	i := slices.IndexFunc(releases, func(r release) bool {
		return r.name == name && regexp.MustCompile("^(?:"+r.tags+")$").MatchString(tag)
	})
	if i < 0 {
		return nil, fmt.Sprintf("the built-in %s is not known to behave as %s does", name, tag)
	}
	if lacked := releases[i].lacked(config); lacked != "" {
		return nil, fmt.Sprintf("the built-in %s does not have %s", name, lacked)
	}
	return func(ctx context.Context, list *krm.List) error {
		err := releases[i].run(ctx, host, list)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			list.Results = append(list.Results, krm.Result{Message: err.Error(), Severity: finding.Error})
		}
		if slices.ContainsFunc(list.Results, func(r krm.Result) bool { return r.Severity == finding.Error }) {
			return krm.Failure{Code: 1}
		}
		return nil
	}, ""
}

func (r release) lacked(config *yaml.Node) string {
	if config == nil {
		return ""
	}
	if r.fields != nil && krm.Text(krm.Field(config, "kind")) != "ConfigMap" {
		for pair := range slices.Chunk(config.Content, 2) {
			if key := pair[0].Value; !slices.Contains(r.fields, key) && !slices.Contains([]string{"apiVersion", "kind", "metadata"}, key) {
				return "the field " + key
			}
		}
	}
	if r.lacks != nil {
		return r.lacks(config)
	}
	return ""
}
