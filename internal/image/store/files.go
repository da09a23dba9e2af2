package store

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// The files of an OCI layout, beside its blobs.
const (
	indexFile  = "index.json"
	layoutFile = "oci-layout"
)

// blobName matches a blob, and the temporary file that the library writes it to first.
var blobName = regexp.MustCompile(`^[0-9a-f]{64}\d*$`)

// Files returns the paths of the store's own files. Its directory may hold the user's too, since
// SLIPWAY_CACHE can name any directory.
func (s Store) Files() []string {
	if s.isForeign() {
		return nil
	}
	var paths []string
	for _, file := range []string{indexFile, layoutFile} {
		path := filepath.Join(s.Dir, file)
		if _, err := os.Lstat(path); err == nil {
			paths = append(paths, path)
		}
	}
	return append(paths, s.blobFiles()...)
}

func (s Store) blobFiles() (paths []string) {
	dir := filepath.Join(s.Dir, "blobs", "sha256")
	files, _ := os.ReadDir(dir) // an empty store has no such directory
	for _, file := range files {
		if blobName.MatchString(file.Name()) {
			paths = append(paths, filepath.Join(dir, file.Name()))
		}
	}
	return paths
}

// isForeign reports whether the directory has an index.json that slipway did not write.
func (s Store) isForeign() bool {
	data, err := os.ReadFile(filepath.Join(s.Dir, indexFile))
	if err != nil {
		return false
	}
	var index v1.IndexManifest
	if json.Unmarshal(data, &index) != nil {
		// Beside an oci-layout it is a damaged index, which storing an image mends.
		_, err := os.Stat(filepath.Join(s.Dir, layoutFile))
		return err != nil
	}
	// slipway never writes an empty index, and gives each entry its full name, where other tools give a tag or none.
	return len(index.Manifests) == 0 || slices.ContainsFunc(index.Manifests, func(entry v1.Descriptor) bool {
		written := entry.Annotations[refAnnotation]
		tag, err := name.NewTag(written)
		return err != nil || tag.Name() != written
	})
}
