package release

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image/store"
)

// Image is one of a release's, or its chart.
type Image struct {
	// Tags are in the order to move them.
	Tags    []name.Tag
	Digest  v1.Hash
	content store.Artifact
	// repository is as the user wrote it.
	repository string
}

func (i *Image) set(content store.Artifact, err error) error {
	if i.content = content; err == nil {
		i.Digest, err = content.Digest()
	}
	return err
}

// String is the tag that moves last, with the digest.
func (i *Image) String() string { return fmt.Sprintf("%s@%s", i.Tags[len(i.Tags)-1], i.Digest) }

// Pinned is the image by its digest.
func (i *Image) Pinned() name.Digest {
	pinned, _ := name.NewDigest(i.repository + "@" + i.Digest.String()) // both parts are valid
	return pinned
}

// named reads a reference, and gives it the default tags unless it has one.
func (i *Image) named(text string, tags ...string) error {
	invalid := finding.Reject(finding.Image, finding.Position{}, fmt.Sprintf("cannot push to %q", text), "write registry/repository in lower case, with or without a tag")
	if strings.Contains(text, "@") {
		return invalid
	}
	i.repository = text
	if bundle.HasTagOrDigest(text) {
		colon := strings.LastIndex(text, ":")
		i.repository, tags = text[:colon], []string{text[colon+1:]}
	}
	for _, tag := range tags {
		ref, err := name.NewTag(i.repository + ":" + tag)
		if err != nil || store.CheckPushable(ref) != nil {
			return invalid
		}
		i.Tags = append(i.Tags, ref)
	}
	return nil
}

func (r *Release) nameImages() error {
	o := r.options
	if o.Image == "" {
		return finding.Reject(finding.Release, finding.Position{}, "nothing says where to push the release", "pass --image REGISTRY/REPOSITORY, or set publish.image in slipway.yaml")
	}
	version := "v" + bundle.Tag(o.Version)
	if err := r.Operator.named(o.Image, version); err != nil {
		return err
	}
	if err := cmp.Or(
		r.BundleImage.named(cmp.Or(o.BundleImage, r.Operator.repository+"-bundle"), version),
		r.CatalogImage.named(cmp.Or(o.CatalogImage, r.Operator.repository+"-catalog"), version, "latest")); err != nil {
		return err
	}
	taken := map[string]bool{}
	for _, tag := range slices.Concat(r.Operator.Tags, r.BundleImage.Tags, r.CatalogImage.Tags) {
		if taken[tag.Name()] {
			return finding.Reject(finding.Release, finding.Position{}, fmt.Sprintf("two of the three images would be pushed as %s", tag), "give each a repository of its own")
		}
		taken[tag.Name()] = true
	}
	return nil
}

// Images are the release's, in the order to push them.
func (r *Release) Images() []*Image {
	all := []*Image{&r.Operator}
	if r.ChartImage != nil {
		all = append(all, r.ChartImage)
	}
	if r.hasBundle() {
		all = append(all, &r.BundleImage, &r.CatalogImage)
	}
	return all
}
