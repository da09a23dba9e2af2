package project

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/blang/semver/v4"
	"github.com/google/go-containerregistry/pkg/name"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-dev/slipway/internal/explain"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/krm"
	"github.com/slipway-dev/slipway/internal/manifest"
)

//go:generate go test -run TestTheSchemaIsCurrent . -update-schema

// ConfigFile is the name of slipway's own settings in a project. docs/configuration.md describes them.
const ConfigFile = "slipway.yaml"

// Config is slipway.yaml. Every field is optional.
type Config struct {
	Version   string `json:"version"`
	TagPrefix string `json:"tagPrefix"`
	Sources
	Generators    Generators   `json:"generators"`
	Install       Install      `json:"install"`
	Prerequisites []string     `json:"prerequisites"`
	Simulate      []string     `json:"simulate"`
	Samples       Samples      `json:"samples"`
	Timing        Timing       `json:"timing"`
	Assertions    []Assertion  `json:"assertions"`
	Accept        []Acceptance `json:"accept"`
	Publish       Publish      `json:"publish"`
	Pipeline      Pipeline     `json:"pipeline"`
	// Releases replaces settings for earlier releases, by git ref or version.
	Releases map[string]Sources `json:"releases"`

	// Source is the file. It is empty when the project has none.
	Source manifest.Document `json:"-"`
}

// Sources says how one release is made from its files.
type Sources struct {
	Manifests Manifests    `json:"manifests"`
	Build     Build        `json:"build"`
	Images    []ExtraImage `json:"images"`
}

// Manifests says where the release's objects come from.
type Manifests struct {
	Bundle               string   `json:"bundle"`
	Kustomize            string   `json:"kustomize"`
	ExtraServiceAccounts []string `json:"extraServiceAccounts"`
}

// Build overrides what the Dockerfile and Makefile say about an image.
type Build struct {
	// Name is the image as manifests name it. Without a tag it stands for every tag.
	Name string `json:"name"`
	Main string `json:"main"`
	// Base is an image to build on, in place of the empty one.
	Base       string   `json:"base"`
	LDFlags    string   `json:"ldflags"`
	Tags       []string `json:"tags"`
	Entrypoint []string `json:"entrypoint"`
	WorkDir    string   `json:"workdir"`
	Files      []File   `json:"files"`
}

// ExtraImage is a further image that the project builds from Go.
type ExtraImage = Build

// File is a file or directory of the project, and its path in an image.
type File struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// Publish says where a release goes.
type Publish struct {
	Image        string `json:"image"`
	BundleImage  string `json:"bundleImage"`
	CatalogImage string `json:"catalogImage"`
	// Catalog is a directory.
	Catalog   string   `json:"catalog"`
	Platforms []string `json:"platforms"`
}

// Pipeline is the functions that shape the manifests.
type Pipeline struct {
	krm.Pipeline[Function]
	// Source is the file that lists them.
	Source manifest.Document `json:"-"`
}

// Function is an entry of a Kptfile's pipeline, and what slipway adds to that.
type Function struct {
	krm.Entry
	Script string `json:"script"`
	// Files are put into its config's data.
	Files []string `json:"files"`
}

// Generators controls what is generated from the Go source.
type Generators struct {
	Disabled bool     `json:"disabled"`
	Paths    []string `json:"paths"`
	// Commands are the arguments of controller-gen calls, in place of the Makefile's.
	Commands         []string `json:"commands"`
	EmbeddedMetadata bool     `json:"embeddedMetadata"`
	TrimDescriptions bool     `json:"trimDescriptions"`
}

// Install says where and how the operator is installed.
type Install struct {
	Namespace string            `json:"namespace"`
	Mode      string            `json:"mode"`
	Profile   string            `json:"profile"`
	Env       map[string]string `json:"env"`
	Args      []string          `json:"args"`
}

