package project

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/blang/semver/v4"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/krm"
	"github.com/slipway-dev/slipway/internal/manifest"
)

//go:generate go test -run TestTheSchemaIsCurrent . -update-schema

// ConfigFile is the name of slipway's own settings in a project. docs/configuration.md describes them.
const ConfigFile = "slipway.yaml"

// Config is slipway.yaml. Every field is optional.
type Config struct {
	Version   string `json:"version"`
	TagPrefix string `json:"tagPrefix"`
	// Via names the ways of installing to rehearse, in place of those that the files show.
	Via []string `json:"via"`
	Sources
	Helm          Helm         `json:"helm"`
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
	Chart                string   `json:"chart"`
	Installer            string   `json:"installer"`
	ExtraServiceAccounts []string `json:"extraServiceAccounts"`
	// AllowIgnored names, as a .gitignore would, the files that may go into a bundle though git ignores them.
	AllowIgnored []string `json:"allowIgnored"`
}

// Helm says how the chart is installed.
type Helm struct {
	Release string `json:"release"`
	// Values are files, and Set holds assignments as Helm's --set takes them.
	Values []string `json:"values"`
	Set    []string `json:"set"`
	// ApplyCRDs says that users are told to apply crds/ before each upgrade.
	ApplyCRDs bool `json:"applyCRDs"`
}

// Ways are the entries that Config.Via takes.
var Ways = []string{"olm", "olm-v1", "helm", "manifests"}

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
	// Charts is the place in a registry below which the chart is pushed.
	Charts string `json:"charts"`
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
	// When is empty for both after the upgrade and after the fresh install.
	When When `json:"when"`
}

// When is a time at which an assertion is checked.
type When string

// The times.
const (
	BeforeUpgrade When = "before-upgrade"
	AfterUpgrade  When = "after-upgrade"
	FreshInstall  When = "fresh-install"
)

// Whens are all of those.
var Whens = []string{string(BeforeUpgrade), string(AfterUpgrade), string(FreshInstall)}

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

// The entries that Config.Simulate takes.
const (
	CertManager = "cert-manager"
	Prometheus  = "prometheus"
	GatewayAPI  = "gateway-api"
)

// Simulations are all of those.
var Simulations = []string{CertManager, Prometheus, GatewayAPI}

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
	learnEnv(c.Install.Env)
	c.Source, c.Pipeline.Source = source, source
	v := validator{source: source}
	v.config(c)
	if v.invalid != nil {
		return c, v.invalid
	}
	return c, nil
}
