package store

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
)

// The most that an image may hold once unpacked.
const (
	MaxUnpackedSize = 16 << 30
	MaxFiles        = 1_000_000
)

// ErrTooLarge means that an image is past MaxUnpackedSize or MaxFiles.
var ErrTooLarge = errors.New("the image is past the limit")

// LimitedTar reads an image's files, and refuses one that would pass a limit before reading any of it.
type LimitedTar struct {
	*tar.Reader
	size, files int64
}

// NewLimitedTar reads a tar stream.
func NewLimitedTar(r io.Reader) *LimitedTar { return &LimitedTar{Reader: tar.NewReader(r)} }

func (t *LimitedTar) Next() (*tar.Header, error) {
	header, err := t.Reader.Next()
	switch {
	case err != nil:
		return nil, err
	case header.Size > MaxUnpackedSize-t.size:
		return nil, fmt.Errorf("%w of %d GiB, unpacked", ErrTooLarge, MaxUnpackedSize>>30)
	case t.files == MaxFiles:
		return nil, fmt.Errorf("%w of %d files", ErrTooLarge, MaxFiles)
	}
	t.size, t.files = t.size+max(header.Size, 0), t.files+1 // a directory or a link may claim any size
	return header, nil
}
