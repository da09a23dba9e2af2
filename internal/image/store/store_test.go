package store_test

import (
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/testenv"
)

var must = testenv.Must

func flipAByte(t *testing.T, path string) {
	data, err := os.ReadFile(path)
	must(t, err)
	data[0] ^= 1
	must(t, os.WriteFile(path, data, 0))
}

func TestDamageIsNoticedAndStoringMendsIt(t *testing.T) {
	s, tag := store.Store{Dir: t.TempDir()}, name.MustParseReference("example.com/a:1").(name.Tag)
	index, err := random.Index(64, 2, 2)
	must(t, err)
	must(t, s.Put(t.Context(), tag, index))
	blobs, _ := filepath.Glob(filepath.Join(s.Dir, "blobs/sha256/*"))
	if len(blobs) != 9 {
		t.Fatalf("blobs: %v", blobs)
	}
	unfinished := blobs[0] + "12345"
	must(t, os.WriteFile(unfinished, nil, 0o600))
	for _, file := range append(blobs, filepath.Join(s.Dir, "index.json")) {
		flipAByte(t, file)
		if _, err := s.Get(tag); !errors.Is(err, store.ErrDamaged) {
			t.Fatalf("with %s damaged, got %v", file, err)
		}
		must(t, s.Put(t.Context(), tag, index))
		mended, err := s.Get(tag)
		must(t, err)
		must(t, validate.Index(mended.(v1.ImageIndex)))
	}
	if _, err := os.Stat(unfinished); err == nil {
		t.Error("what a killed writer left is still there")
	}
}

func TestABaseIsKeptForWhenItsRegistryIsAway(t *testing.T) {
	cache := t.TempDir()
	t.Setenv("SLIPWAY_CACHE", cache)
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	repo := server.Listener.Addr().String() + "/base"
	push := func() v1.Hash {
		img, err := random.Image(64, 1)
		must(t, err)
		tag, err := name.NewTag(repo + ":1")
		must(t, err)
		must(t, remote.Write(tag, img))
		digest, err := img.Digest()
		must(t, err)
		return digest
	}
	want := func(ref string, digest v1.Hash) {
		t.Helper()
		img, err := store.Remote{}.Base(t.Context(), ref, v1.Platform{})
		must(t, err)
		must(t, validate.Image(img))
		if got, _ := img.Digest(); got != digest {
			t.Errorf("%s is %s, want %s", ref, got, digest)
		}
	}
	first := push()
	want(repo+":1", first)
	want(repo+"@"+first.String(), first)
	second := push()
	want(repo+":1", second)
	flipAByte(t, filepath.Join(cache, "bases/blobs/sha256", second.Hex))
	want(repo+":1", second)

	server.Close()
	want(repo+":1", second)
	want(repo+"@"+first.String(), first)
	if _, err := (store.Remote{}).Base(t.Context(), repo+":2", v1.Platform{}); err == nil {
		t.Error("got an image that was never pulled")
	}
	if _, err := (store.Remote{Pull: true}).Base(t.Context(), repo+":1", v1.Platform{}); err == nil {
		t.Error("got the kept copy, though Pull is set")
	}
}
