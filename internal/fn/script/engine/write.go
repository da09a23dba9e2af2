package engine

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/slipway-dev/slipway/internal/manifest"
)

// overwrite is std.Overwrite, and one more mode.
type overwrite int

const (
	overwriteSkip overwrite = iota
	overwriteAlways
	overwriteNever
	// overwriteOnlyEqual is the default of jk generate. To skip a file that differs would leave it out of date unnoticed.
	overwriteOnlyEqual
)

// write keeps a file until the run has succeeded, or for "" prints.
func (h *host) write(name string, data []byte, mode overwrite) error {
	if name == "" {
		if !h.DryRun {
			h.print(data)
		}
		return nil
	}
	file, exists, err := h.target(name)
	if err != nil {
		return err
	}
	key := absolute(file)
	if !exists && mode != overwriteAlways {
		h.parent.tell(event{Seen: &sighting{Path: key}}) // one that is made before the script ends must stay too
	}
	_, pending := h.written[key]
	switch exists = exists || pending; {
	case exists && mode == overwriteNever:
		return refuse("cannot write "+file+": it exists", "allow it to be overwritten, or choose another output directory")
	case exists && mode == overwriteOnlyEqual && !h.DryRun && !h.holds(key, data):
		return refuse("cannot write "+file+": it exists, with other content", "pass --overwrite to replace it, or give its entry overwrite: false to keep it")
	case exists && (mode == overwriteSkip || mode == overwriteOnlyEqual):
		if h.Verbose {
			h.print([]byte("skip " + file + ", which exists\n"))
		}
		return nil
	case h.Verbose:
		h.print([]byte("write " + file + "\n"))
	}
	if h.DryRun || !h.spend(len(key)+len(data)) {
		return nil
	}
	h.written[key] = append([]byte{}, data...)
	return h.claimParents(key, name)
}

// holds reports whether a file, as the script has left it so far, has this content. Line ends do not count.
func (h *host) holds(file string, data []byte) bool {
	current, pending := h.written[file]
	if !pending {
		current, _ = os.ReadFile(file) // one that cannot be read differs
	}
	return bytes.Equal(manifest.Normalize(current), manifest.Normalize(data))
}

// claimParents refuses to make one name both a file and a directory, which would fail with some files already in place.
func (h *host) claimParents(file, name string) error {
	clash := h.parents[file]
	for dir := filepath.Dir(file); !clash && !h.parents[dir]; dir = filepath.Dir(dir) {
		_, clash = h.written[dir]
		h.parents[dir] = !clash
	}
	if clash {
		delete(h.written, file)
		return refuse("cannot write "+name+": the script uses one name for a file and a directory", "rename one of them")
	}
	return nil
}

// target returns the file that a script may write under a name.
func (h *host) target(name string) (file string, exists bool, err error) {
	switch {
	case h.InPlace && slices.Contains(h.Inputs, name):
		return name, true, nil
	case h.OutputDir == "":
		return "", false, refuse("cannot write "+name+": this script may write only to its standard output", "add the object to the ResourceList's items")
	case !filepath.IsLocal(name):
		return "", false, refuse("cannot write "+name+": it is outside the output directory", "give a relative path with no .., and choose the directory with -o")
	}
	name = filepath.Clean(name)
	var info os.FileInfo
	root, err := h.root(h.OutputDir)
	if err == nil {
		info, err = root.Stat(name)
	}
	switch file = filepath.Join(h.OutputDir, name); {
	case name == "." || err == nil && !info.Mode().IsRegular():
		return "", false, refuse("cannot write "+name+": it is not a regular file", "choose another name")
	case errors.Is(err, fs.ErrNotExist):
		return file, false, nil
	}
	return file, true, explainPath("write", name, err)
}
