package release

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/bundle/static"
	"github.com/slipway-dev/slipway/internal/catalog/artifact"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image/store"
)

const newVersion = "give the change a new version: clusters that have this one would never get it"

// published is the tag that clusters follow.
func (r *Release) published() name.Tag { return r.CatalogImage.Tags[len(r.CatalogImage.Tags)-1] }

// Check asks the registries. It refuses to change a version that is out, or to take one away, and
// reports whether every tag has this release already.
func (r *Release) Check(ctx context.Context) (complete bool, err error) {
	remote := r.options.Remote
	remote.Pull, complete = true, true
	for _, previous := range r.previous {
		// The catalog may have been made from the store.
		if ref, ok := artifact.ParseImage(previous); ok && ref.Context().Registry == r.BundleImage.Tags[0].Registry {
			if _, err := remote.Digest(ctx, ref); store.IsAbsent(err) {
				return false, finding.Reject(finding.Release, finding.Position{File: r.options.Catalog}, fmt.Sprintf("the catalog names %s, which was never pushed", ref), "push that release's images first")
			}
		}
	}
	for _, ref := range r.operandImages() {
		if _, err := remote.Digest(ctx, ref); store.IsAbsent(err) {
			message := fmt.Sprintf("the operator needs %s, which was never pushed", ref)
			return false, finding.Reject(finding.Release, r.Project.Config.Source.At("images"), message, "push it first: slipway image build --push --image "+ref.String())
		}
	}
	for _, image := range r.Images() {
		for _, tag := range slices.Backward(image.Tags) {
			digest, err := remote.Digest(ctx, tag)
			if store.IsRefused(err) {
				// Some registries say so of a repository that does not exist yet, but let it be created.
				err = remote.CheckPush(ctx, tag)
			}
			switch {
			case err != nil && !store.IsAbsent(err):
				return false, err
			case digest == image.Digest:
				continue
			case digest == v1.Hash{}:
			case image != &r.CatalogImage && !strings.Contains(tag.TagStr(), r.options.Version.FinalizeVersion()):
				return false, finding.Reject(finding.Release, finding.Position{}, fmt.Sprintf("%s has another image already, which a release never replaces", tag), "leave the tag out, so that each version gets its own")
			case image != &r.CatalogImage:
				return false, finding.Invalid{finding.New(finding.Error, finding.Release, "%s is published already, with other content", tag).
					WithEvidence("published: "+digest.String(), "built:     "+image.Digest.String()).WithFix(newVersion)}
			case tag == r.published():
				published, err := checkPublished(ctx, remote, tag, r.content, finding.Position{File: r.options.Catalog})
				if err != nil {
					return false, err
				}
				_, r.isOut = published.Bundle(r.Bundle.Package(), r.Bundle.CSV.Name)
			case complete || r.isOut:
				// The catalog has changed since this version came out, and its tag stays with the one of that time.
				image.Tags = image.Tags[1:]
				continue
			}
			complete = false
		}
	}
	return complete, nil
}

// operandImages returns the tags and digests by which slipway.yaml or the bundle names an entry under images, if that is
// in the operator's registry. A rehearsal builds those images itself, so it passes whether or not they are published.
func (r *Release) operandImages() (needed []name.Reference) {
	var names, repositories []string
	for _, extra := range r.Project.Config.Images {
		names = append(names, extra.Name)
		repositories = append(repositories, bundle.Repository(extra.Name))
	}
	if r.Bundle != nil {
		for _, image := range static.Of(r.Bundle, r.String()).Images() {
			names = append(names, image.Name)
		}
	}
	for _, text := range names {
		ref, err := name.ParseReference(text)
		if err != nil || !bundle.HasTagOrDigest(text) || !slices.Contains(repositories, bundle.Repository(text)) {
			continue
		}
		isManager := ref.Identifier() == r.Operator.Digest.String() // which this release is about to push
		if ref.Context().Registry == r.Operator.Tags[0].Registry && !isManager {
			needed = append(needed, ref)
		}
	}
	return needed
}

func onDisk(files map[string][]byte) map[string]string {
	content := map[string]string{}
	for path := range files {
		data, _ := os.ReadFile(path) // a new one is empty
		content[path] = string(data)
	}
	return content
}

// recheck sees that nobody has edited the files or published another catalog meanwhile, as in a long rehearsal they may.
func (r *Release) recheck(ctx context.Context) error {
	now := onDisk(r.Changes)
	for _, path := range slices.Sorted(maps.Keys(now)) {
		if now[path] != r.before[path] {
			return finding.Reject(finding.Release, finding.Position{File: path}, "this file has changed while the release ran", "run it again")
		}
	}
	_, err := r.Check(ctx)
	return err
}
