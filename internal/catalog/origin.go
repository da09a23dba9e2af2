package catalog

import (
	"io"
	"sync/atomic"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// Origin is where an object is written. It is empty for one that was made in memory.
type Origin struct {
	tree *reading
	// File is its file in the tree, and Offset and Size its bytes there, counted in UTF-8 after any byte order mark.
	File         string
	Offset, Size int
	Line         int
	IsJSON       bool
}

// reading is a tree that has been read, with the object that was last looked at again: a faulty one often has many findings.
type reading struct {
	Tree
	last atomic.Pointer[reread]
}

type reread struct {
	origin   Origin
	document manifest.Document
}

// At returns the position of a field of the object. With a path, it reads the object again.
func (o Origin) At(path ...string) finding.Position {
	if o.tree == nil {
		return finding.Position{}
	}
	pos := finding.Position{File: o.tree.Path(o.File), Line: o.Line}
	if len(path) == 0 {
		return pos
	}
	if last := o.tree.last.Load(); last != nil && last.origin == o {
		return last.document.At(path...)
	}
	f, err := o.tree.open(o.File)
	if err != nil {
		return pos
	}
	defer f.Close()
	text := make([]byte, o.Size)
	if seekable, ok := f.Closer.(io.ReaderAt); ok && !f.marked {
		_, err = seekable.ReadAt(text, int64(o.Offset))
	} else if _, err = io.CopyN(io.Discard, f, int64(o.Offset)); err == nil {
		_, err = io.ReadFull(f, text)
	}
	if documents, _ := manifest.ParseAt(pos, manifest.Normalize(text)); err == nil && len(documents) > 0 {
		o.tree.last.Store(&reread{o, documents[0]})
		return documents[0].At(path...)
	}
	return pos
}
