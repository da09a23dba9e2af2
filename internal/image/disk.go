package image

import (
	"archive/tar"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/slipway-dev/slipway/internal/project/dockerfile"
	"github.com/slipway-dev/slipway/internal/project/recipe"
)

// addFromDisk copies a file or directory of the project. Only the executable bit of a mode is kept, since the
// rest depends on who checked the project out.
func (t tree) addFromDisk(r *recipe.Recipe, f recipe.File) error {
	source, err := filepath.EvalSymlinks(filepath.Join(r.Dir, f.From))
	if err != nil {
		return err
	}
	var ignore *dockerfile.Ignore
	if f.Copied {
		ignore = r.Ignore
	}
	return filepath.WalkDir(source, func(file string, d fs.DirEntry, err error) error {
		rest := filepath.ToSlash(strings.TrimPrefix(file, source))
		name, inContext := path.Join(f.To, rest), path.Join(f.From, rest)
		switch {
		case d != nil && d.IsDir() && (d.Name() == ".git" || ignore.ExcludesAll(inContext)):
			return filepath.SkipDir
		case ignore.Excludes(inContext):
			return nil
		case err != nil:
			return err
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		switch {
		case d.IsDir():
			t.add(name, entry{kind: tar.TypeDir, mode: 0o755, owner: f.Owner})
		case d.Type() == fs.ModeSymlink:
			link, err := os.Readlink(file)
			t.add(name, entry{kind: tar.TypeSymlink, mode: 0o777, owner: f.Owner, data: []byte(link)})
			return err
		case d.Type().IsRegular():
			mode := int64(0o644)
			if info.Mode()&0o100 != 0 {
				mode = 0o755
			}
			data, err := os.ReadFile(file)
			t.add(name, entry{kind: tar.TypeReg, mode: mode, owner: f.Owner, data: data})
			return err
		}
		return nil
	})
}

// addDir makes a directory, or changes who may use what is there already.
func (t tree) addDir(dir recipe.Dir) {
	top := strings.TrimPrefix(dir.Path, "/")
	if _, exists := t[top]; dir.Made && !exists {
		t.add(top, entry{kind: tar.TypeDir, mode: 0o755})
	}
	for name, e := range t {
		if name != top && (!dir.Recursive || !strings.HasPrefix(name, top+"/")) {
			continue
		}
		if dir.Owner != (recipe.User{}) {
			e.owner = dir.Owner
		}
		e.mode |= dir.Writable
		t[name] = e
	}
}
