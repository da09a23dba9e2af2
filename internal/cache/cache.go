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

	"github.com/slipway-dev/slipway/internal/runtimebin"
	"github.com/slipway-dev/slipway/internal/sandbox/kubebin"
	"github.com/slipway-dev/slipway/internal/workdir"
)

// Usage is what one part of the cache takes up.
type Usage struct {
	Name    string `json:"name"`
	Content string `json:"content"`
	Bytes   int64  `json:"bytes"`
}

// part is a directory of the cache. SLIPWAY_CACHE may name a directory with other files, so nothing else in it is touched.
type part struct {
	name, content string
	// dear reports whether an entry is slow or impossible to make again. If it is nil, none is.
	dear func(entry string) bool
}

func always(string) bool { return true }

const clusters = "clusters"

var parts = []part{
	{"kube", "the control plane, for each version of Kubernetes", kubebin.IsCurrent},
	{"runtime", "the program in catalog and function images", runtimebin.IsCurrent},
	{"images", "the images that you built or loaded", always},
	{"bases", "images that were pulled", always},
	{"jk", "libraries of scripts", always},
	{"generate", "the generators' last results", nil},
	{"assets", "links for envtest", nil},
	{"run", "the files of running commands, and of killed ones", nil},
	{clusters, "named clusters", always},
}

// List returns the cache's directory and its parts.
func List() (dir string, all []Usage, err error) {
	if dir, err = workdir.Cache(); err != nil {
		return "", nil, err
	}
	for _, p := range parts {
		all = append(all, Usage{p.name, p.content, size(entries(filepath.Join(dir, p.name))...)})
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
	if slices.ContainsFunc(entries(runs), workdir.InUse) {
		return nil, errors.New("another slipway command, or a sandbox that one kept, is using the cache\nfix: prune once it has ended")
	}
	if o.All && slices.ContainsFunc(entries(filepath.Join(dir, clusters)), workdir.InUse) {
		return nil, errors.New("a cluster is using the cache\nfix: stop those that `slipway cluster list` shows as running, or leave out --all")
	}
	pruned = []Usage{}
	for _, p := range parts {
		doomed := slices.DeleteFunc(entries(filepath.Join(dir, p.name)), func(path string) bool {
			return p.name == clusters || !o.All && p.dear != nil && p.dear(filepath.Base(path))
		})
		if len(doomed) > 0 {
			pruned = append(pruned, Usage{p.name, p.content, size(doomed...)})
		}
		for _, path := range doomed {
			if !o.DryRun {
				err = errors.Join(err, workdir.RemoveAll(path))
			}
		}
	}
	return pruned, err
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
