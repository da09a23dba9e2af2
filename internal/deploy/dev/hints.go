package dev

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/internal/host/proc"
)

// This file keeps the hint for a denied request in view, below the errors that the manager goes on logging about it.

const (
	// hintPause is how long the output has to rest before the hints are repeated.
	hintPause = 300 * time.Millisecond
	// screenful is how many lines make them due though it does not rest.
	screenful = 40
)

func (s *streams) repeatHints(ctx context.Context) {
	for before := int64(0); proc.Sleep(ctx, hintPause); {
		lines := s.linesSinceHint.Load()
		if lines > 0 && (lines == before || lines > screenful) {
			s.mu.Lock()
			hints := slices.Compact(slices.Sorted(maps.Values(s.hints)))
			s.mu.Unlock()
			for _, hint := range hints {
				s.print("denied", hint)
			}
			s.linesSinceHint.Store(0)
			lines = 0
		}
		before = lines
	}
}
