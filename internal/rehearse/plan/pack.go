package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/build"
)

// Pack is the new release in a form that is rehearsed with no source and no Go.
type Pack struct {
	// Public has the files that the project publishes anyway, and Private those that may hold a credential. Both go into one directory.
	Public, Private map[string][]byte
	// Images go into archives there, by the names of those.
	Images map[string]build.Image
	// Arguments make `slipway rehearse` read all that.
	Arguments []string
}

// packedConfig is the part of slipway.yaml that does not refer to the project.
type packedConfig struct {
	Build         packedBuild          `json:"build"`
	Helm          project.Helm         `json:"helm"`
	Install       project.Install      `json:"install"`
	Prerequisites []string             `json:"prerequisites"`
	Simulate      []string             `json:"simulate"`
	Samples       project.Samples      `json:"samples"`
	Timing        project.Timing       `json:"timing"`
	Accept        []project.Acceptance `json:"accept"`
}

type packedBuild struct {
	Name string `json:"name"`
}

// Pack returns the new release, whose images have been built.
func (p *Plan) Pack() (*Pack, error) {
	r := p.Newest()
	own := r.Project.Config
	pack := &Pack{Public: map[string][]byte{}, Private: map[string][]byte{}, Images: map[string]build.Image{}}
	pack.Arguments = []string{"--via", string(p.Via), "--version", r.Version.String()}
	config := packedConfig{
		Build: packedBuild{r.ManagerName()}, Install: project.Install{Namespace: p.Settings.Namespace, Mode: p.Settings.Modes[0], Profile: own.Install.Profile},
		Simulate: own.Simulate, Timing: own.Timing, Accept: own.Accept,
		Samples: project.Samples{Files: []string{"samples.json"}, Ready: own.Samples.Ready}, Prerequisites: []string{"prerequisites.json", "secrets.json"},
	}
	if err := p.packForm(pack, &config); err != nil {
		return nil, err
	}

	isSecret := func(o manifest.Object) bool { return o.GetKind() == "Secret" }
	pack.Public["prerequisites.json"] = listOf(slices.DeleteFunc(slices.Clone(p.Settings.Prerequisites), isSecret))
	pack.Private["secrets.json"] = listOf(manifest.OfKind(p.Settings.Prerequisites, "Secret"))
	pack.Private["samples.json"] = listOf(r.Samples)
	for i, image := range r.Images {
		if written, err := name.NewTag(r.writtenImage); image.Name == r.ManagerImage && p.Via == Helm && err == nil {
			image.Name = written // which the chart still names
		}
		file := fmt.Sprintf("images/%d.tar", i)
		pack.Images[file], pack.Arguments = image, append(pack.Arguments, "--image-archive", file)
	}
	var err error
	pack.Private[project.ConfigFile], err = json.Marshal(config)
	return pack, err
}

// packForm adds what the release is installed from. A bundle and plain manifests have the user's settings in them by now.
func (p *Plan) packForm(pack *Pack, config *packedConfig) (err error) {
	r := p.Newest()
	switch p.Via {
	case Manifests:
		objects, err := r.ManifestsToApply()
		pack.Public["manifests.json"], pack.Arguments = listOf(objects), append(pack.Arguments, "--manifests", "manifests.json")
		return err
	case Helm:
		own := r.Project.Config
		config.Build.Name, config.Install.Env, config.Install.Args = cmp.Or(own.Build.Name, r.writtenImage), own.Install.Env, own.Install.Args
		config.Helm = project.Helm{Release: r.Chart.Options.Release, Values: []string{"values.json"}, ApplyCRDs: own.Helm.ApplyCRDs}
		pack.Arguments = append(pack.Arguments, "--chart", "chart.tgz")
		if pack.Private["values.json"], err = json.Marshal(r.Chart.Options.Values.Table()); err != nil {
			return err
		}
		pack.Public["chart.tgz"], err = r.Chart.Archive()
		return err
	}
	files, err := r.Bundle.Files()
	for file, content := range files {
		pack.Public[path.Join("bundle", file)] = content
	}
	pack.Arguments = append(pack.Arguments, "--bundle", "bundle")
	return err
}

func listOf(objects []manifest.Object) []byte {
	list := struct {
		APIVersion string           `json:"apiVersion"`
		Kind       string           `json:"kind"`
		Items      []map[string]any `json:"items"`
	}{"v1", "List", []map[string]any{}}
	for _, o := range objects {
		list.Items = append(list.Items, o.Object)
	}
	text, _ := json.Marshal(list) // they were read from JSON
	return text
}
