// Package cache lists and prunes what slipway keeps in the user's cache.
package cache

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/workdir"
)

// Usage is what one part of the cache takes up.
type Usage struct {
	Name    string `json:"name"`
	Content string `json:"content"`
	Bytes   int64  `json:"bytes"`
}

// List returns the cache's directory and its parts.
func List() (dir string, all []Usage, err error) {
	if dir, err = workdir.Cache(); err != nil {
		return "", nil, err
	}
	for _, p := range parts {
		all = append(all, Usage{p.name, p.content, size(p.made(filepath.Join(dir, p.name))...)})
	}
	return dir, all, nil
}

// Options say what to prune.
type Options struct {
	// All takes what is dear too. Clusters always stay.
	All    bool
	DryRun bool
}

// Prune deletes what older versions of slipway and killed commands have left, and what is quick to make again.
// It returns how much of each part that was.
func Prune(ctx context.Context, o Options) (pruned []Usage, err error) {
	runs, err := workdir.Cache("run")
	if err != nil {
		return nil, err
	}
	// Holding this keeps any other command from starting its work.
	lock, err := workdir.Lock(ctx, runs, nil)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	dir := filepath.Dir(runs)
	if slices.ContainsFunc(runDirs(runs), workdir.InUse) {
		inUse := errors.New("another slipway command, or a sandbox that one kept, is using the cache")
		return nil, finding.WithFix(inUse, "prune once it has ended")
	}
	if o.All && slices.ContainsFunc(entries(filepath.Join(dir, clusters)), workdir.InUse) {
		return nil, finding.WithFix(errors.New("a cluster is using the cache"),
			"stop those that `slipway cluster list` shows as running, or leave out --all")
	}
	pruned = []Usage{}
	for _, p := range parts {
		partDir := filepath.Join(dir, p.name)
		doomed := slices.DeleteFunc(p.made(partDir), func(path string) bool {
			return p.name == clusters || !o.All && p.dear != nil && p.dear(filepath.Base(path))
		})
		if len(doomed) > 0 {
			pruned = append(pruned, Usage{p.name, p.content, size(doomed...)})
		}
		for _, path := range doomed {
			if !o.DryRun {
				err = errors.Join(err, remove(path, partDir))
			}
		}
	}
	return pruned, err
}

// remove deletes a path, and the directories between it and its part's that this leaves empty.
func remove(path, partDir string) error {
	if err := workdir.RemoveAll(path); err != nil {
		return err
	}
	for parent := filepath.Dir(path); parent != partDir; parent = filepath.Dir(parent) {
		if syscall.Rmdir(parent) != nil {
			break // it holds something else
		}
	}
	return nil
}

func entries(dir string) (paths []string) {
	found, _ := os.ReadDir(dir) // a part is made when it is first needed
	for _, entry := range found {
		paths = append(paths, filepath.Join(dir, entry.Name()))
	}
	return paths
}

func size(paths ...string) (total int64) {
	for _, path := range paths {
		_ = filepath.WalkDir(path, func(_ string, d fs.DirEntry, err error) error {
			if err != nil || !d.Type().IsRegular() {
				return nil // a running command's files come and go
			}
			if info, err := d.Info(); err == nil {
				total += info.Size()
			}
			return nil
		})
	}
	return total
}

// Size is a number of bytes that prints for people.
type Size int64

func (s Size) String() string {
	switch {
	case s >= 1e9:
		return fmt.Sprintf("%.1f GB", float64(s)/1e9)
	case s >= 1e6:
		return fmt.Sprintf("%d MB", s/1e6)
	}
	return fmt.Sprintf("%d kB", (s+999)/1e3)
}
