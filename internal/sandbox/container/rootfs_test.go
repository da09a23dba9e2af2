package container_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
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
		"dots":                   {{Name: "../kept"}, {Name: "a/../../new"}},
		"an absolute path":       {{Name: kept}},
		"below a link":           {link(tar.TypeSymlink, outside.Path), {Name: "link/kept"}},
		"below a relative link":  {link(tar.TypeSymlink, ".."), {Name: "link/new"}},
		"through a link":         {link(tar.TypeSymlink, kept), {Name: "/link"}},
		"through a hard link":    {link(tar.TypeLink, "../kept"), {Name: "/link"}},
		"the mode behind a link": {link(tar.TypeSymlink, kept), {Name: "/link", Typeflag: tar.TypeDir, Mode: 0o777}},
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

func TestWhatOneContainerWritesDoesNotReachTheNext(t *testing.T) {
	img, err := crane.Image(map[string][]byte{"etc/motd": []byte("hello")})
	testenv.Must(t, err)
	dir := t.TempDir()
	cache := &container.Cache{Dir: filepath.Join(dir, "cache")}
	unpack := func(name string, readOnly bool) string {
		testenv.Must(t, cache.Unpack(img, container.Spec{Root: filepath.Join(dir, name), ReadOnlyRoot: readOnly}))
		return filepath.Join(dir, name, "etc", "motd")
	}
	written := unpack("writable", false)
	testenv.Must(t, errors.Join(os.Chmod(written, 0o600), os.WriteFile(written, []byte("changed"), 0o600)))
	for name, readOnly := range map[string]bool{"again": false, "read-only": true} {
		file := unpack(name, readOnly)
		testenv.Must(t, os.Chmod(file, 0o600))
		if got, err := os.ReadFile(file); string(got) != "hello" {
			t.Errorf("%s has %q: %v", name, got, err)
		}
	}
}
