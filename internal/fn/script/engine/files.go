package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/slipway-dev/slipway/internal/host/atomicfile"
)

const stdinName = "<stdin>"

// locate returns the directory that confines a read, and the name below it.
// module is "" for the input directory, or else a module's directory as its source map names it.
func (h *host) locate(name, module string) (dir, below string, err error) {
	name = path.Clean(name)
	if path.IsAbs(name) {
		return h.mounted(name)
	}
	dir, below = h.InputDir, name
	if space, moduleDir, ok := strings.Cut(module, ":"); ok {
		dir, below = h.spaceDir(space), path.Join(moduleDir, name)
	}
	switch {
	case dir == "":
		return "", "", refuse("cannot read "+name+": the script has no directory to read from", "mount the file, and read it by its absolute path")
	case !filepath.IsLocal(name):
		return "", "", refuse("cannot read "+name+": it is outside the input directory", "move the file below the input directory")
	}
	return dir, below, nil
}

// mounted is locate for an absolute path. The innermost mount wins.
func (h *host) mounted(name string) (dir, below string, err error) {
	for _, m := range h.Mounts {
		if rest, err := filepath.Rel(m.Target, name); err == nil && filepath.IsLocal(rest) && (dir == "" || rest == "." || len(rest) < len(below)) {
			dir, below = m.Source, rest
		}
	}
	if dir == "" {
		return "", "", refuse("cannot read "+name+": the path is absolute, and nothing is mounted there", "give a path below the input directory")
	}
	if below == "." { // it may be a file, and any link is the user's own
		resolved, err := filepath.EvalSymlinks(dir)
		return filepath.Dir(resolved), filepath.Base(resolved), explainPath("read", name, err)
	}
	return dir, below, nil
}

func (h *host) root(dir string) (root *os.Root, err error) {
	if root = h.roots[dir]; root == nil {
		root, err = os.OpenRoot(dir)
		h.roots[dir] = root
	}
	return root, err
}

// open returns the files among which a name lies, and its name there.
func (h *host) open(name, module string) (files fs.FS, below string, err error) {
	dir, below, err := h.locate(name, module)
	if err != nil {
		return nil, "", err
	}
	root, err := h.root(dir)
	if err != nil {
		return nil, "", explainPath("read", dir, err)
	}
	return root.FS(), below, nil
}

// label names a file to the user.
func (h *host) label(name, module string) string {
	if name == "" {
		return stdinName
	}
	dir, below, _ := h.locate(name, module)
	return filepath.Join(dir, below)
}

func explainPath(verb, name string, err error) error {
	cause, ok := errors.AsType[*fs.PathError](err)
	switch {
	case !ok:
		return err
	case strings.Contains(cause.Err.Error(), "escapes"): // os does not export this error
		return refuse(fmt.Sprintf("cannot %s %s: a symbolic link leads out of the directory, or is absolute", verb, name), "replace the link with what it points to")
	}
	return refuse(fmt.Sprintf("cannot %s %s: %v", verb, name, cause.Err), "correct the path")
}

// read returns a file, as the script last wrote it if it has, or for "" the standard input.
func (h *host) read(name, module string) ([]byte, error) {
	if name == "" {
		return h.stdin()
	}
	files, below, err := h.open(name, module)
	if err != nil {
		return nil, err
	}
	file := h.label(name, module)
	if data, ok := h.written[absolute(file)]; ok {
		return data, nil
	}
	if info, err := fs.Stat(files, below); err == nil && !info.Mode().IsRegular() {
		return nil, refuse("cannot read "+name+": it is not a regular file", "correct the path")
	}
	data, err := fs.ReadFile(files, below)
	if err == nil {
		h.noteRead(file, data)
	}
	return data, explainPath("read", name, err)
}

func (h *host) noteRead(file string, data []byte) {
	h.parent.tell(event{Seen: &sighting{absolute(file), atomicfile.VersionOf(data)}})
	if h.Verbose {
		h.print([]byte("read " + file + "\n"))
	}
}

func absolute(file string) string {
	if whole, err := filepath.Abs(file); err == nil {
		return whole
	}
	return file
}

type fileInfo struct {
	Name  string `json:"name"`
	Path  string `json:"path"`
	IsDir bool   `json:"isdir"`
}

func (h *host) info(name, module string) ([]byte, error) {
	files, below, err := h.open(name, module)
	if err != nil {
		return nil, err
	}
	info, err := fs.Stat(files, below)
	if err != nil {
		return nil, explainPath("read", name, err)
	}
	return json.Marshal(fileInfo{path.Base(name), name, info.IsDir()})
}

// list returns a directory's files and directories by name. It leaves out links, so that a walk ends.
func (h *host) list(name, module string) ([]byte, error) {
	files, below, err := h.open(name, module)
	if err != nil {
		return nil, err
	}
	entries, err := fs.ReadDir(files, below)
	if err != nil {
		return nil, explainPath("list", name, err)
	}
	infos := []fileInfo{}
	for _, e := range entries {
		if e.IsDir() || e.Type().IsRegular() {
			infos = append(infos, fileInfo{e.Name(), path.Join(name, e.Name()), e.IsDir()})
		}
	}
	return json.Marshal(infos)
}
