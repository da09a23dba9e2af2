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

	"github.com/slipway-dev/slipway/internal/atomicfile"
	"github.com/slipway-dev/slipway/internal/workdir"
)

const refAnnotation = "org.opencontainers.image.ref.name"

// ErrNotFound means that the store has no such image.
var ErrNotFound = errors.New("not in the image store")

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
	return s.put(ref, artifact)
}

func (s Store) put(ref name.Tag, artifact Artifact) (err error) {
	path := layout.Path(s.Dir)
	switch a := artifact.(type) {
	case v1.ImageIndex:
		err = path.WriteIndex(a)
	case v1.Image:
		err = path.WriteImage(a)
	}
	if err != nil {
		return fmt.Errorf("storing %s: %w", ref, err)
	}
	entry, err := describe(ref, artifact)
	if err != nil {
		return err
	}
	entries, err := s.entries()
	if err != nil {
		return err
	}
	entries = append(slices.DeleteFunc(entries, func(d v1.Descriptor) bool { return d.Annotations[refAnnotation] == ref.Name() }), entry)
	files, err := layoutFiles(entries...)
	if err != nil {
		return err
	}
	for file, data := range files {
		if err := atomicfile.Write(filepath.Join(s.Dir, file), data, 0o644); err != nil {
			return err
		}
	}
	unused, _ := path.GarbageCollect() // what stays only takes room
	for _, blob := range unused {
		_ = path.RemoveBlob(blob)
	}
	return nil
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
	return map[string][]byte{"oci-layout": []byte(`{"imageLayoutVersion":"1.0.0"}`), "index.json": index}, err
}

func (s Store) entries() ([]v1.Descriptor, error) {
	path := filepath.Join(s.Dir, "index.json")
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var index v1.IndexManifest
	if err == nil {
		err = json.Unmarshal(data, &index)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s (deleting it empties the image store): %w", path, err)
	}
	return index.Manifests, nil
}

// Get returns the artifact with a tag or digest, or ErrNotFound.
func (s Store) Get(ref name.Reference) (Artifact, error) {
	entries, err := s.entries()
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(entries, func(d v1.Descriptor) bool {
		return d.Annotations[refAnnotation] == ref.Name() || d.Digest.String() == ref.Identifier()
	})
	if i < 0 {
		return nil, fmt.Errorf("%s is %w", ref, ErrNotFound)
	}
	return s.open(entries[i])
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
	return For(artifact, v1.Platform{OS: "linux", Architecture: runtime.GOARCH})
}

// For returns an artifact's image for a platform.
func For(artifact Artifact, platform v1.Platform) (v1.Image, error) {
	images := []v1.Image{}
	var err error
	if img, ok := artifact.(v1.Image); ok {
		images = append(images, img)
	} else if images, err = partial.FindImages(artifact.(v1.ImageIndex), func(d v1.Descriptor) bool { return d.Platform == nil || d.Platform.Satisfies(platform) }); err != nil {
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
