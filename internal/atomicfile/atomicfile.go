// Package atomicfile writes files so that a reader, or a crash, never sees part of one.
package atomicfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// Write creates or replaces a file. One that exists keeps its mode, and a link is followed.
func Write(path string, data []byte, mode fs.FileMode) error {
	return WriteAll(map[string][]byte{path: data}, mode)
}

// WriteAll is Write for several files. It replaces none until all are written.
func WriteAll(files map[string][]byte, mode fs.FileMode) error {
	var all []staged
	defer func() {
		for _, s := range all {
			_ = os.Remove(s.temporary) // gone already, once renamed
		}
	}()
	for _, path := range slices.Sorted(maps.Keys(files)) {
		s, err := stage(path, mode, func(w io.Writer) error {
			_, err := w.Write(files[path])
			return err
		})
		if err != nil {
			return err
		}
		all = append(all, s)
	}
	for _, s := range all {
		if err := os.Rename(s.temporary, s.path); err != nil {
			return err
		}
	}
	return nil
}

// Stream is Write for content that is produced as it goes.
func Stream(path string, mode fs.FileMode, produce func(io.Writer) error) error {
	s, err := stage(path, mode, produce)
	if err != nil {
		return err
	}
	defer os.Remove(s.temporary)
	return os.Rename(s.temporary, s.path)
}

type staged struct{ temporary, path string }

func stage(path string, mode fs.FileMode, produce func(io.Writer) error) (staged, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil {
		if mode = info.Mode().Perm(); !info.Mode().IsRegular() {
			return staged{}, fmt.Errorf("writing %s: it is not a regular file", path)
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return staged{}, err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".")
	if err != nil {
		return staged{}, fmt.Errorf("writing %s: %w", path, errors.Unwrap(err))
	}
	if err := errors.Join(produce(file), file.Chmod(mode), file.Close()); err != nil {
		_ = os.Remove(file.Name())
		return staged{}, fmt.Errorf("writing %s: %w", path, err)
	}
	return staged{file.Name(), path}, nil
}
