package manifest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
)

// BrokenLink returns a finding.Invalid if path is a symbolic link that leads nowhere. Such a file must not pass for an absent one,
// unless it is hidden: that is how editors lock a file.
func BrokenLink(path string) error {
	target, notLink := os.Readlink(path)
	_, err := os.Stat(path)
	if cause, ok := errors.AsType[*fs.PathError](err); ok && notLink == nil && !strings.HasPrefix(filepath.Base(path), ".") {
		return finding.Reject(finding.Syntax, finding.Position{File: path}, "this is a link to "+target+", which cannot be read: "+cause.Err.Error(), "point it at a file that exists, or remove it")
	}
	return nil
}

// Exists reports whether there is a file, a directory or a link, even a broken one.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Walk visits what is below a directory but directories, in order, or else the file itself. It follows links,
// except to a directory that it is in. A broken link is visited, so that reading it gives the error.
func Walk(root string, visit func(path string) error) error { return walk(root, nil, visit) }

func walk(path string, above []fs.FileInfo, visit func(string) error) error {
	info, err := os.Stat(path)
	switch {
	case err == nil && !info.IsDir(), err != nil && BrokenLink(path) != nil:
		return visit(path)
	case IsMissing(err) && above != nil: // an editor's lock, or a file that has just gone
		return nil
	case err != nil:
		return err
	case slices.ContainsFunc(above, func(dir fs.FileInfo) bool { return os.SameFile(dir, info) }):
		return nil
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		// The kubelet keeps a volume's files in ..data and a dated directory, and links to each from the top.
		if strings.HasPrefix(entry.Name(), "..") {
			continue
		}
		if err := walk(filepath.Join(path, entry.Name()), append(above, info), visit); err != nil {
			return err
		}
	}
	return err
}
