package scaffold

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// draft is a private copy of a directory, in which a scaffold can fail halfway.
type draft struct {
	original, dir string
	// before holds the files as the copy has them, with no byte order mark or CRLF, which kubebuilder
	// cannot edit. saved holds them as they are.
	before, saved map[string][]byte
}

var bom, crlf, lf = []byte("\uFEFF"), []byte("\r\n"), []byte("\n")

// newDraft copies a directory to the same path below scratch, so that it keeps its name, and
// links the modules outside it that go.mod names by a relative path.
func newDraft(original, scratch string) (*draft, error) {
	d := &draft{original: original, dir: filepath.Join(scratch, original), before: map[string][]byte{}}
	var err error
	if d.saved, err = readTree(original); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(d.dir, 0o755); err != nil {
		return nil, err
	}
	for name, content := range d.saved {
		d.before[name] = bytes.ReplaceAll(bytes.TrimPrefix(content, bom), crlf, lf)
		if err := d.write(name, d.before[name]); err != nil {
			return nil, err
		}
	}
	if mod, err := modfile.Parse("go.mod", d.before["go.mod"], nil); err == nil {
		for _, r := range mod.Replace {
			if strings.HasPrefix(r.New.Path, "..") {
				link := filepath.Join(d.dir, r.New.Path)
				// If it cannot be linked, the go command names the module that it misses.
				_ = errors.Join(os.MkdirAll(filepath.Dir(link), 0o755), os.Symlink(filepath.Join(original, r.New.Path), link))
			}
		}
	}
	return d, nil
}

// readTree reads what a scaffold might read or change.
func readTree(dir string) (map[string][]byte, error) {
	files, tree := map[string][]byte{}, os.DirFS(dir)
	return files, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "node_modules" || name == "bin" || name == "vendor") {
			return fs.SkipDir
		}
		if info, err := fs.Stat(tree, name); err != nil || !info.Mode().IsRegular() {
			return nil
		}
		files[name], err = fs.ReadFile(tree, name)
		return err
	})
}

func (d *draft) path(name string) string { return filepath.Join(d.dir, filepath.FromSlash(name)) }

func (d *draft) read(name string) string {
	content, _ := os.ReadFile(d.path(name)) // a file that is missing is empty
	return string(content)
}

func (d *draft) write(name string, content []byte) error {
	return errors.Join(os.MkdirAll(filepath.Dir(d.path(name)), 0o755), os.WriteFile(d.path(name), content, 0o644))
}

// replace changes text that kubebuilder has just written, and so is known to be there.
func (d *draft) replace(name string, pairs ...string) error {
	content := d.read(name)
	for pair := range slices.Chunk(pairs, 2) {
		if !strings.Contains(content, pair[0]) {
			return fmt.Errorf("kubebuilder's %s lacks %q", name, pair[0])
		}
		content = strings.Replace(content, pair[0], pair[1], 1)
	}
	return d.write(name, []byte(content))
}

// changes returns the files that differ from the original.
func (d *draft) changes() (map[string][]byte, error) {
	files, err := readTree(d.dir)
	maps.DeleteFunc(files, func(name string, content []byte) bool {
		before, existed := d.before[name]
		return existed && bytes.Equal(before, content)
	})
	return files, err
}

// commit writes the changes to the original, all or none, and returns their names.
func (d *draft) commit() ([]string, error) {
	changes, err := d.changes()
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	names := slices.Sorted(maps.Keys(changes))
	for _, name := range names {
		path := filepath.Join(d.original, name)
		if now, _ := os.ReadFile(path); !bytes.Equal(now, d.saved[name]) {
			return nil, fmt.Errorf("%s was changed while slipway worked, so nothing was written: run the command again", path)
		}
		files[path] = manifest.SavedLike(d.saved[name], changes[name])
	}
	return names, atomicfile.WriteAll(files, 0o644)
}

// place points findings at the original's files, in place.
func (d *draft) place(findings []finding.Finding) []finding.Finding {
	for i, f := range findings {
		findings[i].Position.File = strings.Replace(f.Position.File, d.dir, d.original, 1)
		findings[i].Message = strings.ReplaceAll(f.Message, d.dir, d.original)
	}
	return findings
}
