package bundle

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// Source is a bundle's files as they are written, before anything is made of them.
type Source struct {
	// Name is the directory or the image.
	Name string
	// Files are those below manifests/, metadata/ and tests/, by path.
	Files map[string][]byte
}

// topDirs are the directories that hold a bundle's files.
var topDirs = []string{"manifests", "metadata", "tests"}

// IsDir reports whether a directory is laid out as a bundle.
func IsDir(dir string) bool {
	return !slices.ContainsFunc([]string{"manifests", "metadata"}, func(sub string) bool {
		info, err := os.Stat(filepath.Join(dir, sub))
		return err != nil || !info.IsDir()
	})
}

// Read returns the files of the bundle in a directory, which may be none.
func Read(dir string) (Source, error) {
	s := Source{dir, map[string][]byte{}}
	for _, sub := range topDirs {
		err := manifest.Walk(s.Path(sub), func(file string) error {
			name, err := filepath.Rel(dir, file)
			if err != nil || atomicfile.IsUnfinished(name) {
				return err
			}
			if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() {
				return nil
			}
			s.Files[filepath.ToSlash(name)], err = manifest.ReadBytes(file)
			return err
		})
		if err != nil && !manifest.IsMissing(err) {
			return s, err
		}
	}
	return s, nil
}

// ReadImage returns the files of the bundle in an image.
func ReadImage(name string, img v1.Image) (Source, error) {
	files, err := image.ReadFiles(img, "/")
	maps.DeleteFunc(files, func(file string, _ []byte) bool {
		top, _, _ := strings.Cut(file, "/")
		return !slices.Contains(topDirs, top)
	})
	if err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return Source{name, files}, err
}

// Path names one of the files for the user.
func (s Source) Path(name string) string { return filepath.Join(s.Name, filepath.FromSlash(name)) }

// Load reads the bundle in a directory, and refuses one with any fault in its files.
func Load(dir string) (*Bundle, error) {
	s, err := Read(dir)
	if err != nil {
		return nil, err
	}
	return s.Bundle()
}

// Bundle is Parse for a bundle that must have no fault in its files.
func (s Source) Bundle() (*Bundle, error) {
	b, faults := s.Parse()
	if len(faults) > 0 {
		return nil, finding.Invalid(faults)
	}
	return b, nil
}

// IsContent reports whether OLM reads a file. It reads no hidden ones, none in subdirectories, and no notes beside the metadata.
func IsContent(name string) bool {
	dir := path.Dir(name)
	return !strings.HasPrefix(path.Base(name), ".") && (dir == "manifests" || dir == "metadata" && manifest.HasExtension(name))
}

// Image returns the image to publish, with further labels beside the annotations. It is the same on every machine.
func (s Source) Image(labels map[string]string) (v1.Image, error) {
	b, err := s.Bundle()
	if err != nil {
		return nil, err
	}
	files, all := map[string][]byte{}, map[string]string{}
	for name, data := range s.Files {
		if IsContent(name) {
			files[name] = manifest.Normalize(data)
		} else if strings.HasPrefix(name, "tests/") {
			files[name] = data
		}
	}
	maps.Copy(all, labels)
	maps.Copy(all, b.Annotations)
	return image.Publishable(files, all)
}
