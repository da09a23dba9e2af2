package registry_test

import (
	"errors"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/slipway-dev/slipway/internal/sandbox/registry"
	"github.com/slipway-dev/slipway/internal/testenv"
)

var must = testenv.Must

func TestOldBuildsGoAndTheRestSurvivesARestart(t *testing.T) {
	dir := t.TempDir()
	open := func() registry.Client {
		handler, err := registry.Handler(dir, "secret")
		must(t, err)
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		return registry.Client{Address: server.Listener.Addr().String(), Password: "secret"}
	}
	client, tag := open(), name.MustParseReference("example.com/app:kept").(name.Tag)
	var builds []v1.Hash
	for i := range 6 {
		img, err := random.Image(100, 1)
		must(t, err)
		if i == 0 {
			must(t, client.Push(t.Context(), tag, img))
		}
		digest, err := img.Digest()
		must(t, errors.Join(err, client.PushBuild(t.Context(), tag.Context(), img)))
		builds = append(builds, digest)
	}

	for _, client := range []registry.Client{client, open()} {
		for i, kept := range []bool{true, false, false, true, true, true} {
			img, err := client.Pull(t.Context(), "example.com/app@"+builds[i].String())
			if kept && (err != nil || validate.Image(img) != nil) || !kept && !errors.Is(err, registry.ErrNotFound) {
				t.Errorf("build %d: %v, want it kept: %t", i, err, kept)
			}
		}
	}
	if blobs, _ := filepath.Glob(filepath.Join(dir, "sha256", "*")); len(blobs) != 8 {
		t.Errorf("%d blobs for four images of one layer", len(blobs))
	}
}