// Samples chooses the objects that the operator is tried on.
type Samples struct {
	// Files replace the bundle's own examples.
	Files []string `json:"files"`
	// Exclude holds "Kind" or "Kind/name".
	Exclude []string `json:"exclude"`
	// Ready names, by "Kind" or "Kind/name", the condition that must become True.
	Ready map[string]string `json:"ready"`
}

// Excludes reports whether a sample is to be left out.
func (s Samples) Excludes(o manifest.Object) bool {
	return slices.Contains(s.Exclude, o.GetKind()) || slices.Contains(s.Exclude, o.GetKind()+"/"+o.GetName())
}

// Assertion is something that must hold once the samples have settled: a CEL expression about objects, or a command.
type Assertion struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Name is empty for every object of the kind, and Namespace for that of the samples.
	Name      string   `json:"name"`
	Namespace string   `json:"namespace"`
	CEL       string   `json:"cel"`
	Command   []string `json:"command"`
}

// Acceptance lets the findings of a rule pass, or only those whose message has a text.
type Acceptance struct {
	Rule   finding.Rule `json:"rule"`
	Match  string       `json:"match"`
	Reason string       `json:"reason"`
}

// Covers reports whether it is about a finding.
func (a Acceptance) Covers(f finding.Finding) bool {
	return f.Rule == a.Rule && strings.Contains(f.Message, a.Match)
}

// Timing holds the waits of a rehearsal.
type Timing struct {
	Quiet    Duration `json:"quiet"`
	Soak     Duration `json:"soak"`
	Patience Duration `json:"patience"`
}

// Duration is a Go duration as the user wrote it.
type Duration string

// UnmarshalJSON also takes a bare number, so that validation can say which unit is missing where.
func (d *Duration) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(d)) != nil {
		*d = Duration(data)
	}
	return nil
}

// Or returns the duration, or fallback if none was set.
func (d Duration) Or(fallback time.Duration) time.Duration {
	if parsed, err := time.ParseDuration(string(d)); err == nil {
		return parsed
	}
	return fallback
}

// InstallModes are the modes that a rehearsal can use, in order of preference.
var InstallModes = []string{"AllNamespaces", "OwnNamespace", "SingleNamespace", "MultiNamespace"}

// Profiles are the kinds of cluster that a sandbox can stand for.
var Profiles = []string{"kubernetes", "openshift"}

// CertManager is the one entry that Config.Simulate takes.
const CertManager = "cert-manager"

// ParseVersion reads a semantic version, with or without a leading v.
func ParseVersion(s string) (semver.Version, error) { return semver.Parse(strings.TrimPrefix(s, "v")) }

func loadConfig(path string) (c Config, err error) {
	source, err := manifest.ReadOne(path)
	if manifest.IsMissing(err) {
		entries, _ := os.ReadDir(filepath.Dir(path))
		for _, e := range entries {
			if name := strings.ToLower(e.Name()); name == ConfigFile || name == "slipway.yml" {
				return c, finding.Reject(finding.Config, finding.Position{File: filepath.Join(filepath.Dir(path), e.Name())}, "slipway does not read this file", "rename it to "+ConfigFile)
			}
		}
		return c, nil
	}
	if err == nil {
		err = source.DecodeStrict(finding.Config, &c, "correct its spelling or remove it; docs/configuration.md lists the keys")
	}
	if err != nil {
		return c, err
	}
	c.Source, c.Pipeline.Source = source, source
	v := validator{source: source}
	v.config(c)
	if v.invalid != nil {
		return c, v.invalid
	}
	return c, nil
}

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
	for i, what := range c.Simulate {
		v.require(what == CertManager, []string{"simulate", strconv.Itoa(i)}, fmt.Sprintf("%q cannot be simulated", what), "write "+CertManager+"; list other CRDs under prerequisites")
	}
	for i, a := range c.Assertions {
		at := []string{"assertions", strconv.Itoa(i)}
		v.require((a.CEL == "") != (len(a.Command) == 0), at, "needs either cel or command", "give one of them")
		v.require(a.CEL == "" || a.APIVersion != "" && a.Kind != "", at, "does not say which objects it is about", "give their apiVersion and kind")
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
