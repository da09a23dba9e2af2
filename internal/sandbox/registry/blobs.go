package registry

import (
	"context"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// diskBlobs is what the library's handler for a directory can do.
type diskBlobs interface {
	registry.BlobHandler
	registry.BlobStatHandler
	registry.BlobPutHandler
	registry.BlobDeleteHandler
}

// blobs is that handler, but it does not hash a whole blob each time that its size is asked for.
// A blob is verified as it is stored, and again by whoever pulls it.
type blobs struct {
	diskBlobs
	dir string
}

func newBlobs(dir string) blobs { return blobs{registry.NewDiskBlobHandler(dir).(diskBlobs), dir} }

func (b blobs) Stat(ctx context.Context, repository string, digest v1.Hash) (int64, error) {
	if info, err := os.Stat(filepath.Join(b.dir, digest.Algorithm, digest.Hex)); err == nil {
		return info.Size(), nil
	}
	return b.diskBlobs.Stat(ctx, repository, digest) // for the library's own error
}
