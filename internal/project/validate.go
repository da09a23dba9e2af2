package project

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/finding/explain"
	"github.com/slipway-dev/slipway/internal/manifest"
)

type validator struct {
	source  manifest.Document
	invalid finding.Invalid
}

func (v *validator) require(ok bool, path []string, message, fix string) {
	if !ok {
		v.invalid = append(v.invalid, finding.New(finding.Error, finding.Config, "%s %s", strings.Join(path, "."), message).
			At(v.source.At(path...)).WithFix("%s", fix))
	}
}

func (v *validator) config(c Config) {
	_, err := ParseVersion(c.Version)
	v.require(c.Version == "" || err == nil, []string{"version"}, fmt.Sprintf("%q is not a semantic version", c.Version), "write three numbers, such as 1.2.0")
	v.require(c.Install.Mode == "" || slices.Contains(InstallModes, c.Install.Mode), []string{"install", "mode"},
		fmt.Sprintf("%q is not an install mode", c.Install.Mode), "choose one of "+strings.Join(InstallModes, ", "))
	v.require(c.Install.Profile == "" || slices.Contains(Profiles, c.Install.Profile), []string{"install", "profile"},
		fmt.Sprintf("%q is not a profile", c.Install.Profile), "choose "+strings.Join(Profiles, " or "))
	v.require(c.Install.Namespace == "" || validation.IsDNS1123Label(c.Install.Namespace) == nil, []string{"install", "namespace"},
		fmt.Sprintf("%q is not a namespace name", c.Install.Namespace), "use lower-case letters, digits and dashes")
	for i, d := range []Duration{c.Timing.Quiet, c.Timing.Soak, c.Timing.Patience} {
		v.require(d == "" || d.Or(0) > 0, []string{"timing", []string{"quiet", "soak", "patience"}[i]},
			fmt.Sprintf("%q is not a positive duration", d), "write a number and a unit, such as 30s or 2m")
	}
	for i, way := range c.Via {
		v.require(slices.Contains(Ways, way), []string{"via", strconv.Itoa(i)}, fmt.Sprintf("%q is no way of installing", way), "write one of "+strings.Join(Ways, ", "))
	}
	v.require(c.Helm.Release == "" || validation.IsDNS1123Label(c.Helm.Release) == nil, []string{"helm", "release"},
		fmt.Sprintf("%q is not the name of a release", c.Helm.Release), "use lower-case letters, digits and dashes")
	for i, what := range c.Simulate {
		v.require(slices.Contains(Simulations, what), []string{"simulate", strconv.Itoa(i)}, fmt.Sprintf("%q cannot be simulated", what), "write one of "+strings.Join(Simulations, ", ")+"; list other CRDs under prerequisites")
	}
	for i, a := range c.Assertions {
		at := []string{"assertions", strconv.Itoa(i)}
		v.require((a.CEL == "") != (len(a.Command) == 0), at, "needs either cel or command", "give one of them")
		v.require(a.CEL == "" || a.APIVersion != "" && a.Kind != "", at, "does not say which objects it is about", "give their apiVersion and kind")
		v.require(a.When == "" || slices.Contains(Whens, string(a.When)), append(at, "when"),
			fmt.Sprintf("%q is no time for an assertion", a.When), "choose one of "+strings.Join(Whens, ", "))
	}
	for i, a := range c.Accept {
		at := []string{"accept", strconv.Itoa(i)}
		_, known := explain.Rule(string(a.Rule))
		v.require(known, append(at, "rule"), fmt.Sprintf("%q is not a rule", a.Rule), "give the name in brackets after the finding; `slipway explain` lists them")
		v.require(strings.TrimSpace(a.Reason) != "", at, "has no reason", "say under reason why the release may go out with it")
	}
	v.sources(c.Sources)
	for _, ref := range slices.Sorted(maps.Keys(c.Releases)) {
		v.sources(c.Releases[ref], "releases", ref)
	}
}

func (v *validator) sources(s Sources, at ...string) {
	v.require(s.Manifests.Bundle == "" || s.Manifests.Kustomize == "", slices.Concat(at, []string{"manifests"}), "sets both bundle and kustomize", "keep one of them")
	v.build(s.Build, slices.Concat(at, []string{"build"}))
	for i, image := range s.Images {
		path := slices.Concat(at, []string{"images", strconv.Itoa(i)})
		v.require(image.Name != "" && image.Main != "", path, "needs a name and a main", "give the image's reference as name, and its Go package as main")
		v.build(image, path)
	}
}

func (v *validator) build(b Build, at []string) {
	_, err := name.NewTag(b.Name)
	v.require(b.Name == "" || err == nil, slices.Concat(at, []string{"name"}), fmt.Sprintf("%q is not an image reference", b.Name), "write it as registry/repository, with or without a tag")
	const relative = "give a path relative to the project"
	v.require(!filepath.IsAbs(b.Main), slices.Concat(at, []string{"main"}), "is an absolute path", relative)
	_, err = name.ParseReference(b.Base)
	v.require(b.Base == "" || err == nil, slices.Concat(at, []string{"base"}), fmt.Sprintf("%q is not an image reference", b.Base), "write it as registry/repository, with a tag or digest")
	for i, f := range b.Files {
		v.require(!filepath.IsAbs(f.From), slices.Concat(at, []string{"files", strconv.Itoa(i), "from"}), "is an absolute path", relative)
		v.require(f.From != "" && f.To != "", slices.Concat(at, []string{"files", strconv.Itoa(i)}), "needs from and to", "give a path in the project as from, and one in the image as to")
	}
}
