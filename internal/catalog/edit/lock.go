package edit

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/slipway-dev/slipway/internal/host/workdir"
)

// Lock keeps other slipway commands from editing the catalog in a directory until unlock is called.
// A command takes it before it reads the catalog, so that its edit is made on top of the others'.
//
// The lock is on the directory itself. One that does not exist is created, and unlock removes it again if it is still empty.
func Lock(ctx context.Context, dir string) (unlock func(), err error) {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return func() {}, nil // there is no catalog to lock, as Open will say
	}
	for {
		created := missingDirs(dir)
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return nil, err
		}
		lock, err := workdir.Lock(ctx, dir, nil)
		if errors.Is(err, fs.ErrNotExist) {
			continue // the last holder has just removed it
		}
		if err != nil {
			return nil, err
		}
		if !isStillAt(lock, dir) {
			lock.Close()
			continue // the last holder removed it while this command waited
		}
		return func() {
			for _, path := range created {
				_ = os.Remove(path) // unless it is empty, it stays
			}
			lock.Close()
		}, nil
	}
}

// missingDirs returns a directory and those of its parents that do not exist, innermost first.
func missingDirs(dir string) (missing []string) {
	for dir = filepath.Clean(dir); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = append(missing, dir)
	}
	return missing
}

func isStillAt(opened *os.File, path string) bool {
	held, err := opened.Stat()
	if err != nil {
		return false
	}
	current, err := os.Stat(path)
	return err == nil && os.SameFile(held, current)
}
