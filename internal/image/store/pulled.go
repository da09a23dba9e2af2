package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// pulledDir is beside the store. What was pulled has only one platform, so it must not answer for its name in a push or a pin.
const pulledDir = "bases"

// pulledTag is the name under which an image is kept there.
func pulledTag(ref name.Reference, platform v1.Platform) name.Tag {
	return ref.Context().Tag(fmt.Sprintf("%x", sha256.Sum256([]byte(ref.Name()+" "+platform.String()))))
}

// Shelf gives a node the images of a store, and those that were pulled before. It verifies each one's files once, and not for every container.
type Shelf struct {
	Store Store
	// verified has a function that returns the image, by its place and digest.
	verified sync.Map
}

// Runnable is the store's method of that name.
func (s *Shelf) Runnable(image string) (v1.Image, error) {
	ref, err := name.ParseReference(image)
	if err != nil {
		return nil, ErrNotFound
	}
	img, err := s.from(s.Store, ref)
	if !errors.Is(err, ErrNotFound) {
		return img, err
	}
	return s.from(Store{filepath.Join(filepath.Dir(s.Store.Dir), pulledDir)}, pulledTag(ref, DefaultPlatform()))
}

func (s *Shelf) from(store Store, ref name.Reference) (v1.Image, error) {
	entry, err := store.find(ref)
	if err != nil {
		return nil, err
	}
	key := store.Dir + "@" + entry.Digest.String()
	once, _ := s.verified.LoadOrStore(key, sync.OnceValues(func() (v1.Image, error) { return store.Runnable(ref.String()) }))
	img, err := once.(func() (v1.Image, error))()
	if err != nil {
		s.verified.Delete(key) // it may be stored again
	}
	return img, err
}
