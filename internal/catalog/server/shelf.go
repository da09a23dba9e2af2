package server

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/slipway-dev/slipway/internal/catalog"
)

// shelf keeps each bundle's JSON, which is seldom asked for, in a temporary file that has no name.
// So nothing is left behind, and the catalog's files may change. What cannot be written there,
// as in a pod with a read-only root, stays in memory.
type shelf struct {
	file   *os.File
	size   atomic.Int64
	places sync.Map
}

type shelfKey struct{ pkg, name string }

type place struct {
	offset, size int64
	inMemory     []byte
}

func newShelf() *shelf {
	file, err := os.CreateTemp("", "slipway-catalog-")
	if err == nil {
		_ = os.Remove(file.Name()) // at worst it stays
	}
	return &shelf{file: file}
}

func (s *shelf) put(b catalog.Bundle, object []byte) {
	p := place{size: int64(len(object))}
	p.offset = s.size.Add(p.size) - p.size
	if _, err := s.file.WriteAt(object, p.offset); err != nil {
		p.inMemory = bytes.Clone(object)
	}
	s.places.Store(shelfKey{b.Package, b.Name}, p)
}

func (s *shelf) get(b catalog.Bundle) (whole catalog.Bundle, err error) {
	stored, _ := s.places.Load(shelfKey{b.Package, b.Name})
	p := stored.(place)
	object := p.inMemory
	if object == nil {
		object = make([]byte, p.size)
		if _, err := s.file.ReadAt(object, p.offset); err != nil {
			return whole, fmt.Errorf("reading bundle %s back: %w", b.Name, err)
		}
	}
	err = json.Unmarshal(object, &whole)
	return whole, err
}

func (s *shelf) close() { _ = s.file.Close() }
