// Package workdir owns what slipway keeps on disk: the user's cache, and a private directory
// per run that a later run sweeps up if its owner was killed.
package workdir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/slipway-dev/slipway/internal/host/userns"
)

// Cache returns a directory in slipway's cache, creating it. SLIPWAY_CACHE moves the cache.
func Cache(elem ...string) (string, error) {
	root := os.Getenv("SLIPWAY_CACHE")
	if root == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("finding a cache directory (set SLIPWAY_CACHE to choose one): %w", err)
		}
		root = filepath.Join(base, "slipway")
	}
	dir, err := filepath.Abs(filepath.Join(append([]string{root}, elem...)...))
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", fmt.Errorf("creating the cache directory (set SLIPWAY_CACHE to choose another): %w", err)
	}
	return dir, nil
}

// Dir is a private directory that is in use for as long as some process holds Lock open.
type Dir struct {
	Path string
	Lock *os.File
}

// runSuffix marks the directory of a run. SLIPWAY_CACHE may name a directory whose run/ holds the user's files too.
const runSuffix = ".slipway-run"

// IsRun reports whether New made the directory of that name.
func IsRun(name string) bool { return strings.HasSuffix(name, runSuffix) }

// New removes the directories of runs that are gone and makes one for this run.
func New(ctx context.Context, prefix string) (*Dir, error) {
	runs, err := Cache("run")
	if err != nil {
		return nil, err
	}
	// Holding the parent keeps a sweep from seeing a directory between its creation and its lock.
	parent, err := Lock(ctx, runs, nil)
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	sweep(runs)

	path, err := os.MkdirTemp(runs, prefix+"-*"+runSuffix)
	if err != nil {
		return nil, fmt.Errorf("creating a directory for this run: %w", err)
	}
	lock, err := tryLock(path)
	if err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	return &Dir{Path: path, Lock: lock}, nil
}

// Remove deletes the directory and releases it.
func (d *Dir) Remove() error {
	return errors.Join(RemoveAll(d.Path), d.Lock.Close())
}

func sweep(runs string) {
	entries, _ := os.ReadDir(runs)
	for _, e := range entries {
		if !IsRun(e.Name()) {
			continue
		}
		path := filepath.Join(runs, e.Name())
		if lock, err := tryLock(path); err == nil {
			_ = (&Dir{Path: path, Lock: lock}).Remove() // what stays is tried again next time
		}
	}
}

// RemoveAll is os.RemoveAll for trees that hold read-only directories, as unpacked images do, or files of containers' users.
func RemoveAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(p string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = os.Chmod(p, 0o700)
		}
		return nil
	})
	err := os.RemoveAll(path)
	if errors.Is(err, fs.ErrPermission) && userns.RemoveAll(path) == nil {
		return nil
	}
	return err
}

// Lock takes an exclusive lock on a directory, until the returned file is closed or the process ends.
// If another process holds it, waiting is called once.
func Lock(ctx context.Context, dir string, waiting func()) (*os.File, error) {
	for {
		f, err := tryLock(dir)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return f, err
		}
		if waiting != nil {
			waiting()
			waiting = nil
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func tryLock(dir string) (*os.File, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		f.Close()
		return nil, fmt.Errorf("locking %s: %w", dir, err)
	}
	return f, nil
}

// InUse reports whether a process holds the lock on a directory.
func InUse(dir string) bool {
	f, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer f.Close()
	// Shared, so that two who only ask do not see each other.
	return errors.Is(syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}
