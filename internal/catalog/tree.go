package catalog

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing/fstest"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// IgnoreFile lists, as .gitignore would, the files that are not part of a catalog.
const IgnoreFile = ".indexignore"

// Tree is the files of a catalog.
type Tree struct {
	FS fs.FS
	// Name is the directory or the image, as the user knows it.
	Name string
}

// Directory returns the tree on disk at dir.
func Directory(dir string) Tree { return Tree{os.DirFS(dir), dir} }

// Files is a tree in memory, by path.
type Files map[string][]byte

// Tree returns the files as a tree of the given name.
func (f Files) Tree(name string) Tree {
	memory := fstest.MapFS{}
	for file, data := range f {
		memory[file] = &fstest.MapFile{Data: data}
	}
	return Tree{memory, name}
}

// Path names one of the tree's files for the user.
func (t Tree) Path(name string) string { return filepath.Join(t.Name, filepath.FromSlash(name)) }

// list returns every file, whatever its name, that no .indexignore excludes.
func (t Tree) list() (names []string, err error) {
	if info, err := fs.Stat(t.FS, "."); err != nil || !info.IsDir() {
		if errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
		return nil, finding.Reject(finding.Catalog, finding.Position{File: t.Name}, "no such directory", "name the directory that holds the catalog's files, or start one with `slipway catalog add BUNDLE_IMAGE`")
	}
	err = t.walk(".", nil, func(name string) { names = append(names, name) })
	return names, err
}

func (t Tree) walk(dir string, ignored []gitignore.Pattern, found func(string)) error {
	entries, err := fs.ReadDir(t.FS, dir)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == IgnoreFile }) {
		rules, err := fs.ReadFile(t.FS, path.Join(dir, IgnoreFile))
		if err != nil {
			return err
		}
		ignored = slices.Clone(ignored)
		for line := range strings.SplitSeq(string(manifest.Normalize(rules)), "\n") {
			if strings.TrimSpace(line) != "" && line[0] != '#' {
				ignored = append(ignored, gitignore.ParsePattern(line, slices.DeleteFunc(strings.Split(dir, "/"), func(s string) bool { return s == "." })))
			}
		}
	}
	for _, e := range entries {
		name := path.Join(dir, e.Name())
		if e.IsDir() {
			if err := t.walk(name, ignored, found); err != nil {
				return err
			}
		} else if e.Name() == IgnoreFile || !atomicfile.IsUnfinished(name) && !gitignore.NewMatcher(ignored).Match(strings.Split(name, "/"), false) {
			found(name)
		}
	}
	return nil
}

// file is an open file of a tree, as UTF-8 with no byte order mark.
type file struct {
	io.Reader
	io.Closer
	marked, wide bool
}

func (t Tree) checkFile(name string) error {
	if info, err := fs.Stat(t.FS, name); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ELOOP) || err == nil && !info.Mode().IsRegular() {
		return finding.Reject(finding.Catalog, finding.Position{File: t.Path(name)}, "this is not a file, nor a link to one", "remove it, or list it in "+IgnoreFile)
	}
	return nil
}

func (t Tree) open(name string) (*file, error) {
	if err := t.checkFile(name); err != nil {
		return nil, err
	}
	raw, err := t.FS.Open(name)
	if err != nil {
		return nil, err
	}
	start := make([]byte, 3)
	n, _ := io.ReadFull(raw, start) // the next read fails too
	f := &file{Reader: io.MultiReader(bytes.NewReader(start[:n]), raw), Closer: raw}
	f.wide = string(start[:2]) == "\xff\xfe" || string(start[:2]) == "\xfe\xff"
	if f.marked = f.wide || string(start) == "\ufeff"; f.marked {
		f.Reader = transform.NewReader(f.Reader, unicode.BOMOverride(transform.Nop))
	}
	return f, nil
}
