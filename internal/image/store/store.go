// Package store keeps built images on disk, as an OCI layout keyed by full reference.
package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/host/workdir"
)

const refAnnotation = "org.opencontainers.image.ref.name"

// ErrNotFound means that the store has no such image.
var ErrNotFound = errors.New("not in the image store")

// ErrDamaged means that the store's files have changed. Storing the image again mends them.
var ErrDamaged = errors.New("damaged")

// Artifact is a v1.Image, or a v1.ImageIndex of one for each platform.
type Artifact interface {
	partial.Describable
	remote.Taggable
}

// Store is a directory of images.
type Store struct{ Dir string }

// Default returns the store in the user's cache.
func Default() (Store, error) {
	dir, err := workdir.Cache("images")
	return Store{dir}, err
}

// Put stores an artifact under ref, and deletes what only the one that it replaces needed.
func (s Store) Put(ctx context.Context, ref name.Tag, artifact Artifact) error {
	lock, err := workdir.Lock(ctx, s.Dir, nil)
	if err != nil {
		return err
	}
	defer lock.Close()
	if s.isForeign() {
		index := filepath.Join(s.Dir, indexFile)
		return finding.WithFix(fmt.Errorf("storing %s would overwrite %s, which slipway did not write", ref, index),
			"move that file, or set SLIPWAY_CACHE to another directory")
	}
	return s.put(ref, artifact)
}

func (s Store) put(ref name.Tag, artifact Artifact) error {
	entry, err := describe(ref, artifact)
	if err != nil {
		return err
	}
	if err := s.writeBlobs(entry, artifact); err != nil {
		return fmt.Errorf("storing %s: %w", ref, err)
	}
	entries, err := s.entries()
	if err != nil && !errors.Is(err, ErrDamaged) { // a damaged index is begun again
		return err
	}
	entries = append(slices.DeleteFunc(entries, func(d v1.Descriptor) bool { return d.Annotations[refAnnotation] == ref.Name() }), entry)
	files, err := layoutFiles(entries...)
	if err != nil {
		return err
	}
	for _, file := range []string{layoutFile, indexFile} {
		if err := atomicfile.Write(filepath.Join(s.Dir, file), files[file], 0o644); err != nil {
			return err
		}
	}
	s.collect(entries)
	return nil
}

// writeBlobs mends as it writes: the library trusts any blob that is there and has the right size.
func (s Store) writeBlobs(entry v1.Descriptor, artifact Artifact) (err error) {
	for rewritten := map[v1.Hash]bool{}; ; {
		switch a := artifact.(type) {
		case v1.ImageIndex:
			err = layout.Path(s.Dir).WriteIndex(a)
		case v1.Image:
			err = layout.Path(s.Dir).WriteImage(a)
		}
		if err != nil {
			return err
		}
		bad := s.damaged(entry)
		if len(bad) == 0 {
			return nil
		}
		for _, digest := range bad {
			if rewritten[digest] {
				return fmt.Errorf("its blob %s does not have that digest", digest)
			}
			rewritten[digest] = true
			_ = os.Remove(s.blobPath(digest)) // if it stays, the next round says so
		}
	}
}

func describe(ref name.Tag, artifact Artifact) (v1.Descriptor, error) {
	d, err := partial.Descriptor(artifact)
	if err != nil {
		return v1.Descriptor{}, err
	}
	return v1.Descriptor{MediaType: d.MediaType, Size: d.Size, Digest: d.Digest, Annotations: map[string]string{refAnnotation: ref.Name()}}, nil
}

func layoutFiles(entries ...v1.Descriptor) (map[string][]byte, error) {
	index, err := json.Marshal(v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: entries})
	return map[string][]byte{layoutFile: []byte(`{"imageLayoutVersion":"1.0.0"}`), indexFile: index}, err
}

func (s Store) entries() ([]v1.Descriptor, error) {
	path := filepath.Join(s.Dir, indexFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var index v1.IndexManifest
	if json.Unmarshal(data, &index) != nil {
		return nil, finding.WithFix(fmt.Errorf("%s is %w", path, ErrDamaged),
			"build or load the images again, or empty the store with `slipway cache prune --all`")
	}
	return index.Manifests, nil
}

// Get returns the artifact with a tag or digest, or ErrNotFound or ErrDamaged.
func (s Store) Get(ref name.Reference) (Artifact, error) {
	entry, err := s.find(ref)
	if err != nil {
		return nil, err
	}
	if len(s.damaged(entry)) > 0 {
		return nil, finding.WithFix(fmt.Errorf("the image store's copy of %s is %w", ref, ErrDamaged),
			"build or load it again")
	}
	return s.open(entry)
}

func (s Store) find(ref name.Reference) (v1.Descriptor, error) {
	if s.isForeign() {
		return v1.Descriptor{}, fmt.Errorf("%s is %w", ref, ErrNotFound)
	}
	entries, err := s.entries()
	if err != nil {
		return v1.Descriptor{}, err
	}
	i := slices.IndexFunc(entries, func(d v1.Descriptor) bool {
		return d.Annotations[refAnnotation] == ref.Name() || d.Digest.String() == ref.Identifier()
	})
	if i < 0 {
		return v1.Descriptor{}, fmt.Errorf("%s is %w", ref, ErrNotFound)
	}
	return entries[i], nil
}

func (s Store) open(entry v1.Descriptor) (Artifact, error) {
	root, err := layout.Path(s.Dir).ImageIndex()
	if err != nil {
		return nil, err
	}
	if entry.MediaType.IsIndex() {
		return root.ImageIndex(entry.Digest)
	}
	return root.Image(entry.Digest)
}

// Runnable returns the image that a pod on this machine would run for a reference, or ErrNotFound.
func (s Store) Runnable(image string) (v1.Image, error) {
	ref, err := name.ParseReference(image)
	if err != nil {
		return nil, ErrNotFound
	}
	artifact, err := s.Get(ref)
	if err != nil {
		return nil, err
	}
	return For(artifact, DefaultPlatform())
}

// DefaultPlatform is Linux on this machine's processor.
func DefaultPlatform() v1.Platform { return v1.Platform{OS: "linux", Architecture: runtime.GOARCH} }

// For returns an artifact's image for a platform.
func For(artifact Artifact, platform v1.Platform) (v1.Image, error) {
	images, err := imagesIn(artifact, func(p v1.Platform) bool { return p.Satisfies(platform) })
	if err != nil {
		return nil, err
	}
	for _, img := range images {
		config, err := img.ConfigFile()
		if err != nil {
			return nil, err
		}
		if has := config.Platform(); has == nil || has.Satisfies(platform) {
			return img, nil
		}
	}
	return nil, fmt.Errorf("the image has no build for %s", platform)
}

// imagesIn returns an image itself, or those of an index that are listed with a wanted platform or with none.
func imagesIn(artifact Artifact, wanted func(v1.Platform) bool) ([]v1.Image, error) {
	if img, ok := artifact.(v1.Image); ok {
		return []v1.Image{img}, nil
	}
	return partial.FindImages(artifact.(v1.ImageIndex), func(d v1.Descriptor) bool { return d.Platform == nil || wanted(*d.Platform) })
}
