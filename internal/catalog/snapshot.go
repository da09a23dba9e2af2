package catalog

import (
	"io/fs"
	"path"
	"path/filepath"

	"github.com/slipway-dev/slipway/internal/manifest"
)

// Snapshot reads the files that hold the catalog, and the .indexignore files.
func (t Tree) Snapshot() (Files, error) {
	names, err := t.list()
	if err != nil {
		return nil, err
	}
	return t.readFiles(names)
}

// ReadFile returns the catalog that is in one file.
func ReadFile(file string) (Tree, error) {
	dir := filepath.Dir(file)
	files, err := Directory(dir).readFiles([]string{filepath.Base(file)})
	return files.Tree(dir), err
}

// readFiles reads files into memory. A catalog may be of any size, so no limit on a file can keep out a stray
// disk image. Instead, past the first MaxFileSize bytes, a file is read only once it is seen to hold a catalog's objects.
func (t Tree) readFiles(names []string) (Files, error) {
	files := Files{}
	var total int64
	for _, name := range names {
		if err := t.checkFile(name); err != nil {
			return nil, err
		}
		info, err := fs.Stat(t.FS, name)
		if err != nil {
			return nil, err
		}
		total += info.Size()
		if total > manifest.MaxFileSize && path.Base(name) != IgnoreFile {
			if err := t.checkObjects(name); err != nil {
				return nil, err
			}
		}
		files[name], err = fs.ReadFile(t.FS, name)
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// checkObjects decodes a file's objects one at a time, and keeps none.
func (t Tree) checkObjects(name string) error {
	d := decoder{finish: func(*decoder, *Bundle, []byte) {}}
	s := stream{object: func(origin Origin, object []byte) error {
		d.content = Catalog{}
		return d.add(origin, object)
	}}
	return s.read(&reading{Tree: t}, name)
}
