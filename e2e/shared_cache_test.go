package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/testenv"
)

// usersOwnFiles are in directories that have the names of the cache's parts.
const usersOwnFiles = `-- run/results/data.csv --
-- run/test-1/log --
-- run/build-20260101/log --
-- run/start.sh --
-- assets/logo.svg --
-- assets/0123456789ab/app.js --
-- kube/deployment.yaml --
-- runtime/main.go --
-- generate/gen.go --
-- jk/index.js --
-- jk/names/list.txt --
-- bases/kustomization.yaml --
-- images/photo.png --
-- images/blobs/sha256/notes.txt --
-- clusters/default/flux.yaml --
-- clusters/Staging/flux.yaml --
`

func wantFiles(t *testing.T, dir string, want []string) {
	t.Helper()
	got := slices.Sorted(maps.Keys(filesIn(t, dir)))
	if !slices.Equal(got, want) {
		t.Fatalf("got the files %q, want %q", got, want)
	}
}

func TestACacheAmongOtherFilesRemovesOnlyItsOwn(t *testing.T) {
	t.Parallel()
	u := newUser(t, testenv.Files(t, tinyProject+smallBundle).Path)
	cache := testenv.Files(t, usersOwnFiles)
	theirs := slices.Sorted(maps.Keys(filesIn(t, cache.Path)))
	u.env = append(u.env, "SLIPWAY_CACHE="+cache.Path)

	u.run(0, "image build --image example.com/tiny:1")
	u.run(0, "cache prune --all")
	wantFiles(t, cache.Path, theirs)
	u.run(0, "cluster list")
	u.run(1, "cluster up").says("did not make")
	u.run(0, "cluster down --delete")
	wantFiles(t, cache.Path, theirs)

	const gallery = `{"photos": ["photo.png"]}`
	cache.Write("images/index.json", gallery)
	u.run(3, "bundle build --image example.com/a:1").says("index.json", "SLIPWAY_CACHE")
	u.run(0, "cache prune --all")
	if got := cache.Read("images/index.json"); got != gallery {
		t.Errorf("the user's index.json is now %s", got)
	}
}

// The names are those that the first release of slipway gave its files.
func TestTheFirstReleasesCacheIsPruned(t *testing.T) {
	t.Parallel()
	u := newUser(t, t.TempDir())
	cache := testenv.Files(t, strings.ReplaceAll(`-- kube/v1.35.4-amd64-d860a5d7a6c1/slipway-kube --
-- runtime/linux-arm-v7-0123456789ab/slipway-runtime --
-- generate/HASH --
-- assets/0123456789ab/kubectl --
-- jk/HASH/index.js --
-- jk/HASH.sum --
-- jk/names/HASH --
-- bases/oci-layout --
-- bases/index.json --
{"schemaVersion":2,"manifests":[{"digest":"sha256:HASH","annotations":{"org.opencontainers.image.ref.name":"index.docker.io/library/debian:HASH"}}]}
-- bases/blobs/sha256/HASH --
-- run/rehearse-3659355953/log --
`, "HASH", strings.Repeat("0a", 32)))
	must(t, os.Chmod(filepath.Join(cache.Path, "run/rehearse-3659355953"), 0o700))
	u.env = append(u.env, "SLIPWAY_CACHE="+cache.Path)
	u.run(0, "cache prune --all")
	wantFiles(t, cache.Path, nil)
}
