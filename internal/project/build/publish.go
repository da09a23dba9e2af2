package build

import (
	"cmp"
	"context"
	"errors"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/finding/progress"
	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/image/store"
)

// ImageOptions say how to build an image for publishing, and where to put it beside the store.
type ImageOptions struct {
	Name      name.Tag
	Platforms []v1.Platform
	// Base replaces the project's.
	Base   string
	Remote store.Remote
	Push   bool
	// DryRun builds it only to learn its digest.
	DryRun bool
	// Output is a tar file to write.
	Output string
}

// Publish builds an image into the store, and returns its digest. If the push fails, no file has changed.
func (w *Working) Publish(ctx context.Context, o ImageOptions, report progress.Reporter) (digest v1.Hash, err error) {
	chosen := w.recipeFor(o.Name)
	r := *chosen
	r.Base = cmp.Or(o.Base, r.Base)
	if chosen == w.Manager {
		report.Note(w.Shortcomings(r.Base)...)
	}
	scratch, err := workdir.New(ctx, "image")
	if err != nil {
		return digest, err
	}
	defer func() { err = errors.Join(err, scratch.Remove()) }()
	var artifact store.Artifact
	if err := report.Do("Building "+o.Name.String(), func(detail func(string)) (err error) {
		builder := image.Builder{Scratch: scratch.Path, Release: true, Base: o.Remote.Base}
		if artifact, err = builder.BuildFor(ctx, &r, o.Platforms, detail); err == nil {
			digest, err = artifact.Digest()
		}
		return err
	}); err != nil || o.DryRun {
		return digest, err
	}
	if o.Push {
		if err := report.Do("Pushing to "+o.Name.RegistryStr(), func(func(string)) error { return o.Remote.Push(ctx, o.Name, artifact) }); err != nil {
			return digest, err
		}
	}
	if o.Output != "" {
		if err := store.Export(ctx, o.Output, o.Name, artifact); err != nil {
			return digest, err
		}
	}
	images, err := store.Default()
	if err != nil {
		return digest, err
	}
	return digest, images.Put(ctx, o.Name, artifact)
}

// Shortcomings warns of what the Dockerfile does beyond compiling Go, since this image may be released.
func (w *Working) Shortcomings(base string) []finding.Finding {
	const elsewhere = "; or build the image elsewhere, and hand it in with `slipway image load`"
	var found []finding.Finding
	for _, f := range w.notes.Skipped {
		f.Severity = finding.Warning
		f.Fix += elsewhere
		found = append(found, f)
	}
	found = append(found, w.notes.Unstamped...)
	if from := w.Manager.From; from != "" && base == "" {
		found = append(found, finding.New(finding.Warning, finding.Build, "the Dockerfile builds on %s, but this image has an empty base, with no shell or libraries", from).
			At(finding.Position{File: w.Project.Path("Dockerfile")}).WithFix("if the operator needs them, set build.base in slipway.yaml or pass --base %s%s", from, elsewhere))
	}
	return found
}
