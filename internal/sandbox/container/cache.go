package container

import (
	"archive/tar"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// Cache reads each image once, however many containers run it. It never drops one, so it is for a sandbox that does not last.
type Cache struct {
	Dir string

	mu     sync.Mutex
	images map[string]func() (*extracted, error)
}

// extracted is an image whose files are in a directory, each under the index of its header.
type extracted struct {
	dir     string
	headers []*tar.Header
}

func (e *extracted) file(i int) string { return filepath.Join(e.dir, strconv.Itoa(i)) }

// Unpack is the function of that name. The roots of containers that cannot write to theirs share their files.
func (c *Cache) Unpack(img v1.Image, spec Spec) error {
	digest, err := img.Digest()
	if err != nil {
		return err
	}
	// A file's mode depends on the user.
	key := fmt.Sprintf("%s-%d-%d", digest.Hex, spec.UID, spec.GID)
	c.mu.Lock()
	if c.images == nil {
		c.images = map[string]func() (*extracted, error){}
	}
	if c.images[key] == nil {
		c.images[key] = sync.OnceValues(func() (*extracted, error) { return extract(img, filepath.Join(c.Dir, key), spec.UID, spec.GID) })
	}
	once := c.images[key]
	c.mu.Unlock()

	files, err := once()
	if err != nil {
		c.mu.Lock()
		delete(c.images, key) // the next start tries again
		c.mu.Unlock()
		return err
	}
	return layOut(spec.Root, spec.UID, spec.GID, func(each func(*tar.Header, fileWriter) error) error {
		for i, header := range files.headers {
			if err := each(header, fromFile(files.file(i), spec.ReadOnlyRoot)); err != nil {
				return err
			}
		}
		return nil
	})
}

// ownerReads is the permission without which a file in the cache could not be copied.
const ownerReads = 0o400

func extract(img v1.Image, dir string, uid, gid int) (*extracted, error) {
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o700)); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	files := &extracted{dir: dir}
	return files, entriesOf(img)(func(header *tar.Header, write fileWriter) error {
		name := strconv.Itoa(len(files.headers))
		files.headers = append(files.headers, header)
		if header.Typeflag != tar.TypeReg {
			return nil
		}
		return write(root, name, modeFor(header, uid, gid)|ownerReads)
	})
}

// fromFile writes a file of the cache: as a further link to it if that may be shared, and otherwise as a copy.
func fromFile(source string, mayShare bool) fileWriter {
	return func(root *os.Root, name string, mode fs.FileMode) error {
		if mayShare && mode&ownerReads != 0 {
			return link(source, root, name)
		}
		content, err := os.Open(source)
		if err != nil {
			return err
		}
		defer content.Close()
		return fromReader(content)(root, name, mode)
	}
}

// link makes the link at the top of the root and then moves it, since only the root's own methods keep an image's symbolic links from leading outside.
func link(source string, root *os.Root, name string) error {
	const staged = ".slipway-link"
	if err := os.Link(source, filepath.Join(root.Name(), staged)); err != nil {
		return err
	}
	return root.Rename(staged, name)
}
