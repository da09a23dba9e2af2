package container

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sys/unix"

	"github.com/slipway-dev/slipway/internal/host/userns"
	"github.com/slipway-dev/slipway/internal/image/store"
)

// The names by which a layer deletes one file of those below it, or all in a directory.
const (
	whiteoutPrefix = ".wh."
	opaqueWhiteout = ".wh..wh..opq"
)

// Unpack writes an image's files to dir, for a container that runs as uid and gid where only one user is mapped.
func Unpack(img v1.Image, dir string, uid, gid int) error {
	t, err := applyLayers(img, dir)
	if err != nil {
		return err
	}
	return t.openTo(uid, gid)
}

// tree is an image's files on disk, before they have their owners and modes.
type tree struct {
	dir string
	// headers describe them, by their paths on disk. A directory that no layer lists has none.
	headers map[string]*tar.Header
	// inLayer has those that the layer under way has written, and the directories above them.
	inLayer map[string]bool
}

// applyLayers lays one layer over another from the bottom, as a container runtime does.
func applyLayers(img v1.Image, dir string) (*tree, error) {
	layers, err := img.Layers()
	if err != nil {
		return nil, fmt.Errorf("reading the image: %w", err)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	t := &tree{dir: filepath.Clean(dir), headers: map[string]*tar.Header{}}
	var archive store.LimitedTar // the limits hold for all layers together
	for _, layer := range layers {
		stream, err := layer.Uncompressed()
		if err != nil {
			return nil, fmt.Errorf("reading the image: %w", err)
		}
		archive.Reader = tar.NewReader(stream)
		if err := errors.Join(t.apply(&archive), stream.Close()); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t *tree) apply(layer *store.LimitedTar) error {
	t.inLayer = map[string]bool{}
	for {
		header, err := layer.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("reading the image: %w", err)
		}
		if err := t.applyEntry(header, layer); err != nil {
			return fmt.Errorf("unpacking /%s: %w", relative(header.Name), err)
		}
	}
}

func relative(name string) string {
	return path.Join(".", strings.TrimPrefix(path.Clean("/"+name), "/"))
}

// place returns where an entry goes on disk. The links above it are followed as in the container, so none leads outside.
func (t *tree) place(name string) (string, error) {
	name = relative(name)
	parent, err := securejoin.SecureJoin(t.dir, path.Dir(name))
	return filepath.Join(parent, path.Base(name)), err
}

func (t *tree) applyEntry(header *tar.Header, content io.Reader) error {
	target, err := t.place(header.Name)
	if err != nil || target == t.dir {
		return err
	}
	parent, base := filepath.Dir(target), filepath.Base(target)
	if base == opaqueWhiteout {
		return t.hideLower(parent)
	}
	if deleted, isWhiteout := strings.CutPrefix(base, whiteoutPrefix); isWhiteout {
		if !filepath.IsLocal(deleted) || deleted == "." {
			return errors.New("the whiteout names no file")
		}
		return t.remove(filepath.Join(parent, deleted))
	}

	if old, err := os.Lstat(target); err == nil && (!old.IsDir() || header.Typeflag != tar.TypeDir) {
		if err := t.remove(target); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return err
	}
	t.headers[target] = header
	for written := target; written != t.dir && !t.inLayer[written]; written = filepath.Dir(written) {
		t.inLayer[written] = true
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return os.MkdirAll(target, 0o755)
	case tar.TypeSymlink:
		return os.Symlink(header.Linkname, target)
	case tar.TypeLink:
		return t.link(header.Linkname, target)
	case tar.TypeReg:
		return writeFile(target, header, content)
	}
	return nil // devices and pipes cannot be made without root
}

func (t *tree) remove(target string) error {
	delete(t.headers, target)
	return os.RemoveAll(target)
}

// hideLower removes from a directory what earlier layers have put there.
func (t *tree) hideLower(dir string) (err error) {
	entries, _ := os.ReadDir(dir) // they may not have had it
	for _, entry := range entries {
		if child := filepath.Join(dir, entry.Name()); !t.inLayer[child] {
			err = errors.Join(err, t.remove(child))
		} else if entry.IsDir() {
			err = errors.Join(err, t.hideLower(child))
		}
	}
	return err
}

func (t *tree) link(existing, target string) error {
	source, err := t.place(existing)
	if err != nil {
		return err
	}
	t.headers[target] = t.headers[source]
	return hardLink(source, target)
}

// writeFile keeps the file's time, by which Python knows that its compiled modules are current.
func writeFile(target string, header *tar.Header, content io.Reader) error {
	file, err := os.OpenFile(target, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close(), os.Chtimes(target, header.ModTime, header.ModTime))
}

// each calls set for every file, and for a directory after what is in it.
func (t *tree) each(set func(path string, header *tar.Header) error) error {
	var paths []string
	if err := filepath.WalkDir(t.dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type() != fs.ModeSymlink {
			paths = append(paths, path)
		}
		return err
	}); err != nil {
		return err
	}
	unlisted := &tar.Header{Typeflag: tar.TypeDir, Mode: 0o755}
	for _, path := range slices.Backward(paths) {
		if err := set(path, cmp.Or(t.headers[path], unlisted)); err != nil {
			return err
		}
	}
	return nil
}

// own gives the files the owners and modes that the image has.
func (t *tree) own(ids userns.Range) error {
	return t.each(func(path string, header *tar.Header) error {
		return errors.Join(ids.Chown(path, header.Uid, header.Gid), os.Chmod(path, header.FileInfo().Mode()))
	})
}

// openTo is for where only one user is mapped, who then owns every file. So that a file of root's
// stays as closed as it is in a cluster, its owner gets the permissions that the image gives that user.
func (t *tree) openTo(uid, gid int) error {
	return t.each(func(path string, header *tar.Header) error { return os.Chmod(path, modeFor(header, uid, gid)) })
}

func modeFor(header *tar.Header, uid, gid int) fs.FileMode {
	mode := fs.FileMode(header.Mode).Perm()
	switch {
	case uid == 0 || header.Uid == uid:
		return mode
	case header.Gid == gid:
		return mode&^0o700 | mode&0o070<<3
	default:
		return mode&^0o700 | mode&0o007<<6
	}
}

// hardLink is os.Link, which on some systems would follow a symbolic link.
func hardLink(source, target string) error {
	return unix.Linkat(unix.AT_FDCWD, source, unix.AT_FDCWD, target, 0)
}
