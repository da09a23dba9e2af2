package container

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/slipway-dev/slipway/internal/image/store"
)

// Unpack writes an image's files to dir, for a container that runs as uid and gid.
//
// Every file on disk belongs to the container's user, because only one user is mapped. So that
// a file of root's stays as closed as it is in a cluster, its owner gets the permissions that
// the image gives that user.
func Unpack(img v1.Image, dir string, uid, gid int) error {
	return layOut(dir, uid, gid, entriesOf(img))
}

// entries calls each for the entries of an image, in order, until that fails.
type entries func(each func(*tar.Header, fileWriter) error) error

// fileWriter gives a regular file its content.
type fileWriter func(root *os.Root, name string, mode fs.FileMode) error

func entriesOf(img v1.Image) entries {
	return func(each func(*tar.Header, fileWriter) error) error {
		stream := mutate.Extract(img)
		defer stream.Close()
		for archive := store.NewLimitedTar(stream); ; {
			header, err := archive.Next()
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil {
				return fmt.Errorf("reading the image: %w", err)
			}
			header.Name = relative(header.Name)
			if err := each(header, fromReader(archive)); err != nil {
				return err
			}
		}
	}
}

func fromReader(content io.Reader) fileWriter {
	return func(root *os.Root, name string, mode fs.FileMode) error {
		file, err := root.OpenFile(name, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, mode)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Close())
	}
}

func layOut(dir string, uid, gid int, all entries) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()

	directories := []*tar.Header{{Name: ".", Mode: 0o755}}
	if err := all(func(header *tar.Header, write fileWriter) error {
		if err := unpackEntry(root, header, write, modeFor(header, uid, gid)); err != nil {
			return fmt.Errorf("unpacking /%s: %w", header.Name, err)
		}
		if header.Typeflag == tar.TypeDir {
			directories = append(directories, header)
		}
		return nil
	}); err != nil {
		return err
	}
	for _, header := range slices.Backward(directories) {
		if err := root.Chmod(header.Name, modeFor(header, uid, gid)); err != nil {
			return err
		}
	}
	return nil
}

func relative(name string) string {
	return path.Join(".", strings.TrimPrefix(path.Clean("/"+name), "/"))
}

func unpackEntry(root *os.Root, header *tar.Header, write fileWriter, mode fs.FileMode) error {
	if err := root.MkdirAll(path.Dir(header.Name), 0o755); err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return root.MkdirAll(header.Name, 0o755)
	case tar.TypeSymlink:
		return root.Symlink(header.Linkname, header.Name)
	case tar.TypeLink:
		return root.Link(relative(header.Linkname), header.Name)
	case tar.TypeReg:
		return write(root, header.Name, mode)
	}
	return nil // devices and pipes cannot be made without root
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
