package image

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/slipway-dev/slipway/internal/image/store"
)

// maxContent is the most that ReadFiles takes from an image.
const maxContent = 512 << 20

// FromFiles returns an image for a sandbox that holds only the given files, as bundles and catalogs do.
func FromFiles(files map[string][]byte, labels map[string]string) (v1.Image, error) {
	return fromFiles(files, labels, false, store.DefaultPlatform())
}

// Publishable is FromFiles for a registry: compressed, and the same whichever processor builds it.
func Publishable(files map[string][]byte, labels map[string]string) (v1.Image, error) {
	return fromFiles(files, labels, true, v1.Platform{OS: "linux", Architecture: "amd64"})
}

func fromFiles(files map[string][]byte, labels map[string]string, compress bool, platform v1.Platform) (v1.Image, error) {
	layer, err := treeOf(files).layer(compress)
	if err != nil {
		return nil, err
	}
	return extend(emptyImage(), layer, platform, time.Time{}, func(c *v1.Config) { c.Labels = labels })
}

// ReadFiles returns the regular files below a directory of an image, by their path in it.
func ReadFiles(img v1.Image, dir string) (map[string][]byte, error) {
	stream := mutate.Extract(img)
	defer stream.Close()
	prefix := strings.TrimSuffix(path.Clean("/"+dir), "/") + "/"
	files, total := map[string][]byte{}, int64(0)
	for archive := store.NewLimitedTar(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err != nil {
			return nil, fmt.Errorf("reading the image: %w", err)
		}
		name, ok := strings.CutPrefix(path.Clean("/"+header.Name), prefix)
		if !ok || header.Typeflag != tar.TypeReg {
			continue
		}
		if total += header.Size; total > maxContent {
			return nil, fmt.Errorf("the image holds more than the limit of %d MiB", maxContent>>20)
		}
		if files[name], err = io.ReadAll(archive); err != nil {
			return nil, fmt.Errorf("reading %s from the image: %w", name, err)
		}
	}
}
