package script

import (
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/slipway-dev/slipway/internal/image/store"
)

func TestALibraryIsPulledOnceUnlessAsked(t *testing.T) {
	t.Setenv("SLIPWAY_CACHE", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	ref, err := name.ParseReference(server.Listener.Addr().String() + "/lib:v1")
	must(t, err)
	push := func(file, content string) {
		img, err := crane.Image(map[string][]byte{file: []byte(content)})
		must(t, err)
		must(t, crane.Push(img, ref.String()))
	}
	cache, file := t.TempDir(), ""
	want := func(pull bool, content string) {
		t.Helper()
		dir, err := Library(t.Context(), store.Remote{Pull: pull}, ref, cache)
		must(t, err)
		file = filepath.Join(dir, "a.js")
		if got, _ := os.ReadFile(file); string(got) != content {
			t.Errorf("got %q, want %q", got, content)
		}
	}
	push("jk/modules/a.js", "first")
	want(false, "first")
	push("jk/modules/a.js", "second")
	want(false, "first")
	want(true, "second")
	must(t, os.WriteFile(file, []byte("damage"), 0))
	want(false, "second")
	push("elsewhere/a.js", "third")
	_, err = Library(t.Context(), store.Remote{Pull: true}, ref, cache)
	wantFinding(t, err, "no files in /jk/modules")
}
