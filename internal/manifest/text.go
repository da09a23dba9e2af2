package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/atomicfile"
)

// ReadText returns a file as UTF-8 with no byte order mark and plain line ends.
func ReadText(path string) ([]byte, error) {
	data, err := ReadBytes(path)
	if err != nil {
		return nil, err
	}
	return Normalize(data), nil
}

// ReadBytes returns a file as it is, unless it is past MaxFileSize. It tells atomicfile what was read.
func ReadBytes(path string) ([]byte, error) {
	file, err := os.Open(path)
	if IsMissing(err) {
		atomicfile.NoteRead(path, atomicfile.Version{})
	}
	if err != nil {
		return nil, cmp.Or(BrokenLink(path), err)
	}
	defer file.Close()
	data, err := ReadAll(path, file)
	if err != nil {
		return nil, err
	}
	atomicfile.NoteRead(path, atomicfile.VersionOf(data))
	return data, nil
}

// ReadAll is ReadBytes for a stream.
func ReadAll(name string, r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxFileSize {
		return nil, tooLarge(name)
	}
	return data, nil
}

// DecodeText returns text that starts with a byte order mark as UTF-8 with none. It keeps the line ends.
func DecodeText(data []byte) []byte {
	if decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil {
		return decoded
	}
	return data
}

// Normalize is DecodeText, and turns CRLF and CR into LF.
func Normalize(data []byte) []byte {
	data = DecodeText(data)
	for _, end := range []string{"\r\n", "\r", "\n\ufeff"} { // the last is left by joining files that each had a mark
		data = bytes.ReplaceAll(data, []byte(end), []byte("\n"))
	}
	return data
}

// SavedLike gives text the line ends and the byte order mark of the original. UTF-16 becomes plain UTF-8, which more tools read.
func SavedLike(original, text []byte) []byte {
	if bytes.Contains(original, []byte("\r\n")) || bytes.Contains(original, []byte("\r\x00\n")) {
		text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	}
	if bytes.HasPrefix(original, []byte("\ufeff")) {
		text = append([]byte("\ufeff"), text...)
	}
	return text
}

// HasExtension reports whether a file is named as YAML or JSON.
func HasExtension(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

// NotUTF8 is the error for text in another encoding, with no byte order mark to say which.
func NotUTF8(pos finding.Position) error {
	return finding.Reject(finding.Syntax, pos, "the text is not UTF-8", "save the file as UTF-8")
}

// IsMissing reports whether err says that a file does not exist.
func IsMissing(err error) bool { return errors.Is(err, os.ErrNotExist) }

// Unreadable makes a finding of the failure to read a file that the user named.
func Unreadable(path string, err error) error {
	if cause, ok := errors.AsType[*os.PathError](err); ok {
		return finding.Reject(finding.Syntax, finding.Position{File: path}, "cannot read this file: "+cause.Err.Error(), "name a file that exists")
	}
	return err
}
