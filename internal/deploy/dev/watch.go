package dev

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

// settleTime lets an editor finish a save, which may be several writes and a rename.
const settleTime = 30 * time.Millisecond

// ignored matches the names of what no build reads: tests, logs, dependencies, and editors' own files.
var ignored = regexp.MustCompile(`^[.#]|~$|^\d+$|^(vendor|node_modules|testdata)$|_test\.go$|\.(log|out|tar|swp|swx|tmp|bak)$`)

// outputs may be files in the project. They are noted once, since os.Stderr is replaced while kustomize runs.
var outputs = []*os.File{os.Stdout, os.Stderr}

// watcher tells when a project's files have changed.
type watcher struct {
	*fsnotify.Watcher
	dir string

	mu sync.Mutex
	// own holds what the loop itself has written.
	own map[string][]byte
}

func watch(dir string) (*watcher, error) {
	events, err := fsnotify.NewBufferedWatcher(1024)
	if err != nil {
		return nil, fmt.Errorf("watching the project: %w", err)
	}
	w := &watcher{Watcher: events, dir: dir, own: map[string][]byte{}}
	if err := w.addTree(dir); err != nil {
		w.Close()
		return nil, fmt.Errorf("watching the project: %w", err)
	}
	return w, nil
}

func (w *watcher) addTree(root string) error {
	return fs.WalkDir(os.DirFS(root), ".", func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || !d.IsDir():
			return nil
		case path != "." && w.ignores(filepath.Join(root, path)):
			return fs.SkipDir
		}
		return w.Add(filepath.Join(root, path))
	})
}

func (w *watcher) ignores(path string) bool {
	return ignored.MatchString(filepath.Base(path)) || path == filepath.Join(w.dir, "bin") || path == filepath.Join(w.dir, "dist")
}

func (w *watcher) expect(files map[string][]byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.Copy(w.own, files)
}

// await returns when a file has been saved, or ctx has ended.
func (w *watcher) await(ctx context.Context) {
	var settled <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-settled:
			return
		case <-w.Errors: // events were lost
			settled = time.After(settleTime)
		case event := <-w.Events:
			if w.matters(event) {
				settled = time.After(settleTime)
			}
		}
	}
}

func (w *watcher) matters(event fsnotify.Event) bool {
	if event.Op == fsnotify.Chmod || w.ignores(event.Name) {
		return false
	}
	info, err := os.Stat(event.Name)
	if err == nil && info.IsDir() {
		_ = w.addTree(event.Name) // it may have gone again
		return true
	}
	for _, output := range outputs {
		if open, _ := output.Stat(); err == nil && os.SameFile(open, info) {
			return false
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if written, ok := w.own[event.Name]; ok {
		content, _ := os.ReadFile(event.Name)
		return !bytes.Equal(content, written)
	}
	return true
}
