// Package build makes the images of a project's source.
package build

import (
	"context"

	"github.com/blang/semver/v4"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/recipe"
	"github.com/slipway-dev/slipway/internal/project/versions"
	"github.com/slipway-dev/slipway/internal/sandbox/node"
)

// Image is a built image and the name that pods know it by.
type Image struct {
	Name name.Tag
	// AnyTag is set when the image stands for every tag of its repository.
	AnyTag  bool
	Content v1.Image
	// Operand is set for an image that the operator runs, other than its manager's.
	Operand bool
	// Partial is set if it may lack programs that the real image has from its base.
	Partial bool

	// Original is the name that the operator knows an operand image by, if that is not Name.
	Original *Image
}

// Working is a project's source, and how to make images of it.
type Working struct {
	Project *project.Project
	Manager *recipe.Recipe
	// Notes say what of the project's own build cannot be followed.
	Notes []finding.Finding

	notes  recipe.Notes
	extras []*recipe.Recipe
}

// OpenWorking reads how to build the files on disk. It needs no bundle. command is what the manifests run, if they say.
func OpenWorking(p *project.Project, command []string) (*Working, error) {
	return OpenVersion(p, nil, command)
}

// OpenVersion is OpenWorking for a given version, which the programs may be stamped with.
func OpenVersion(p *project.Project, version *semver.Version, command []string) (*Working, error) {
	history, _ := versions.Read(p) // without it, the project's own files give the version
	stamp := recipe.Release{Version: history.Choose(p, version, semver.Version{}).String(), Commit: history.Head}
	w := &Working{Project: p}
	return w, w.ReadRecipes(stamp, command)
}

// ReadRecipes works out how to build the manager's image and those of slipway.yaml.
func (w *Working) ReadRecipes(stamp recipe.Release, command []string) (err error) {
	if w.Manager, w.notes, err = recipe.Manager(w.Project, stamp, command); err != nil {
		return err
	}
	w.Notes = w.notes.All()
	for i := range w.Project.Config.Images {
		extra, err := recipe.Extra(w.Project, stamp, i)
		if err != nil {
			return err
		}
		w.extras = append(w.extras, extra)
	}
	return nil
}

// recipeFor returns the recipe of the further image that has a reference's repository, or else the manager's.
func (w *Working) recipeFor(ref name.Tag) *recipe.Recipe {
	for i, extra := range w.Project.Config.Images {
		if listed, err := name.NewTag(extra.Name); err == nil && listed.Context().Name() == ref.Context().Name() {
			return w.extras[i]
		}
	}
	return w.Manager
}

// Build returns the manager's image, with no name yet, and then those of slipway.yaml if asked.
func (w *Working) Build(ctx context.Context, builder *image.Builder, withExtras bool) ([]Image, error) {
	manager, err := builder.Build(ctx, w.Manager)
	images := []Image{{Content: manager, Partial: w.Manager.Partial && w.Manager.Base == ""}}
	if err != nil || !withExtras {
		return images, err
	}
	for i, extra := range w.extras {
		content, err := builder.Build(ctx, extra)
		if err != nil {
			return nil, err
		}
		written := w.Project.Config.Images[i].Name
		ref, err := name.NewTag(written)
		if err != nil {
			return nil, err
		}
		images = append(images, Image{Name: ref, AnyTag: !bundle.HasTagOrDigest(written), Content: content, Operand: true, Partial: extra.Base == ""})
	}
	return images, nil
}

// ForSandbox returns the image's content, marked for the sandbox's node if it is partial.
func (i Image) ForSandbox() (v1.Image, error) {
	if !i.Partial {
		return i.Content, nil
	}
	return node.Labelled(i.Content, node.PartialLabel, "true")
}
