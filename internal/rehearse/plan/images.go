package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/project/build"
)

// sandboxPrefix starts the names of what is built for a sandbox. The host is reserved, so it can never be a real one.
const sandboxPrefix = "slipway.invalid/operators"

// Destination is where a rehearsal's images go. The zero value is a sandbox, whose registry stands in for every other.
type Destination struct {
	// Prefix is a registry, with or without a path.
	Prefix string
	// Tag starts every tag. One that is new each time overwrites no release, and finds nothing stale in a
	// node's cache or among OLM's unpacked bundles, which both go by name.
	Tag string
}

// Registry is the prefix of the images that are built for the release.
func (r *Release) Registry() string { return cmp.Or(r.destination.Prefix, sandboxPrefix) }

// reference names something built for this release.
func (r *Release) reference(suffix, tagSuffix string) (name.Tag, error) {
	ref, err := name.NewTag(fmt.Sprintf("%s/%s%s:%s%s%s", r.Registry(), strings.ToLower(r.shipped.Package()), suffix,
		r.destination.Tag, "v"+bundle.Tag(r.Version), tagSuffix))
	if err != nil {
		return ref, finding.Reject(finding.Project, finding.Position{File: r.Project.Dir},
			fmt.Sprintf("the package name %q cannot name an image", r.shipped.Package()), "use lower-case letters, digits and dashes")
	}
	return ref, nil
}

// Build compiles or fetches every release's images, the newest first, since it is the likeliest to fail.
func (p *Plan) Build(ctx context.Context, builder *image.Builder, detail func(string)) (err error) {
	// An earlier release that lacks a module should not wait for minutes of compiling the new one.
	for _, r := range p.Releases[:len(p.Releases)-1] {
		if r.HasSource() && !p.SameSource {
			detail("the modules of " + r.String())
			if _, err := builder.Packages(ctx, r.Manager); err != nil {
				return r.unusable(err)
			}
		}
	}
	for _, r := range slices.Backward(p.Releases) {
		detail("those of " + r.String())
		if r.published != nil {
			err = r.fetch(ctx, builder.Platform)
		} else if r.Images, err = r.Build(ctx, builder, true); err == nil {
			r.Images[0].Name = r.ManagerImage
		}
		if err != nil {
			return r.unusable(err)
		}
		r.borrowImages(p.Newest())
	}
	archived, err := p.archivedImages(builder.Platform)
	if err != nil {
		return err
	}
	pulled, err := p.pulledImages(ctx, builder.Platform)
	if err != nil {
		return err
	}
	for _, r := range p.Releases {
		r.Images = slices.Concat(r.Images, archived, pulled)
		if r.destination.Prefix == "" {
			continue
		}
		if err := r.relocate(); err != nil {
			return err
		}
	}
	return nil
}

// borrowImages gives a release the further images that only a newer one builds, such as a stub that was written since.
// Otherwise its operands would be simulated, and stay so after the upgrade.
func (r *Release) borrowImages(newer *Release) {
	own := r.Images
	for _, image := range newer.Images {
		if image.Operand && !slices.ContainsFunc(own, func(i build.Image) bool { return i.Operand && i.Name.Context().Name() == image.Name.Context().Name() }) {
			r.Images = append(r.Images, image)
		}
	}
}

// pulledImages returns those that the user has named. One that is named with no tag stands for all of its repository.
func (p *Plan) pulledImages(ctx context.Context, platform v1.Platform) (images []build.Image, err error) {
	for _, text := range p.pulls {
		ref, err := name.ParseReference(text)
		if err != nil {
			return nil, err
		}
		image := build.Image{Operand: true}
		if image.Content, err = p.remote.Base(ctx, text, platform); err != nil {
			return nil, err
		}
		tag, tagged := ref.(name.Tag)
		if image.Name, image.AnyTag = tag, !tagged || !bundle.HasTagOrDigest(text); image.AnyTag {
			image.Name = ref.Context().Tag(name.DefaultTag)
		}
		images = append(images, image)
	}
	return images, nil
}

// relocate names the further images after the destination, in the bundle too.
func (r *Release) relocate() error {
	for i, original := range r.Images {
		if !original.Operand {
			continue
		}
		ref, err := r.reference("-operand", "-"+strconv.Itoa(i))
		if err != nil {
			return err
		}
		r.Images[i] = build.Image{Name: ref, Content: original.Content, Operand: true, Original: &original}
	}
	var named []string
	for _, c := range r.Containers() {
		named = append(named, c.Image)
		for _, variable := range c.Env {
			if bundle.HasTagOrDigest(variable.Value) { // to a bare repository, the operator will add a tag
				named = append(named, variable.Value)
			}
		}
	}
	for _, image := range named {
		if moved, ok := r.Relocated(image); ok {
			r.replaceImage(image, moved)
		}
	}
	return nil
}

// Relocated returns the name under which one of the further images was pushed, if it is not the one that pods ask for.
func (r *Release) Relocated(image string) (string, bool) {
	ref, err := name.ParseReference(image)
	for _, i := range r.Images {
		if o := i.Original; err == nil && o != nil && o.Name.Context().Name() == ref.Context().Name() && (o.AnyTag || o.Name.TagStr() == ref.Identifier()) {
			return i.Name.String(), true
		}
	}
	return "", false
}

// ManagerName is the image that the manager's container names in Bundle.
func (r *Release) ManagerName() string {
	if r.NoImage != "" {
		return r.published.manager
	}
	return r.ManagerImage.String()
}
