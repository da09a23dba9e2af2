// Package image builds OCI images in memory, with no daemon and no network. The same input gives the same bytes.
package image

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/slipway-dev/slipway/internal/project/recipe"
)

// entry is a file, directory or link of a layer.
type entry struct {
	kind  byte
	mode  int64
	owner recipe.User
	data  []byte // a link's target
}

// tree is a layer's content by path, without the leading slash.
type tree map[string]entry

func (t tree) add(name string, e entry) {
	name = strings.TrimPrefix(path.Clean("/"+name), "/")
	if name == "" {
		return
	}
	t[name] = e
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if _, ok := t[dir]; !ok {
			t[dir] = entry{kind: tar.TypeDir, mode: 0o755}
		}
	}
}

func (t tree) addFile(name string, mode int64, data []byte) {
	t.add(name, entry{kind: tar.TypeReg, mode: mode, data: data})
}

func (t tree) layer(compress bool) (v1.Layer, error) {
	size := 1024
	for _, e := range t {
		size += len(e.data) + 1024
	}
	archive := bytes.NewBuffer(make([]byte, 0, size))
	w := tar.NewWriter(archive)
	for _, name := range slices.Sorted(maps.Keys(t)) {
		e := t[name]
		header := &tar.Header{Typeflag: e.kind, Name: name, Mode: e.mode, Uid: e.owner.UID, Gid: e.owner.GID, Size: int64(len(e.data))}
		if e.kind == tar.TypeSymlink {
			header.Linkname, header.Size = string(e.data), 0
		}
		if err := w.WriteHeader(header); err != nil {
			return nil, fmt.Errorf("adding %s to a layer: %w", name, err)
		}
		if _, err := w.Write(e.data[:header.Size]); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	if !compress {
		return static.NewLayer(archive.Bytes(), types.OCIUncompressedLayer), nil
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil },
		tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}

func emptyImage() v1.Image {
	return mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
}

// extend returns base with one more layer, and its configuration changed.
func extend(base v1.Image, layer v1.Layer, platform v1.Platform, created time.Time, change func(*v1.Config)) (v1.Image, error) {
	addition := mutate.Addendum{Layer: layer}
	// Docker's format has its own names for the same layers.
	if format, _ := base.MediaType(); format == types.DockerManifestSchema2 {
		kind, _ := layer.MediaType()
		addition.MediaType = map[types.MediaType]types.MediaType{types.OCILayer: types.DockerLayer, types.OCIUncompressedLayer: types.DockerUncompressedLayer}[kind]
	}
	img, err := mutate.Append(base, addition)
	if err != nil {
		return nil, err
	}
	file, err := img.ConfigFile()
	if err != nil {
		return nil, err
	}
	file = file.DeepCopy()
	file.OS, file.Architecture, file.Variant, file.Created = platform.OS, platform.Architecture, platform.Variant, v1.Time{Time: created}
	change(&file.Config)
	return mutate.ConfigFile(img, file)
}

func treeOf(files map[string][]byte) tree {
	content := tree{}
	for name, data := range files {
		content.addFile(name, 0o644, data)
	}
	return content
}
