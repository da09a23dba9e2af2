package container_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/sandbox/container"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// imageOf has the entries, and no content for them.
func imageOf(t *testing.T, headers ...tar.Header) v1.Image {
	var layer bytes.Buffer
	w := tar.NewWriter(&layer)
	for _, h := range headers {
		testenv.Must(t, w.WriteHeader(&h))
	}
	_ = w.Close() // it fails if the last one has a size
	img, err := mutate.AppendLayers(empty.Image, static.NewLayer(layer.Bytes(), types.OCIUncompressedLayer))
	testenv.Must(t, err)
	return img
}

func TestALayerStaysInItsDirectory(t *testing.T) {
	outside := testenv.Files(t, "-- kept --\nmine\n")
	kept := filepath.Join(outside.Path, "kept")
	link := func(kind byte, target string) tar.Header {
		return tar.Header{Name: "link", Typeflag: kind, Linkname: target}
	}
	for name, headers := range map[string][]tar.Header{
		"dots":                     {{Name: "../kept"}, {Name: "a/../../new"}},
		"an absolute path":         {{Name: kept}},
		"below a link":             {link(tar.TypeSymlink, outside.Path), {Name: "link/kept"}},
		"below a relative link":    {link(tar.TypeSymlink, ".."), {Name: "link/new"}},
		"through a link":           {link(tar.TypeSymlink, kept), {Name: "/link"}},
		"through a hard link":      {link(tar.TypeLink, "../kept"), {Name: "/link"}},
		"a whiteout of the parent": {{Name: ".wh..."}},
		"a whiteout below a link":  {link(tar.TypeSymlink, outside.Path), {Name: "link/.wh.kept"}},
		"a hard link to a link":    {link(tar.TypeSymlink, kept), {Name: "hard", Typeflag: tar.TypeLink, Linkname: "link", Mode: 0o777}},
		"the mode behind a link":   {link(tar.TypeSymlink, kept), {Name: "/link", Typeflag: tar.TypeDir, Mode: 0o777}},
	} {
		t.Run(name, func(t *testing.T) {
			root := filepath.Join(outside.Path, "root")
			_ = container.Unpack(imageOf(t, headers...), root, 0, 0) // it may refuse, or keep the entry inside
			testenv.Must(t, os.RemoveAll(root))
			entries, _ := os.ReadDir(outside.Path)
			if info, _ := os.Stat(kept); len(entries) != 1 || outside.Read("kept") != "mine\n" || info.Mode()&0o111 != 0 {
				t.Errorf("outside it are %v, and kept is %v", entries, info.Mode())
			}
		})
	}
}

func TestAnImagePastTheLimitIsRefusedUnread(t *testing.T) {
	dir := t.TempDir()
	err := container.Unpack(imageOf(t, tar.Header{Name: "zeros", Size: store.MaxUnpackedSize + 1}), dir, 0, 0)
	if entries, _ := os.ReadDir(dir); !errors.Is(err, store.ErrTooLarge) || len(entries) > 0 {
		t.Errorf("got %v, and %v", err, entries)
	}
}

func TestANegativeSizeMakesNoRoom(t *testing.T) {
	img := imageOf(t, tar.Header{Name: "dir", Typeflag: tar.TypeDir, Size: -1 << 40, Format: tar.FormatGNU}, tar.Header{Name: "zeros", Size: store.MaxUnpackedSize + 1})
	if err := container.Unpack(img, t.TempDir(), 0, 0); !errors.Is(err, store.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestLayersApplyFromTheBottom(t *testing.T) {
	dir := func(name string) tar.Header { return tar.Header{Name: name, Typeflag: tar.TypeDir, Mode: 0o755} }
	file := func(name string, mode int64) tar.Header { return tar.Header{Name: name, Mode: mode} }
	link := func(kind byte, name, target string) tar.Header {
		return tar.Header{Name: name, Typeflag: kind, Linkname: target}
	}
	img := imageOf(t,
		dir("usr/bin"), link(tar.TypeSymlink, "bin", "usr/bin"), dir("run"), link(tar.TypeSymlink, "var/run", "/run"),
		file("deleted", 0o600), link(tar.TypeLink, "of-deleted", "deleted"), file("replaced", 0o600), link(tar.TypeLink, "of-replaced", "replaced"),
		file("opaque/old", 0o600), file("opaque/kept/old", 0o600), file("was-dir/old", 0o600))
	upper, err := imageOf(t,
		file("bin/manager", 0o700), file("var/run/pid", 0o600), file(".wh.deleted", 0), file("replaced", 0o700),
		file("opaque/kept/new", 0o600), file("opaque/.wh..wh..opq", 0), file("was-dir", 0o600)).Layers()
	testenv.Must(t, err)
	img, err = mutate.AppendLayers(img, upper...)
	testenv.Must(t, err)
	root := t.TempDir()
	testenv.Must(t, container.Unpack(img, root, 0, 0))

	got := map[string]fs.FileMode{}
	testenv.Must(t, fs.WalkDir(os.DirFS(root), ".", func(path string, d fs.DirEntry, _ error) error {
		info, err := d.Info()
		if err == nil && d.Type().IsRegular() {
			got[path] = info.Mode()
		}
		return err
	}))
	want := map[string]fs.FileMode{
		"usr/bin/manager": 0o700, "run/pid": 0o600, "of-deleted": 0o600, "replaced": 0o700, "of-replaced": 0o600, "opaque/kept/new": 0o600, "was-dir": 0o600,
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
}
