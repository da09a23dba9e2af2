package atomicfile

import (
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// Version identifies the content of a file. The zero value stands for a file that does not exist.
type Version [sha256.Size]byte

// VersionOf returns the version of a file that holds data.
func VersionOf(data []byte) Version { return sha256.Sum256(data) }

// reads holds the version in which the running command first read each file, by absolute path.
// It belongs to the process, because a file is often read in one package and written in another.
var reads struct {
	sync.Mutex
	versions map[string]Version // nil until TrackReads
}

// TrackReads begins a piece of work, such as a command or one round of a loop, and forgets the reads of the last.
// From then on, no file is replaced or deleted if it has changed since NoteRead was told of it.
func TrackReads() {
	reads.Lock()
	defer reads.Unlock()
	reads.versions = map[string]Version{}
}

// NoteRead records that a file was read. The first read counts, since what will be written may rest on it.
func NoteRead(path string, version Version) {
	path = absolute(path)
	reads.Lock()
	defer reads.Unlock()
	if _, known := reads.versions[path]; !known && reads.versions != nil {
		reads.versions[path] = version
	}
}

// ReadFile is os.ReadFile for a file that may be rewritten. It notes the read, also if the file does not exist.
func ReadFile(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	switch {
	case err == nil:
		NoteRead(path, VersionOf(data))
	case errors.Is(err, fs.ErrNotExist):
		NoteRead(path, Version{})
	}
	return data, err
}

// ChangedError is the refusal to write over a file that someone has changed since it was read.
type ChangedError struct{ Path string }

func (e ChangedError) Error() string {
	return e.Path + " was changed while slipway worked, so nothing was written: run the command again"
}

// checkUnchanged returns a ChangedError if replacing a file would lose someone's change.
// replacement is the file with the new content, or "" for a deletion.
func checkUnchanged(path, replacement string) error {
	read, known := versionRead(path)
	if !known {
		return nil
	}
	current, err := versionOnDisk(path)
	if err != nil || current == read {
		return err
	}
	// A file that has the new content already, as after two equal commands at once, loses nothing.
	next, err := versionOnDisk(replacement)
	if err != nil || current == next {
		return err
	}
	return ChangedError{path}
}

func versionRead(path string) (version Version, known bool) {
	path = absolute(path)
	reads.Lock()
	defer reads.Unlock()
	version, known = reads.versions[path]
	return version, known
}

// noteWritten keeps the command's own write from counting as someone else's change.
func noteWritten(path string) {
	if _, known := versionRead(path); !known {
		return
	}
	version, err := versionOnDisk(path)
	if err != nil {
		return // a second write is then refused, which loses nothing
	}
	reads.Lock()
	defer reads.Unlock()
	reads.versions[absolute(path)] = version
}

func versionOnDisk(path string) (Version, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Version{}, nil
	}
	if err != nil {
		return Version{}, err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return Version(hash.Sum(nil)), err
}

func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil {
		return whole
	}
	return path
}
