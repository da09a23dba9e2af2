// Package atomicfile writes files so that a reader, or a crash, never sees part of one.
// It refuses to write over a file that has changed since it was read: see TrackReads.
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
	"strconv"
	"strings"
	"syscall"
)

// Write creates or replaces a file. One that exists keeps its mode and its owner, and a link is followed.
func Write(path string, data []byte, mode fs.FileMode) error {
	return WriteAll(map[string][]byte{path: data}, mode)
}

// WriteAll is Write for several files. It replaces none until all are written.
func WriteAll(files map[string][]byte, mode fs.FileMode) error {
	files = maps.Clone(files)
	for path, data := range files {
		if data == nil {
			files[path] = []byte{}
		}
	}
	return Apply(files, mode)
}

// Apply is WriteAll, but deletes a file whose content is nil.
func Apply(changes map[string][]byte, mode fs.FileMode) error {
	batch, err := Stage(changes, mode)
	if err != nil {
		return err
	}
	defer batch.Discard()
	return batch.Commit()
}

// Batch is files that are written, but not yet in their places.
type Batch struct {
	files   []staged
	deleted []string
	// made are the directories that did not exist, outermost first.
	made []string
}

// Stage is the first half of Apply.
func Stage(files map[string][]byte, mode fs.FileMode) (*Batch, error) {
	b := &Batch{}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if files[path] == nil {
			b.deleted = append(b.deleted, path)
			continue
		}
		b.made = append(b.made, missing(filepath.Dir(path))...)
		s, err := stage(path, mode, func(w io.Writer) error {
			_, err := w.Write(files[path])
			return err
		})
		if err != nil {
			b.Discard()
			return nil, err
		}
		b.files = append(b.files, s)
	}
	// Commit checks again. This check lets a caller stop before it does what cannot be undone.
	if err := b.checkUnchanged(); err != nil {
		b.Discard()
		return nil, err
	}
	return b, nil
}

func (b *Batch) checkUnchanged() error {
	for _, s := range b.files {
		if err := checkUnchanged(s.path, s.temporary); err != nil {
			return err
		}
	}
	for _, path := range b.deleted {
		if err := checkUnchanged(path, ""); err != nil {
			return err
		}
	}
	return nil
}

func missing(dir string) []string {
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
		return nil
	}
	return append(missing(filepath.Dir(dir)), dir)
}

// Commit puts the files in their places, or none if one has changed since it was read.
func (b *Batch) Commit() error {
	if err := b.checkUnchanged(); err != nil {
		return err
	}
	for _, s := range b.files {
		if err := s.commit(); err != nil {
			return err
		}
	}
	sweep(b.files...)
	for _, path := range b.deleted {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		noteWritten(path)
	}
	return nil
}

// Discard removes what has not been committed, and the directories that only it needed.
func (b *Batch) Discard() {
	for _, s := range b.files {
		_ = os.Remove(s.temporary) // gone already, once renamed
	}
	for _, dir := range slices.Backward(b.made) {
		_ = os.Remove(dir) // unless it is empty, it stays
	}
}

const mark = ".slipway-unfinished-"

// IsUnfinished reports whether a file is one that a writer has not yet put in its place, or was killed before it could.
func IsUnfinished(name string) bool { return strings.Contains(filepath.Base(name), mark) }

// sweep removes what killed writers of some files have left. It reads each directory once.
func sweep(files ...staged) {
	targets, dirs := map[string]bool{}, map[string]bool{}
	for _, s := range files {
		targets[filepath.Clean(s.target)] = true
		dirs[filepath.Dir(s.target)] = true
	}
	for dir := range dirs {
		entries, _ := os.ReadDir(dir)
		for _, e := range entries {
			name, rest, isUnfinished := strings.Cut(strings.TrimPrefix(e.Name(), "."), mark)
			if !isUnfinished || !targets[filepath.Join(dir, name)] {
				continue
			}
			owner, _, _ := strings.Cut(rest, "-")
			if pid, err := strconv.Atoi(owner); err == nil && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
				_ = os.Remove(filepath.Join(dir, e.Name()))
			}
		}
	}
}

// Stream is Write for content that is produced as it goes.
func Stream(path string, mode fs.FileMode, produce func(io.Writer) error) error {
	s, err := stage(path, mode, produce)
	if err != nil {
		return err
	}
	defer os.Remove(s.temporary)
	defer sweep(s)
	if err := checkUnchanged(path, s.temporary); err != nil {
		return err
	}
	return s.commit()
}

// staged is a file whose new content lies beside it.
type staged struct {
	// path is the file as the caller names it, and target the same with its links followed.
	path, target string
	temporary    string
	// inPlace is set if a rename would change the file's owner.
	inPlace bool
}

func (s staged) commit() error {
	var err error
	if s.inPlace {
		err = overwrite(s.target, s.temporary)
	} else {
		err = os.Rename(s.temporary, s.target)
	}
	if err != nil {
		return err
	}
	noteWritten(s.path)
	return nil
}

func stage(path string, mode fs.FileMode, produce func(io.Writer) error) (staged, error) {
	s := staged{path: path, target: path}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		s.target = target
	}
	old, err := os.Stat(s.target)
	exists := err == nil
	if exists {
		if !old.Mode().IsRegular() {
			return staged{}, fmt.Errorf("writing %s: it is not a regular file", s.target)
		}
		mode = old.Mode().Perm()
	}
	dir := filepath.Dir(s.target)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return staged{}, err
	}
	file, err := os.CreateTemp(dir, fmt.Sprintf(".%s%s%d-", filepath.Base(s.target), mark, os.Getpid()))
	if err != nil {
		return staged{}, fmt.Errorf("writing %s: %w", s.target, errors.Unwrap(err))
	}
	s.temporary = file.Name()
	s.inPlace = exists && !copyOwner(file, old)

	err = errors.Join(produce(file), file.Chmod(mode), file.Close())
	if err == nil && s.inPlace {
		err = checkWritable(s.target)
	}
	if err != nil {
		_ = os.Remove(s.temporary)
		return staged{}, fmt.Errorf("writing %s: %w", s.target, err)
	}
	return s, nil
}
