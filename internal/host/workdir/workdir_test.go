package workdir_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestNewSweepsOnlyRunsThatAreGone(t *testing.T) {
	t.Setenv("SLIPWAY_CACHE", t.TempDir())
	start := func() *workdir.Dir {
		d, err := workdir.New(t.Context(), "test")
		testenv.Must(t, err)
		return d
	}
	live, killed := start(), start()
	testenv.Must(t, os.MkdirAll(filepath.Join(killed.Path, "image", "bin"), 0o700))
	testenv.Must(t, os.Chmod(filepath.Join(killed.Path, "image"), 0o500))
	testenv.Must(t, killed.Lock.Close())
	testenv.Must(t, start().Remove())

	if left, _ := filepath.Glob(filepath.Join(filepath.Dir(live.Path), "*")); len(left) != 1 || left[0] != live.Path {
		t.Errorf("left %q, want only %s", left, live.Path)
	}
	if info, err := os.Stat(live.Path); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("not private: %v, %v", info, err)
	}
	testenv.Must(t, live.Remove())
}

func TestLockWaitsForItsHolder(t *testing.T) {
	dir := t.TempDir()
	first, err := workdir.Lock(t.Context(), dir, nil)
	testenv.Must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := workdir.Lock(ctx, dir, cancel); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v while the lock was held", err)
	}
	second, err := workdir.Lock(t.Context(), dir, func() { testenv.Must(t, first.Close()) })
	testenv.Must(t, err)
	testenv.Must(t, second.Close())
}

func TestUnusableCacheNamesTheSetting(t *testing.T) {
	t.Setenv("SLIPWAY_CACHE", filepath.Join(testenv.Files(t, "-- file --\n").Path, "file"))
	if _, err := workdir.Cache("run"); err == nil || !strings.Contains(err.Error(), "set SLIPWAY_CACHE") {
		t.Errorf("got %v", err)
	}
}

func TestMakeRebuildsWhatIsDamaged(t *testing.T) {
	t.Setenv("SLIPWAY_CACHE", t.TempDir())
	path, builds := filepath.Join(t.TempDir(), "program"), 0
	want := func(n int) {
		t.Helper()
		testenv.Must(t, workdir.Make(t.Context(), path, func(string) {}, func(_, out string) error {
			builds++
			return os.WriteFile(out, []byte("whole"), 0o700)
		}))
		if data, _ := os.ReadFile(path); string(data) != "whole" || builds != n {
			t.Fatalf("%q after %d builds, want %d", data, builds, n)
		}
	}
	want(1)
	want(1)
	for i, damage := range []func() error{
		func() error { return os.WriteFile(path, []byte("whale"), 0) },
		func() error { return os.Truncate(path, 2) },
		func() error { return os.Chmod(path, 0o600) },
		func() error { return os.Remove(path) },
		func() error { return os.Remove(path + ".sum") },
	} {
		testenv.Must(t, damage())
		want(i + 2)
	}
}
