package store

import (
	"encoding/json"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

func (s Store) blobPath(digest v1.Hash) string {
	return filepath.Join(s.Dir, "blobs", digest.Algorithm, digest.Hex)
}

// walk visits the blobs that an entry needs. It goes below a manifest only if visit returns true for it.
func (s Store) walk(entry v1.Descriptor, visit func(v1.Hash) bool) {
	if !visit(entry.Digest) || !entry.MediaType.IsIndex() && !entry.MediaType.IsImage() {
		return
	}
	var below struct {
		Config            *v1.Descriptor
		Manifests, Layers []v1.Descriptor
	}
	if data, err := os.ReadFile(s.blobPath(entry.Digest)); err != nil || json.Unmarshal(data, &below) != nil {
		return
	}
	for _, manifest := range below.Manifests {
		s.walk(manifest, visit)
	}
	if below.Config != nil {
		visit(below.Config.Digest)
	}
	for _, layer := range below.Layers {
		visit(layer.Digest)
	}
}

// damaged returns the blobs of an entry that are missing, or differ from their digests.
func (s Store) damaged(entry v1.Descriptor) (bad []v1.Hash) {
	s.walk(entry, func(digest v1.Hash) bool {
		ok := s.intact(digest)
		if !ok {
			bad = append(bad, digest)
		}
		return ok
	})
	return bad
}

func (s Store) intact(digest v1.Hash) bool {
	file, err := os.Open(s.blobPath(digest))
	if err != nil {
		return false
	}
	defer file.Close()
	if digest.Algorithm != "sha256" { // the only one that the library computes
		return true
	}
	found, _, err := v1.SHA256(file)
	return err == nil && found == digest
}

// collect deletes the blobs that no entry needs, and what killed writers have left. What stays only takes room.
func (s Store) collect(entries []v1.Descriptor) {
	needed := map[string]bool{}
	for _, entry := range entries {
		s.walk(entry, func(digest v1.Hash) bool {
			seen := needed[s.blobPath(digest)]
			needed[s.blobPath(digest)] = true
			return !seen
		})
	}
	for _, path := range s.blobFiles() {
		if !needed[path] {
			_ = os.Remove(path)
		}
	}
}
