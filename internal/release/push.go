package release

import (
	"context"
	"fmt"

	"github.com/slipway-dev/slipway/internal/catalog/edit"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/image/store"
)

// Push uploads the images by digest, then moves their tags, that of the catalog last, and then writes the files.
func (r *Release) Push(ctx context.Context) error {
	remote := r.options.Remote
	for _, image := range r.Images() {
		if err := r.report.Do("Pushing "+image.repository, func(func(string)) error { return remote.Push(ctx, image.Pinned(), image.content) }); err != nil {
			return err
		}
	}
	// From the last look at the catalog's files until they are written, no other command may edit them.
	unlock, err := edit.Lock(ctx, r.options.Catalog)
	if err != nil {
		return err
	}
	defer unlock()
	if err := r.recheck(ctx); err != nil {
		return err
	}
	// Once the files are beside their places, nothing but a rename can fail after the catalog is out.
	staged, err := atomicfile.Stage(r.Changes, 0o644)
	if err != nil {
		return err
	}
	defer staged.Discard()
	if err := r.report.Do("Tagging", func(func(string)) error {
		for _, image := range r.Images() {
			for _, tag := range image.Tags {
				if err := remote.Push(ctx, tag, image.content); err != nil {
					return err
				}
			}
		}
		return nil
	}); err != nil {
		return err
	}
	if err := staged.Commit(); err != nil {
		return fmt.Errorf("the release is published, but its files are not written (run it again): %w", err)
	}
	r.remember(ctx)
	r.warnIfPrivate(ctx)
	return nil
}

// warnIfPrivate asks for each image as a cluster with no pull secret would. Quay, for one, makes a new repository private.
func (r *Release) warnIfPrivate(ctx context.Context) {
	remote := r.options.Remote
	remote.Pull, remote.IsAnonymous = true, true
	var private []string
	for _, image := range r.Images() {
		if _, err := remote.Digest(ctx, image.Pinned()); store.IsRefused(err) || store.IsAbsent(err) {
			private = append(private, image.repository)
		}
	}
	if len(private) > 0 {
		r.report.Note(finding.New(finding.Warning, finding.Release, "a cluster without a pull secret cannot pull what was pushed").WithEvidence(private...).
			WithFix("make these repositories public in the registry's settings, or give your users a pull secret"))
	}
}

// remember puts the images into the store, where an older build of a tag would hide what is published.
func (r *Release) remember(ctx context.Context) {
	images, err := store.Default()
	for _, image := range r.Images() {
		for _, tag := range image.Tags {
			if err == nil && image != r.ChartImage { // which no pod could run
				err = images.Put(ctx, tag, image.content)
			}
		}
	}
	if err != nil {
		r.report.Note(finding.New(finding.Warning, finding.Image, "the release is complete, but not in the image store: %v", err))
	}
}
