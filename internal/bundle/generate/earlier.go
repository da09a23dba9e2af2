package generate

import (
	"context"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/fn/pipeline"
	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/gitrepo"
)

// onDisk stands for the project's files before this run's generators, where a commit is expected.
const onDisk = ""

// notGeneratedEarlier returns those of a field's facts that no earlier state of config/ gives either.
// The others are no edits: they were generated, and have since left the source.
func (j *job) notGeneratedEarlier(ctx context.Context, f file, field string, candidates []string) []string {
	for _, commit := range j.earlierStates(f) {
		if len(candidates) == 0 {
			break
		}
		if _, known := j.earlier[commit]; !known {
			// A state that cannot be built accounts for nothing.
			j.earlier[commit], _ = j.generateAt(ctx, commit)
		}
		generated := j.earlier[commit][bundle.Identity(f.committed)][field]
		candidates = slices.DeleteFunc(candidates, func(fact string) bool { return generated[fact] })
	}
	return candidates
}

// earlierStates are those from which a file is likely to have been generated.
func (j *job) earlierStates(f file) []string {
	states := []string{onDisk}
	repo, err := gitrepo.Open(j.project.Dir)
	if err != nil {
		return states
	}
	if commit, err := repo.LastChange(relative(j.project.Dir, j.Source.Path(f.name))); err == nil {
		states = append(states, commit)
	}
	if head, err := repo.Resolve("HEAD"); err == nil {
		states = append(states, head)
	}
	return slices.Compact(states)
}

// generateAt returns the fields of each object of the bundle that config/ gives in a commit, by its identity.
func (j *job) generateAt(ctx context.Context, commit string) (map[string]fields, error) {
	dir := j.project.Dir
	if commit != onDisk {
		scratch, err := workdir.New(ctx, "bundle")
		if err != nil {
			return nil, err
		}
		defer func() { _ = scratch.Remove() }() // a later run sweeps what stays
		repo, err := gitrepo.Open(dir)
		if err != nil {
			return nil, err
		}
		dir, err = repo.Export(ctx, commit, scratch.Path)
		if err != nil {
			return nil, err
		}
	}
	p, err := project.Open(dir)
	if err != nil {
		return nil, err
	}
	if j.KustomizeDir != "" {
		p.Config.Manifests.Kustomize = j.KustomizeDir
	}
	rendered, err := pipeline.Render(ctx, p)
	if err != nil {
		return nil, err
	}
	b, _, err := bundle.Generate(rendered.Objects, j.optionsLikeCommitted(rendered.Dir))
	if err != nil {
		return nil, err
	}
	files, err := j.withCommittedImages(b).Files()
	all := map[string]fields{}
	for _, text := range files {
		if o := objectIn(text); o != nil {
			all[bundle.Identity(o)] = fieldsOf(o)
		}
	}
	return all, err
}

// withCommittedImages gives a bundle the images that flags gave the committed one: the manager's, and digests.
func (j *job) withCommittedImages(b *bundle.Bundle) *bundle.Bundle {
	if j.committed == nil {
		return b
	}
	was, manager := j.manager(j.committed), j.manager(b)
	if was != nil && manager != nil && (j.isNewRelease() || project.IsPlaceholder(manager.Image) || strings.Contains(was.Image, "@")) {
		b = b.WithImage(manager.Image, was.Image)
	}
	related := j.committed.CSV.Spec.RelatedImages
	if was == nil || !strings.Contains(was.Image, "@") {
		return b
	}
	pinned, _ := b.WithDigests(func(image string) (string, error) { // it fails only if this does
		for _, r := range related {
			if bundle.Repository(r.Image) == bundle.Repository(image) {
				return r.Image, nil
			}
		}
		return image, nil
	})
	return pinned
}
