package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/krm"
	"github.com/slipway-dev/slipway/internal/fn/runner"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// The further ways in which an object declares a function, of which it is then the config.
const (
	containerKey = "config.kubernetes.io/container"
	configFnKey  = "configFn"
)

var misspelt = regexp.MustCompile(`(?i)^config\.(k8s|kubernetes)\.io/f[a-z]*n[a-z]*$`)

// declaration returns the key under which an item declares a function or seems to, and what it says there.
func declaration(item krm.Item) (key, text string) {
	if node := krm.Field(item.YNode(), "metadata", configFnKey); node != nil {
		data, _ := krm.JSON(node) // without it, the declaration is empty
		return configFnKey, string(data)
	}
	annotations := krm.Strings(krm.Field(item.YNode(), "metadata", "annotations"))
	for _, key := range append([]string{krm.FunctionKey, krm.OldFunctionKey, containerKey}, slices.Sorted(maps.Keys(annotations))...) {
		if text, ok := annotations[key]; ok && (key == containerKey || misspelt.MatchString(key)) {
			return key, text
		}
	}
	return "", ""
}

type functionSpec struct {
	Container struct {
		Image   string         `json:"image"`
		Network bool           `json:"network"`
		Mounts  []runner.Mount `json:"mounts"`
		Env     []string       `json:"envs"`
	} `json:"container"`
	Exec struct {
		Path string   `json:"path"`
		Args []string `json:"args"`
		Env  []string `json:"envs"`
	} `json:"exec"`
	DeferFailure bool `json:"deferFailure"`
}

// Annotated is a step that an object declares.
type Annotated struct {
	Step
	// Scope is the directory of the package whose items it gets.
	Scope string
	// Deferred lets the other steps run though this one has failed.
	Deferred bool
}

// Discover returns the steps that items declare, deepest directory first. Their paths start from dir.
func Discover(dir string, items []krm.Item) (steps []Annotated, err error) {
	for _, item := range items {
		key, text := declaration(item)
		if key == "" {
			continue
		}
		pos := item.At("metadata", "annotations", key)
		spec, err := parseSpec(key, text)
		if invalid := finding.From(err); invalid != nil {
			return nil, finding.Reject(finding.Function, pos, fmt.Sprintf("the function of %s cannot run: %s", item, invalid[0].Message), invalid[0].Fix)
		} else if err != nil {
			return nil, err
		}
		home := path.Dir(item.Path)
		s := Annotated{Scope: home, Deferred: spec.DeferFailure, Step: Step{Config: item.Copy().YNode(), Home: home, doubts: item.Source.CurlyQuotes(), Spec: runner.Spec{
			Image: spec.Container.Image, Network: spec.Container.Network, Mounts: spec.Container.Mounts,
			Env: append(spec.Container.Env, spec.Exec.Env...), Dir: dir, Pos: pos,
		}}}
		if path.Base(home) == "functions" {
			s.Scope, s.Home = path.Dir(home), path.Dir(home)
		}
		if spec.Exec.Path != "" {
			s.Exec, s.Dir = append([]string{spec.Exec.Path}, spec.Exec.Args...), baseOf(spec.Exec.Path, filepath.Join(dir, home), dir)
		}
		for _, m := range s.Mounts {
			if m.Type == "bind" && (!filepath.IsLocal(m.Source) || !krm.Inside(dir, filepath.Join(dir, m.Source))) {
				return nil, finding.Reject(finding.Function, pos, fmt.Sprintf("the function of %s would mount %s, which is outside the package", item, m.Source),
					"name a path in the package, or pass --mount")
			}
		}
		steps = append(steps, s)
	}
	slices.SortStableFunc(steps, func(a, b Annotated) int { return cmp.Or(depth(b.Scope)-depth(a.Scope), cmp.Compare(a.Scope, b.Scope)) })
	return steps, nil
}

// baseOf returns the first directory that has a program, or else "" for the working directory. The tools differ on where its path starts.
func baseOf(program string, dirs ...string) string {
	for _, dir := range dirs {
		if found, _ := filepath.EvalSymlinks(filepath.Join(dir, program)); found != "" {
			return dir
		}
	}
	return ""
}

func parseSpec(key, text string) (spec functionSpec, err error) {
	const fix = "write `container: {image: NAME}` or `exec: {path: FILE}`; docs/functions.md lists the keys"
	switch key {
	case containerKey:
		spec.Container.Image = text
	case krm.FunctionKey, krm.OldFunctionKey, configFnKey:
		document, err := manifest.ParseOne(key, []byte(text))
		if err = cmp.Or(err, document.DecodeStrict(finding.Function, &spec, fix)); err != nil {
			return spec, err
		}
	default:
		return spec, finding.Reject(finding.Function, finding.Position{}, key+" is no annotation that declares one", "write "+krm.FunctionKey)
	}
	if (spec.Container.Image == "") == (spec.Exec.Path == "") {
		return spec, finding.Reject(finding.Function, finding.Position{}, "it must name one image or one executable, as text", fix)
	}
	return spec, nil
}

// RunAll runs steps in order, each on the items in its scope.
func (r *Run) RunAll(ctx context.Context, steps []Annotated, items []krm.Item) ([]krm.Item, error) {
	for _, s := range steps {
		if err := r.check(s.Step); err != nil {
			return nil, err
		}
	}
	var deferred finding.Invalid
	for _, s := range steps {
		next, err := below(s.Scope, items, func(own []krm.Item) ([]krm.Item, error) { return r.Apply(ctx, s.Step, own) })
		if invalid := finding.From(err); invalid != nil {
			if deferred = append(deferred, invalid...); !s.Deferred {
				break
			}
		} else if items = next; err != nil {
			return nil, err
		}
	}
	if deferred != nil {
		return nil, deferred
	}
	return items, nil
}

// Unrendered returns a Kptfile among the items that has a pipeline.
func Unrendered(items []krm.Item) (krm.Item, bool) {
	for _, item := range items {
		if pipeline := krm.Field(item.YNode(), "pipeline"); isKptfile(item) && pipeline != nil && len(pipeline.Content) > 0 {
			return item, true
		}
	}
	return krm.Item{}, false
}
