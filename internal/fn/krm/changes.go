package krm

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// Files is how many files the package's objects were in.
func (p *Package) Files() (n int) {
	for _, f := range p.files {
		if f.hasItems() {
			n++
		}
	}
	return n
}

// Changes returns the files that must change for the package to hold items, by absolute path. One to delete is nil.
func (p *Package) Changes(items []Item) (map[string][]byte, error) {
	byFile := map[string][]Item{}
	for name, f := range p.files {
		if f.hasItems() {
			byFile[name] = nil
		}
	}
	for _, item := range items {
		byFile[item.Path] = append(byFile[item.Path], item)
	}
	names := slices.Sorted(maps.Keys(byFile))
	contents, differs := make([][]byte, len(names)), make([]bool, len(names))
	if err := each(len(names), func(i int) (err error) {
		if contents[i], differs[i], err = p.content(names[i], byFile[names[i]]); err == nil && differs[i] {
			err = p.checkWritable(names[i], byFile[names[i]])
		}
		return err
	}); err != nil {
		return nil, err
	}
	changes := map[string][]byte{}
	for i, name := range names {
		if differs[i] {
			changes[p.path(name)] = contents[i]
		}
	}
	return changes, nil
}

func (p *Package) content(name string, items []Item) (data []byte, differs bool, err error) {
	f, exists := p.files[name]
	switch {
	case exists && len(items) == 0 && !f.foreign:
		return nil, true, nil
	case !exists && items[0].text != nil && items[0].text.n == 0 && len(items[0].text.file.raw) > 0:
		f = items[0].text.file // it is moved or copied, with its heading
	case !exists:
		f = &file{}
	}
	slices.SortStableFunc(items, func(a, b Item) int { return cmp.Compare(uint(a.Index), uint(b.Index)) }) // Unplaced comes last
	text, err := f.assemble(name, items, Item.stored)
	if err != nil || bytes.Equal(text, manifest.Normalize(f.raw)) {
		return f.raw, !exists, err
	}
	return manifest.SavedLike(f.raw, text), true, nil
}

// checkWritable keeps a function from writing anywhere but to the package's own manifests.
func (p *Package) checkWritable(name string, items []Item) error {
	if len(items) == 0 {
		return nil
	}
	refuse := func(why, fix string) error {
		return finding.Reject(finding.Function, items[0].At(), fmt.Sprintf("%s would be written to %s, which %s", items[0], name, why), fix)
	}
	const fix = "give it a path inside the package, in the annotation internal.config.kubernetes.io/path"
	if !filepath.IsLocal(filepath.FromSlash(name)) {
		return refuse("is outside the package", fix)
	}
	if !holdsObjects(name) || slices.ContainsFunc(strings.Split(name, "/"), func(step string) bool { return slices.Contains(neverRead, step) }) {
		return refuse("is not a manifest's name", "give it a path that ends in .yaml, .yml or .json")
	}
	if !Inside(p.Dir, p.path(name)) {
		return refuse("a symbolic link takes outside the package", "replace the link by a copy, or list it in .krmignore")
	}
	// Only a name that is surely free will do: one below a file, or in a directory that cannot be read, is not.
	if _, err := os.Lstat(p.path(name)); p.files[name] == nil && !errors.Is(err, fs.ErrNotExist) {
		return refuse("exists, and was not read", "give it another path, or take the file out of .krmignore")
	}
	return nil
}

// Inside reports whether a file, which need not exist, is below a directory once links are followed.
func Inside(dir, name string) bool {
	var resolve func(string) string
	resolve = func(name string) string {
		if resolved, err := filepath.EvalSymlinks(name); err == nil || filepath.Dir(name) == name {
			return resolved
		}
		return filepath.Join(resolve(filepath.Dir(name)), filepath.Base(name))
	}
	relative, err := filepath.Rel(resolve(dir), resolve(name))
	return err == nil && filepath.IsLocal(relative)
}
