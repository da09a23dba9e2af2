// Package memo keeps the last result of slow work in the user's cache. A caller must do without it, so nothing here fails.
package memo

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"

	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/host/workdir"
)

// LargeInput is the size of YAML, in bytes, from which work on it takes long enough for its result to be kept.
const LargeInput = 1 << 20

// file returns "" where there is no cache.
func file(subject string) string {
	dir, err := workdir.Cache("generate")
	if err != nil {
		return ""
	}
	return filepath.Join(dir, fmt.Sprintf("%x", sha256.Sum256([]byte(subject))))
}

// Keep replaces what is kept on a subject.
func Keep(subject string, data []byte) {
	if file := file(subject); file != "" {
		_ = atomicfile.Write(file, fmt.Appendf(nil, "%08x%s", crc32.ChecksumIEEE(data), data), 0o600)
	}
}

// Kept returns what Keep was given, or nil if that is gone or damaged.
func Kept(subject string) []byte {
	data, _ := os.ReadFile(file(subject))
	if len(data) < 8 || string(data[:8]) != fmt.Sprintf("%08x", crc32.ChecksumIEEE(data[8:])) {
		return nil
	}
	return data[8:]
}

// Remember is Keep for a value that encoding/gob can write.
func Remember(subject string, value any) {
	var data bytes.Buffer
	if gob.NewEncoder(&data).Encode(value) == nil {
		Keep(subject, data.Bytes())
	}
}

// Recall returns what Remember was given, or else the zero value.
func Recall[T any](subject string) T {
	var value, zero T
	if gob.NewDecoder(bytes.NewReader(Kept(subject))).Decode(&value) != nil {
		return zero
	}
	return value
}

// IsDraft reports whether a directory is in a run's own, as a scaffold's draft is, and so about to go.
func IsDraft(dir string) bool {
	runs, err := workdir.Cache("run")
	return err != nil || strings.HasPrefix(dir, runs)
}

// Program tells this build of slipway from another, whose results may differ.
func Program() string {
	self, err := os.Executable()
	if err != nil {
		return ""
	}
	info, err := os.Stat(self)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
}
