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
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	stream := mutate.Extract(img)
	defer stream.Close()

	top := &tar.Header{Name: ".", Mode: 0o755}
	directories := []*tar.Header{top}
	for archive := store.NewLimitedTar(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return fmt.Errorf("reading the image: %w", err)
		}
		header.Name = relative(header.Name)
		if err := unpackEntry(root, header, archive, modeFor(header, uid, gid)); err != nil {
			return fmt.Errorf("unpacking /%s: %w", header.Name, err)
		}
		if header.Typeflag == tar.TypeDir {
			directories = append(directories, header)
		}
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

func unpackEntry(root *os.Root, header *tar.Header, content io.Reader, mode fs.FileMode) error {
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
		file, err := root.OpenFile(header.Name, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, mode)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Close())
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
