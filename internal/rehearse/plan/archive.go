package plan

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/project/build"
)

// archive is an image that the user hands in as a file.
type archive struct {
	file    string
	content store.Artifact
	// name is nil if the file gives none.
	name name.Reference
}

func (p *Plan) loadArchives(files []string) error {
	for i, file := range files {
		at := finding.Position{File: file}
		content, own, err := store.Import(file, filepath.Join(p.scratch, "archive-"+strconv.Itoa(i)))
		if errors.Is(err, fs.ErrNotExist) {
			return finding.Reject(finding.Image, at, "no such file", "name a file from `docker save`, or an OCI archive")
		} else if err != nil {
			return finding.Reject(finding.Image, at, "this is not an image archive: "+err.Error(), "write one image with `docker save`, or as an OCI archive")
		}
		a := &archive{file: file, content: content}
		if ref, err := name.ParseReference(own); err == nil {
			a.name = ref
		}
		p.archives = append(p.archives, a)
	}
	p.findManagers()
	for _, a := range p.spareArchives() {
		if a.name == nil {
			return finding.Reject(finding.Image, finding.Position{File: a.file}, "the image in this archive has no name, so no pod could ask for it", "save it under the name that the manifests give it")
		}
	}
	return nil
}

func (a *archive) image(platform v1.Platform) (v1.Image, error) {
	img, err := store.For(a.content, platform)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", a.file, err)
	}
	return img, nil
}

func (a *archive) sharesRepository(image string) bool {
	ref, err := name.ParseReference(image)
	return err == nil && a.name != nil && a.name.Context().Name() == ref.Context().Name()
}

// holdsManager reports whether the archive is beyond doubt the image of a release's manager: by
// digest, by name, or where the bundle has another tag or a digest, by the version in its tag.
func (a *archive) holdsManager(r *Release) bool {
	ref, err := name.ParseReference(r.published.manager)
	if err != nil {
		return false
	}
	if digest, _ := a.content.Digest(); digest.String() == ref.Identifier() {
		return true
	}
	version := r.shipped.CSV.Spec.Version.String()
	if r.manifests != nil {
		version = r.Version.String()
	}
	return a.sharesRepository(r.published.manager) && slices.Contains([]string{ref.Identifier(), version, "v" + version}, a.name.Identifier())
}

// findManagers gives the releases that have no source their archives. A new release's image is
// often built under a name that its bundle does not have yet, so that one also takes a likely archive.
func (p *Plan) findManagers() {
	for _, r := range p.Releases {
		if i := slices.IndexFunc(p.archives, func(a *archive) bool { return r.published != nil && a.holdsManager(r) }); i >= 0 {
			r.published.archive = p.archives[i]
		}
	}
	newest := p.Newest()
	if newest.published == nil || newest.published.archive != nil || newest.published.manager == "" {
		return
	}
	for _, likely := range []func(*archive) bool{
		func(a *archive) bool { return a.sharesRepository(newest.published.manager) },
		func(a *archive) bool { return a.name == nil },
		func(a *archive) bool { return !p.mentions(a) },
	} {
		if found := slices.DeleteFunc(p.spareArchives(), func(a *archive) bool { return !likely(a) }); len(found) == 1 {
			newest.published.archive = found[0]
			p.Notes = append(p.Notes, finding.New(finding.Info, finding.Image, "this archive stands for the manager's image, %s", newest.published.manager).
				At(finding.Position{File: found[0].file}))
			return
		}
	}
}

// mentions reports whether a container of any release runs the archive's repository, or has it in a variable.
func (p *Plan) mentions(a *archive) bool {
	return slices.ContainsFunc(p.Releases, func(r *Release) bool {
		return slices.ContainsFunc(r.shipped.Containers(), func(c *corev1.Container) bool {
			return a.sharesRepository(c.Image) || slices.ContainsFunc(c.Env, func(e corev1.EnvVar) bool { return a.sharesRepository(e.Value) })
		})
	})
}

// Supplies reports whether an archive stands for an image.
func (p *Plan) Supplies(ref name.Reference) bool {
	return slices.ContainsFunc(p.archives, func(a *archive) bool { return a.sharesRepository(ref.String()) })
}

// spareArchives are those that hold no release's manager.
func (p *Plan) spareArchives() []*archive {
	return slices.DeleteFunc(slices.Clone(p.archives), func(a *archive) bool {
		return slices.ContainsFunc(p.Releases, func(r *Release) bool { return r.published != nil && r.published.archive == a })
	})
}

// archivedImages returns the spare archives as further images. The only one of a repository stands
// for all its tags and digests, unless a manager is among those.
func (p *Plan) archivedImages(platform v1.Platform) (images []build.Image, err error) {
	for _, a := range p.spareArchives() {
		image := build.Image{Operand: true}
		if image.Content, err = a.image(platform); err != nil {
			return nil, err
		}
		if image.Name, _ = a.name.(name.Tag); image.Name.TagStr() == "" {
			image.Name = a.name.Context().Tag(name.DefaultTag)
		}
		image.AnyTag = !slices.ContainsFunc(p.archives, func(other *archive) bool { return other != a && other.sharesRepository(a.name.String()) }) &&
			!slices.ContainsFunc(p.Releases, func(r *Release) bool { return r.published != nil && a.sharesRepository(r.published.manager) })
		images = append(images, image)
	}
	return images, nil
}
